// Quantiles and medians: a few of a long row are selected, and otherwise the rows are sorted.
#include "csrc/ops/jobs/key_sort.h"
#include "csrc/ops/jobs/types.h"

// Each quantile is a search of its own, and a sort takes as long as this many.
#define MAX_SELECTED_COUNT 5
// With no room for a sort. More would keep Ctrl-C waiting, and leave each search too few blocks.
#define MAX_FRUGAL_COUNT 32

typedef struct {
    double *fractions;
    bool selects;
    gs_selection selection;
    gs_key_sort sort;
    void *sorted;
} quantile_layout;

static quantile_layout lay_out(const gs_job *job, gs_arena *arena) {
    const gs_quantiles *options = job->options;
    const gs_codec codec = job->inputs[0].codec;
    quantile_layout layout = {.fractions = gs_arena_take(arena, options->count * sizeof(double))};
    // Narrower keys are counted in less time than they are searched.
    layout.selects = codec.key_bytes >= 4 && gs_suits_selection(job, &codec, false) &&
                     options->count <= (job->is_frugal ? MAX_FRUGAL_COUNT : MAX_SELECTED_COUNT);
    if (layout.selects) {
        layout.selection = gs_lay_out_selection(job, arena, codec, options->count);
    } else {
        layout.sorted =
            gs_arena_take(arena, job->max_batch_rows * job->row_length * codec.key_bytes);
        layout.sort = gs_lay_out_key_sort(job, arena, codec, job->row_length, 0);
    }
    return layout;
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    const quantile_layout layout = lay_out(job, scratch);
    return layout.selects ? "selection" : gs_sorter_name(&layout.sort.sorter);
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    const gs_job *job = batch->job;
    quantile_layout layout = lay_out(job, scratch);
    gs_quantiles quantiles = *(const gs_quantiles *)job->options;
    if (batch->number == 0 && !gs_is_median(&quantiles)) {
        GS_TRY(gs_batch_send(batch, layout.fractions, quantiles.fractions,
                             quantiles.count * sizeof(double)));
    }
    quantiles.codec = job->inputs[0].codec;
    quantiles.fractions = layout.fractions;
    quantiles.result = batch->results[0];
    quantiles.result_bytes = job->results[0].item_bytes;
    quantiles.has_missing = batch->report;
    if (layout.selects) {
        layout.selection.keys = batch->inputs[0];
        layout.selection.row_count = batch->row_count;
        return gs_cuda(gs_launch_select_quantiles(&layout.selection, &quantiles, batch->stream),
                       "start a selection");
    }
    GS_TRY(gs_sort_keys(&layout.sort, batch, batch->inputs[0], layout.sorted, NULL));
    return gs_cuda(gs_launch_read_quantiles(&quantiles, layout.sorted, batch->row_count,
                                            job->row_length, batch->stream),
                   "start reading quantiles");
}

const gs_job_type gs_quantile_job = {"gpusort.quantile", plan, process};

uint64_t gs_read_quantiles_on_host(gs_quantiles quantiles, const void *rows, size_t row_count,
                                   size_t row_length) {
    uint64_t has_missing = 0;
    quantiles.has_missing = &has_missing;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t number = 0; number < quantiles.count; number++) {
            gs_read_quantile(&quantiles, rows, row_length, row, number);
        }
    }
    return has_missing;
}
