// searchsorted. The first batch prepares the sorted array, and all of them search it.
#include <stdlib.h>

#include "csrc/ops/jobs/fields.h"
#include "csrc/ops/jobs/types.h"
#include "kernels/search/search.h"

// A node is a cache line of 8-byte keys.
#define LOG_NODE_KEYS 4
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
} search_layout;

static bool needs_conversion(const gs_job *job, size_t input) {
    const gs_job_array *array = &job->inputs[input];
    const gs_codec *common = &job->fields->codec;
    return array->has_codec &&
           (array->codec.kind != common->kind || array->codec.key_bytes != common->key_bytes);
}

static size_t common_bytes(const gs_job *job) {
    return job->inputs[QUERIES].has_codec ? job->fields->codec.key_bytes
                                          : job->inputs[QUERIES].item_bytes;
}

static void lay_out_index(const gs_job *job, gs_arena *arena, gs_haystack *haystack) {
    if (haystack->length < job->tuning.index_min_length ||
        haystack->length / MAX_KEYS_PER_QUERY > gs_job_row_count(job)) {
        return;
    }
    for (; gs_level_length(haystack, haystack->level_count) > 1; haystack->level_count++) {
        haystack->levels[haystack->level_count] = gs_arena_take(
            arena, gs_level_length(haystack, haystack->level_count) * common_bytes(job));
    }
}

static search_layout lay_out(const gs_job *job, gs_arena *arena) {
    const gs_job_array *sorted = &job->inputs[SORTED];
    const size_t length = gs_view_bytes(&sorted->view) / sorted->item_bytes;
    search_layout layout = {
        .haystack = {.codec = job->fields->codec,
                     .length = length,
                     .log_node_keys = LOG_NODE_KEYS,
                     .level_count = 1},
    };
    if (job->inputs[ORDER].is_given) {
        layout.order.index_bytes = gs_job_index_bytes(job, length);
        layout.order.data = gs_arena_take(arena, length * layout.order.index_bytes);
        layout.ordered = gs_arena_take(arena, length * sorted->item_bytes);
    }
    if (needs_conversion(job, SORTED)) {
        layout.converted = gs_arena_take(arena, length * common_bytes(job));
    }
    if (needs_conversion(job, QUERIES)) {
        layout.converted_queries = gs_arena_take(arena, job->max_batch_rows * common_bytes(job));
    }
    if (gs_has_plain_keys(job) && job->fields->codec.kind != GS_KEY_COMPLEX) {
        lay_out_index(job, arena, &layout.haystack);
    } else {
        layout.haystack.column_count = gs_column_count(job);
        layout.haystack.columns = layout.columns =
            gs_arena_take(arena, layout.haystack.column_count * sizeof(gs_column));
    }
    return layout;
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    return lay_out(job, scratch).haystack.level_count > 1 ? "indexed search" : "binary search";
}

static gs_status convert(const gs_batch *batch, gs_conversion task, size_t input) {
    task.from_codec = batch->job->inputs[input].codec;
    return gs_cuda(gs_launch_conversion(&task, batch->stream), "start a conversion");
}

static gs_status send_columns(const search_layout *layout, const gs_batch *batch) {
    const gs_job *job = batch->job;
    gs_column *columns = calloc(layout->haystack.column_count, sizeof *columns);
    if (!columns) {
        return gs_fail(GS_FAILED, "there is no host memory left");
    }
    gs_column *end = columns;
    for (size_t i = 0; i < job->field_count; i++) {
        end = gs_list_columns(end, &job->fields[i], layout->haystack.levels[0], common_bytes(job));
    }
    const gs_status status = gs_batch_send(batch, layout->columns, columns,
                                           layout->haystack.column_count * sizeof *columns);
    free(columns);
    return status;
}

static gs_status prepare(const search_layout *layout, const gs_batch *batch) {
    const gs_job *job = batch->job;
    const size_t length = layout->haystack.length;
    const void *keys = batch->inputs[SORTED];
    if (layout->ordered) {
        const gs_conversion check = {
            .to_codec = gs_make_codec(GS_KEY_UNSIGNED, layout->order.index_bytes, false),
            .to = layout->order.data,
            .from = batch->inputs[ORDER],
            .count = length,
            .is_out_of_range = batch->report,
            .bound = length,
        };
        GS_TRY(convert(batch, check, ORDER));
        GS_TRY(gs_queue_gather(gs_plain_gather(layout->ordered, keys, layout->order, length,
                                               job->inputs[SORTED].item_bytes),
                               batch->stream));
        keys = layout->ordered;
    }
    if (layout->converted) {
        GS_TRY(convert(batch,
                       (gs_conversion){.to_codec = job->fields->codec,
                                       .to = layout->converted,
                                       .from = keys,
                                       .count = length},
                       SORTED));
    }
    return layout->columns
               ? send_columns(layout, batch)
               : gs_cuda(gs_launch_index(&layout->haystack, batch->stream), "start indexing");
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    const gs_job *job = batch->job;
    search_layout layout = lay_out(job, scratch);
    void *ordered = layout.ordered ? layout.ordered : batch->inputs[SORTED];
    layout.haystack.levels[0] = layout.converted ? layout.converted : ordered;
    if (batch->number == 0) {
        GS_TRY(prepare(&layout, batch));
    }
    gs_search search = {
        .queries = batch->inputs[QUERIES],
        .count = batch->row_count,
        .passes_ties = ((const gs_search_options *)job->options)->passes_ties,
        .places = gs_batch_indices(batch, 0),
    };
    if (layout.converted_queries) {
        GS_TRY(convert(batch,
                       (gs_conversion){.to_codec = job->fields->codec,
                                       .to = layout.converted_queries,
                                       .from = search.queries,
                                       .count = search.count},
                       QUERIES));
        search.queries = layout.converted_queries;
    }
    return gs_cuda(gs_launch_search(&layout.haystack, &search, batch->stream), "start a search");
}

const gs_job_type gs_search_job = {"gpusort.searchsorted", plan, process};
