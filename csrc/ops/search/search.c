// searchsorted and isin. The first batch prepares the sorted array, and all of them search it.
#include <stdlib.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/sort/fields.h"
#include "csrc/ops/sort/record_sort.h"
#include "kernels/search/conversion.h"
#include "kernels/search/search.h"

// With fewer queries than this for each key, the index takes longer to build than it saves.
#define MAX_KEYS_PER_QUERY 128

enum { QUERIES, SORTED, ORDER };

// A buffer is NULL where its step is not needed.
typedef struct {
    gs_haystack haystack;
    gs_indices order;
    void *ordered;
    void *converted;
    void *converted_queries;
    gs_column *columns;
    // For isin, one of these two sorts the array.
    gs_key_sort key_sort;
    gs_record_sort record_sort;
    void *sorted;
} search_layout;

static const gs_search_options *options_of(const gs_rows *rows) {
    return rows->options;
}

// If so, each keeps its own type. Any other operands are first brought to that of the fields.
static bool compares_single_words(const gs_rows *rows) {
    return gs_has_plain_keys(rows) && rows->fields->codec.kind != GS_KEY_COMPLEX;
}

static size_t common_bytes(const gs_rows *rows) {
    const gs_operand *queries = &rows->inputs[QUERIES];
    return queries->has_codec ? rows->fields->codec.key_bytes
                              : gs_max(queries->item_bytes, rows->inputs[SORTED].item_bytes);
}

static bool needs_conversion(const gs_rows *rows, size_t input) {
    const gs_operand *array = &rows->inputs[input];
    return !compares_single_words(rows) &&
           (array->item_bytes != common_bytes(rows) ||
            (array->has_codec && array->codec.kind != rows->fields->codec.kind));
}

static void lay_out_index(const gs_rows *rows, gs_arena *arena, gs_haystack *haystack) {
    if (rows->row_count <
        gs_max(gs_sort_tuning.index_min_queries, haystack->length / MAX_KEYS_PER_QUERY)) {
        return;
    }
    for (unsigned level = 1; gs_level_length(haystack, level) > 0; level++) {
        haystack->levels[level] = gs_arena_take(arena, gs_padded_level_length(haystack, level) *
                                                           haystack->codec.key_bytes);
        haystack->level_count++;
    }
}

static gs_rows as_one_row(const gs_rows *rows, size_t length, const size_t *bytes) {
    return (gs_rows){.fields = rows->fields,
                     .field_count = rows->field_count,
                     .row_count = 1,
                     .row_length = length,
                     .row_bytes = bytes,
                     .max_batch_rows = 1,
                     .is_frugal = rows->is_frugal};
}

static void lay_out_sort(const gs_rows *rows, gs_arena *arena, search_layout *layout) {
    const gs_haystack *haystack = &layout->haystack;
    const gs_rows array = as_one_row(rows, haystack->length, NULL);
    const bool is_plain = compares_single_words(rows);
    layout->sorted = gs_arena_take(
        arena, haystack->length * (is_plain ? haystack->codec.key_bytes : common_bytes(rows)));
    if (is_plain) {
        layout->key_sort = gs_lay_out_key_sort(&array, arena, haystack->codec, haystack->length, 0);
    } else {
        layout->record_sort = gs_lay_out_record_sort(&array, arena);
    }
}

static search_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const gs_operand *sorted = &rows->inputs[SORTED];
    const size_t length = rows->row_bytes[SORTED] / sorted->item_bytes;
    search_layout layout = {
        .haystack = {.codec = sorted->codec, .length = length, .level_count = 1},
    };
    if (rows->inputs[ORDER].is_given) {
        layout.order.index_bytes = gs_index_bytes_for(length);
        layout.order.data = gs_arena_take(arena, length * layout.order.index_bytes);
        layout.ordered = gs_arena_take(arena, length * sorted->item_bytes);
    }
    if (needs_conversion(rows, SORTED)) {
        layout.converted = gs_arena_take(arena, length * common_bytes(rows));
    }
    if (needs_conversion(rows, QUERIES)) {
        layout.converted_queries = gs_arena_take(arena, rows->max_batch_rows * common_bytes(rows));
    }
    if (compares_single_words(rows)) {
        lay_out_index(rows, arena, &layout.haystack);
    } else {
        layout.haystack.column_count = gs_column_count(rows);
        layout.haystack.columns = layout.columns =
            gs_arena_take(arena, layout.haystack.column_count * sizeof(gs_column));
    }
    if (options_of(rows)->wants_matches) {
        lay_out_sort(rows, arena, &layout);
    }
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    return lay_out(rows, scratch).haystack.level_count > 1 ? "indexed search" : "binary search";
}

// To the common type. A string is padded with zeros.
static gs_status convert(const gs_row_batch *batch, size_t input, void *to, const void *from,
                         size_t count) {
    const gs_rows *rows = batch->rows;
    const gs_operand *array = &rows->inputs[input];
    if (array->has_codec) {
        const gs_conversion params = {rows->fields->codec, array->codec, to, from, count, NULL, 0};
        return gs_cuda(gs_launch_conversion(&params, batch->stream), "start a conversion");
    }
    gs_copy copy = {.to = to, .from = from, .element_bytes = array->item_bytes};
    gs_copy_add_dim(
        &copy, (gs_copy_dim){count, (ptrdiff_t)common_bytes(rows), (ptrdiff_t)array->item_bytes});
    GS_TRY(
        gs_cuda(cudaMemsetAsync(to, 0, count * common_bytes(rows), batch->stream), "clear memory"));
    return gs_cuda(gs_launch_copy(&copy, batch->stream), "start a copy");
}

static gs_status send_columns(const search_layout *layout, const gs_row_batch *batch) {
    const gs_rows *rows = batch->rows;
    gs_column *columns = calloc(layout->haystack.column_count, sizeof *columns);
    if (!columns) {
        return gs_fail_to_allocate();
    }
    gs_column *end = columns;
    for (size_t i = 0; i < rows->field_count; i++) {
        end =
            gs_list_columns(end, &rows->fields[i], layout->haystack.levels[0], common_bytes(rows));
    }
    const gs_status status = gs_batch_send(batch->base, layout->columns, columns,
                                           layout->haystack.column_count * sizeof *columns);
    free(columns);
    return status;
}

static gs_status sort_array(const search_layout *layout, const gs_row_batch *batch, char *keys) {
    const size_t length = layout->haystack.length;
    const size_t bytes = length * common_bytes(batch->rows);
    const gs_rows array = as_one_row(batch->rows, length, &bytes);
    gs_row_batch one_row = {.base = batch->base,
                            .rows = &array,
                            .row_count = 1,
                            .inputs = &keys,
                            .stream = batch->stream};
    if (compares_single_words(batch->rows)) {
        return gs_sort_keys(&layout->key_sort, &one_row, keys, layout->sorted, NULL);
    }
    gs_indices order;
    GS_TRY(gs_sort_records(&layout->record_sort, &one_row, &order, NULL, false));
    return gs_queue_gather(
        gs_plain_gather(layout->sorted, keys, order, length, common_bytes(batch->rows)),
        batch->stream);
}

static gs_status prepare(const search_layout *layout, const gs_row_batch *batch) {
    const gs_rows *rows = batch->rows;
    const size_t length = layout->haystack.length;
    void *keys = batch->inputs[SORTED];
    if (layout->ordered) {
        const gs_conversion check = {
            .to_codec = gs_make_codec(GS_KEY_UNSIGNED, layout->order.index_bytes, false),
            .from_codec = rows->inputs[ORDER].codec,
            .to = layout->order.data,
            .from = batch->inputs[ORDER],
            .count = length,
            .is_out_of_range = batch->report,
            .bound = length,
        };
        GS_TRY(gs_cuda(gs_launch_conversion(&check, batch->stream), "start checking indices"));
        GS_TRY(gs_queue_gather(gs_plain_gather(layout->ordered, keys, layout->order, length,
                                               rows->inputs[SORTED].item_bytes),
                               batch->stream));
        keys = layout->ordered;
    }
    if (layout->converted) {
        GS_TRY(convert(batch, SORTED, layout->converted, keys, length));
        keys = layout->converted;
    }
    GS_TRY(layout->sorted ? sort_array(layout, batch, keys) : GS_OK);
    if (layout->haystack.level_count > 1) {
        return gs_cuda(gs_launch_index(&layout->haystack, batch->stream), "start indexing");
    }
    return layout->columns ? send_columns(layout, batch) : GS_OK;
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    search_layout layout = lay_out(rows, scratch);
    void *ordered = layout.ordered ? layout.ordered : batch->inputs[SORTED];
    void *converted = layout.converted ? layout.converted : ordered;
    layout.haystack.levels[0] = layout.sorted ? layout.sorted : converted;
    if (batch->base->number == 0) {
        GS_TRY(prepare(&layout, batch));
    }
    gs_search search = {
        .queries = batch->inputs[QUERIES],
        .codec = rows->inputs[QUERIES].codec,
        .count = batch->row_count,
        .passes_ties = options_of(rows)->passes_ties,
        .places = gs_result_indices(batch, 0),
        .matches = options_of(rows)->wants_matches ? (bool *)batch->results[0] : NULL,
        .inverts = options_of(rows)->inverts,
    };
    if (layout.converted_queries) {
        GS_TRY(convert(batch, QUERIES, layout.converted_queries, search.queries, search.count));
        search.queries = layout.converted_queries;
    }
    return gs_cuda(gs_launch_search(&layout.haystack, &search, batch->stream), "start a search");
}

static const gs_option option_list[] = {
    GS_OPTION(gs_search_options, passes_ties, GS_FLAG),
    GS_OPTION(gs_search_options, wants_matches, GS_FLAG),
    GS_OPTION(gs_search_options, inverts, GS_FLAG),
    {0},
};

const gs_row_operation gs_search_operation = {
    .base = {.name = "search",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_search_options)},
    .plan = plan,
    .process = process,
    .has_report = true,
};
