// lexsort, top_k, and whatever sorts records, has several keys or goes in pieces. Where only the
// first few of a row are wanted they are selected, and only they are sorted.
#include "csrc/ops/jobs/fields.h"
#include "csrc/ops/jobs/record_sort.h"
#include "csrc/ops/jobs/types.h"

// Past this share of a row, selecting and then gathering cost more than sorting the rest.
#define MAX_SELECTED_DIVISOR 4

enum { POSITIONS, FIRST_MOVED };

typedef enum { KEYS_ALONE, BY_KEYS, BY_SELECTION, BY_RECORDS } order_method;

typedef struct {
    order_method method;
    size_t kept_length;
    gs_key_sort key_sort;
    gs_record_sort record_sort;
    gs_selection selection;
    gs_select_split selected;
    gs_indices order; // With no data, the sort writes the result itself.
} order_layout;

static order_method choose_method(const gs_job *job, size_t kept_length) {
    if (!gs_has_plain_keys(job)) {
        return BY_RECORDS;
    }
    if (job->input_count == 1 && !job->results[POSITIONS].is_given &&
        job->results[FIRST_MOVED].is_given && kept_length == job->row_length) {
        return KEYS_ALONE;
    }
    const bool keeps_few = kept_length <= job->row_length / MAX_SELECTED_DIVISOR;
    return keeps_few && job->input_count == 1 && gs_suits_selection(job, &job->fields->codec, true)
               ? BY_SELECTION
               : BY_KEYS;
}

static order_layout lay_out(const gs_job *job, gs_arena *arena) {
    const size_t kept_length = ((const gs_order_options *)job->options)->kept_length;
    order_layout layout = {.method = choose_method(job, kept_length), .kept_length = kept_length};
    if (layout.method == BY_RECORDS) {
        layout.record_sort = gs_lay_out_record_sort(job, arena);
        return layout;
    }
    const gs_codec codec = job->fields->codec;
    if (layout.method == KEYS_ALONE) {
        layout.key_sort = gs_lay_out_stable_key_sort(job, arena, codec);
        return layout;
    }
    const size_t sorted_length = layout.method == BY_SELECTION ? kept_length : job->row_length;
    const size_t count = job->max_batch_rows * sorted_length;
    layout.order.index_bytes = gs_job_index_bytes(job, job->row_length);
    if (layout.method == BY_SELECTION) {
        layout.selection = gs_lay_out_selection(job, arena, codec, 1);
        layout.selected = (gs_select_split){
            .place = kept_length - 1, .length = kept_length, .positions = layout.order};
        layout.selected.keys = gs_arena_take(arena, count * codec.key_bytes);
        layout.selected.positions.data = gs_arena_take(arena, count * layout.order.index_bytes);
    }
    if (kept_length == job->row_length && job->results[POSITIONS].is_given) {
        layout.order.index_bytes = job->results[POSITIONS].item_bytes;
    } else {
        layout.order.data = gs_arena_take(arena, count * layout.order.index_bytes);
    }
    layout.key_sort =
        gs_lay_out_key_sort(job, arena, codec, sorted_length, layout.order.index_bytes);
    return layout;
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    const order_layout layout = lay_out(job, scratch);
    if (layout.method == KEYS_ALONE || layout.method == BY_KEYS) {
        return gs_sorter_name(&layout.key_sort.sorter);
    }
    return layout.method == BY_SELECTION ? "selection" : "record sort";
}

// Fills a result with the first records of each row of `from`, in the given order.
static gs_status keep(const gs_batch *batch, size_t result, const void *from, size_t from_bytes,
                      gs_indices order, size_t length) {
    const gs_job *job = batch->job;
    const size_t kept_length = ((const gs_order_options *)job->options)->kept_length;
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
        .to_bytes = gs_job_row_bytes(job, &job->results[result]) / kept_length,
        .from_bytes = from_bytes,
    };
    return gs_queue_gather(gather, batch->stream);
}

static gs_status select_and_sort(const order_layout *layout, const gs_batch *batch) {
    const gs_select_split *selected = &layout->selected;
    GS_TRY(gs_split_keys(layout->selection, batch, *selected));
    GS_TRY(gs_sort_keys(&layout->key_sort, batch, selected->keys, layout->order.data,
                        batch->results[FIRST_MOVED]));
    return keep(batch, POSITIONS, selected->positions.data, selected->positions.index_bytes,
                layout->order, layout->kept_length);
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    const gs_job *job = batch->job;
    const order_layout layout = lay_out(job, scratch);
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
        GS_TRY(gs_sort_records(&layout.record_sort, batch, &order, NULL));
    } else {
        order.data = order.data ? order.data : batch->results[POSITIONS];
        sorted_keys = layout.kept_length == job->row_length ? batch->results[FIRST_MOVED] : NULL;
        GS_TRY(gs_sort_keys(&layout.key_sort, batch, batch->inputs[0], order.data, sorted_keys));
    }
    const gs_indices as_they_lie = {0};
    GS_TRY(keep(batch, POSITIONS, order.data, order.index_bytes, as_they_lie, job->row_length));
    for (size_t i = sorted_keys ? 1 : 0; i < job->input_count; i++) {
        GS_TRY(keep(batch, FIRST_MOVED + i, batch->inputs[i], gs_job_record_bytes(job, i), order,
                    job->row_length));
    }
    return GS_OK;
}

const gs_job_type gs_order_job = {"gpusort.order", plan, process};
