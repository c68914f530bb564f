// lexsort, top_k, and whatever sorts records, has several keys or goes in pieces. Where only the
// first few of a row are wanted they are selected, and only they are sorted.
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/fields.h"
#include "csrc/ops/sort/record_sort.h"

// Past this share of a row, selecting and then gathering cost more than sorting the rest.
#define MAX_SELECTED_DIVISOR 4
// Up to this many selected keys in all, comparing every pair costs less than two more launches.
#define MAX_PAIRWISE_KEYS 16384

enum { POSITIONS, FIRST_MOVED };

typedef enum { KEYS_ALONE, BY_KEYS, BY_SELECTION, BY_RECORDS } order_method;

typedef struct {
    order_method method;
    size_t kept_length;
    gs_key_sort key_sort;
    gs_record_sort record_sort;
    gs_selection selection;
    gs_select_split selected;
    bool orders_pairwise; // The selected keys then need neither `key_sort` nor `order`.
    gs_indices order;     // With no data, the sort writes the result itself.
} order_layout;

// A few long rows keep a selection waiting at its barriers, and narrow keys are quickly sorted.
static bool sorts_before_it_selects(const gs_rows *rows) {
    return rows->fields->codec.key_bytes <= 2 && !rows->is_frugal &&
           rows->row_length >= gs_sort_tuning.select_min_keys_per_block &&
           rows->row_count * rows->row_length < gs_sort_tuning.select_min_narrow_keys;
}

static order_method choose_method(const gs_rows *rows, size_t kept_length) {
    if (!gs_has_plain_keys(rows)) {
        return BY_RECORDS;
    }
    if (rows->input_count == 1 && !rows->results[POSITIONS].is_given &&
        rows->results[FIRST_MOVED].is_given && kept_length == rows->row_length) {
        return KEYS_ALONE;
    }
    const bool keeps_few = kept_length <= rows->row_length / MAX_SELECTED_DIVISOR;
    return keeps_few && rows->input_count == 1 && !sorts_before_it_selects(rows) &&
                   gs_suits_selection(rows, &rows->fields->codec, true)
               ? BY_SELECTION
               : BY_KEYS;
}

static order_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const size_t kept_length = ((const gs_order_options *)rows->options)->kept_length;
    order_layout layout = {.method = choose_method(rows, kept_length), .kept_length = kept_length};
    if (layout.method == BY_RECORDS) {
        layout.record_sort = gs_lay_out_record_sort(rows, arena);
        return layout;
    }
    const gs_codec codec = rows->fields->codec;
    if (layout.method == KEYS_ALONE) {
        layout.key_sort = gs_lay_out_stable_key_sort(rows, arena, codec);
        return layout;
    }
    const size_t sorted_length = layout.method == BY_SELECTION ? kept_length : rows->row_length;
    const size_t count = rows->max_batch_rows * sorted_length;
    layout.order.index_bytes = gs_index_bytes_for(rows->row_length);
    if (layout.method == BY_SELECTION) {
        layout.selection = gs_lay_out_selection(rows, arena, codec, 1);
        layout.selected = (gs_select_split){
            .place = kept_length - 1, .length = kept_length, .positions = layout.order};
        layout.selected.keys = gs_arena_take(arena, count * codec.key_bytes);
        layout.selected.positions.data = gs_arena_take(arena, count * layout.order.index_bytes);
        layout.orders_pairwise = kept_length <= GS_SELECT_MAX_ORDERED && count <= MAX_PAIRWISE_KEYS;
        if (layout.orders_pairwise) {
            return layout;
        }
    }
    if (kept_length == rows->row_length && rows->results[POSITIONS].is_given) {
        layout.order.index_bytes = rows->results[POSITIONS].item_bytes;
    } else {
        layout.order.data = gs_arena_take(arena, count * layout.order.index_bytes);
    }
    layout.key_sort =
        gs_lay_out_key_sort(rows, arena, codec, sorted_length, layout.order.index_bytes);
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const order_layout layout = lay_out(rows, scratch);
    if (layout.method == KEYS_ALONE || layout.method == BY_KEYS) {
        return gs_sorter_name(&layout.key_sort.sorter);
    }
    return layout.method == BY_SELECTION ? "selection" : "record sort";
}

// Fills a result with the first records of each row of `from`, in the given order.
static gs_status keep(const gs_row_batch *batch, size_t result, const void *from, size_t from_bytes,
                      gs_indices order, size_t length) {
    const gs_rows *rows = batch->rows;
    const size_t kept_length = ((const gs_order_options *)rows->options)->kept_length;
    if (!batch->results[result] || batch->results[result] == from) {
        return GS_OK;
    }
    const gs_gather gather = {
        .to = batch->results[result],
        .from = from,
        .order = order,
        .row_count = batch->row_count,
        .to_length = kept_length,
        .from_length = length,
        .order_length = length,
        .to_bytes = gs_result_row_bytes(rows, result) / kept_length,
        .from_bytes = from_bytes,
    };
    return gs_queue_gather(gather, batch->stream);
}

static gs_status select_and_sort(const order_layout *layout, const gs_row_batch *batch) {
    const gs_select_split *selected = &layout->selected;
    GS_TRY(gs_split_keys(layout->selection, batch, *selected));
    if (layout->orders_pairwise) {
        gs_selection selection = layout->selection;
        selection.row_count = batch->row_count;
        return gs_cuda(gs_launch_order_split(&selection, selected, batch->results[FIRST_MOVED],
                                             gs_result_indices(batch, POSITIONS), batch->stream),
                       "start a sort");
    }
    GS_TRY(gs_sort_keys(&layout->key_sort, batch, selected->keys, layout->order.data,
                        batch->results[FIRST_MOVED]));
    return keep(batch, POSITIONS, selected->positions.data, selected->positions.index_bytes,
                layout->order, layout->kept_length);
}

static gs_status sort_batch(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    const order_layout layout = lay_out(rows, scratch);
    if (layout.method == KEYS_ALONE) {
        return gs_sort_keys(&layout.key_sort, batch, batch->inputs[0], batch->results[FIRST_MOVED],
                            NULL);
    }
    if (layout.method == BY_SELECTION) {
        return select_and_sort(&layout, batch);
    }
    gs_indices order = layout.order;
    void *sorted_keys = NULL;
    if (layout.method == BY_RECORDS) {
        GS_TRY(gs_sort_records(&layout.record_sort, batch, &order, NULL, false));
    } else {
        order.data = order.data ? order.data : batch->results[POSITIONS];
        sorted_keys = layout.kept_length == rows->row_length ? batch->results[FIRST_MOVED] : NULL;
        GS_TRY(gs_sort_keys(&layout.key_sort, batch, batch->inputs[0], order.data, sorted_keys));
    }
    const gs_indices as_they_lie = {0};
    GS_TRY(keep(batch, POSITIONS, order.data, order.index_bytes, as_they_lie, rows->row_length));
    for (size_t i = sorted_keys ? 1 : 0; i < rows->input_count; i++) {
        GS_TRY(keep(batch, FIRST_MOVED + i, batch->inputs[i], gs_record_bytes(rows, i), order,
                    rows->row_length));
    }
    return GS_OK;
}

// In an excerpt, positions are counted from the start of the long row. They may be asked for only
// where each excerpt is a single slice.
static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    GS_TRY(sort_batch(batch, scratch));
    const gs_excerpts *excerpts = &batch->base->request->excerpts;
    const size_t origin =
        excerpts->count > 0 ? gs_slices_of(excerpts, batch->base->number)->first : 0;
    if (!batch->results[POSITIONS] || origin == 0) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_rebase(gs_result_indices(batch, POSITIONS), excerpts->kept_length,
                                    origin, batch->stream),
                   "start adding to positions");
}

static const gs_option option_list[] = {
    GS_OPTION(gs_order_options, kept_length, GS_SIZE),
    {0},
};

const gs_row_operation gs_order_operation = {
    .base = {.name = "order",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_order_options)},
    .plan = plan,
    .process = process,
};
