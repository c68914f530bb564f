// searchsorted. The first batch prepares the sorted array, and all of them search it.
#include <stdlib.h>

#include "csrc/ops/jobs/fields.h"
#include "csrc/ops/jobs/types.h"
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
} search_layout;

// If so, each keeps its own type. Any other operands are first brought to that of the fields.
static bool compares_single_words(const gs_job *job) {
    return gs_has_plain_keys(job) && job->fields->codec.kind != GS_KEY_COMPLEX;
}

static size_t common_bytes(const gs_job *job) {
    const gs_job_array *queries = &job->inputs[QUERIES];
    return queries->has_codec ? job->fields->codec.key_bytes
                              : gs_max(queries->item_bytes, job->inputs[SORTED].item_bytes);
}

static bool needs_conversion(const gs_job *job, size_t input) {
    const gs_job_array *array = &job->inputs[input];
    return !compares_single_words(job) &&
           (array->item_bytes != common_bytes(job) ||
            (array->has_codec && array->codec.kind != job->fields->codec.kind));
}

static void lay_out_index(const gs_job *job, gs_arena *arena, gs_haystack *haystack) {
    if (gs_job_row_count(job) <
        gs_max(job->tuning.index_min_queries, haystack->length / MAX_KEYS_PER_QUERY)) {
        return;
    }
    for (unsigned level = 1; gs_level_length(haystack, level) > 0; level++) {
        haystack->levels[level] = gs_arena_take(arena, gs_padded_level_length(haystack, level) *
                                                           haystack->codec.key_bytes);
        haystack->level_count++;
    }
}

static search_layout lay_out(const gs_job *job, gs_arena *arena) {
    const gs_job_array *sorted = &job->inputs[SORTED];
    const size_t length = gs_view_bytes(&sorted->view) / sorted->item_bytes;
    search_layout layout = {
        .haystack = {.codec = sorted->codec, .length = length, .level_count = 1},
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
    if (compares_single_words(job)) {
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

// To the common type. A string is padded with zeros.
static gs_status convert(const gs_batch *batch, size_t input, void *to, const void *from,
                         size_t count) {
    const gs_job *job = batch->job;
    const gs_job_array *array = &job->inputs[input];
    if (array->has_codec) {
        const gs_conversion task = {job->fields->codec, array->codec, to, from, count, NULL, 0};
        return gs_cuda(gs_launch_conversion(&task, batch->stream), "start a conversion");
    }
    gs_copy copy = {.to = to, .from = from, .element_bytes = array->item_bytes};
    gs_copy_add_dim(
        &copy, (gs_copy_dim){count, (ptrdiff_t)common_bytes(job), (ptrdiff_t)array->item_bytes});
    GS_TRY(
        gs_cuda(cudaMemsetAsync(to, 0, count * common_bytes(job), batch->stream), "clear memory"));
    return gs_cuda(gs_launch_copy(&copy, batch->stream), "start a copy");
}

static gs_status send_columns(const search_layout *layout, const gs_batch *batch) {
    const gs_job *job = batch->job;
    gs_column *columns = calloc(layout->haystack.column_count, sizeof *columns);
    if (!columns) {
        return gs_fail_to_allocate();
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
            .from_codec = job->inputs[ORDER].codec,
            .to = layout->order.data,
            .from = batch->inputs[ORDER],
            .count = length,
            .is_out_of_range = batch->report,
            .bound = length,
        };
        GS_TRY(gs_cuda(gs_launch_conversion(&check, batch->stream), "start checking indices"));
        GS_TRY(gs_queue_gather(gs_plain_gather(layout->ordered, keys, layout->order, length,
                                               job->inputs[SORTED].item_bytes),
                               batch->stream));
        keys = layout->ordered;
    }
    if (layout->converted) {
        GS_TRY(convert(batch, SORTED, layout->converted, keys, length));
    }
    if (layout->haystack.level_count > 1) {
        return gs_cuda(gs_launch_index(&layout->haystack, batch->stream), "start indexing");
    }
    return layout->columns ? send_columns(layout, batch) : GS_OK;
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
        .codec = job->inputs[QUERIES].codec,
        .count = batch->row_count,
        .passes_ties = ((const gs_search_options *)job->options)->passes_ties,
        .places = gs_batch_indices(batch, 0),
    };
    if (layout.converted_queries) {
        GS_TRY(convert(batch, QUERIES, layout.converted_queries, search.queries, search.count));
        search.queries = layout.converted_queries;
    }
    return gs_cuda(gs_launch_search(&layout.haystack, &search, batch->stream), "start a search");
}

const gs_job_type gs_search_job = {"gpusort.searchsorted", plan, process};
