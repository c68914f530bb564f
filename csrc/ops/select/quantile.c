// Quantiles and medians: a few of a long row are selected, and otherwise the rows are sorted. With
// weights, they always are.
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/key_sort.h"
#include "kernels/select/running_sums.h"
#include "kernels/select/weighted.h"

// Each quantile is a search of its own, and a sort takes as long as this many.
#define MAX_SELECTED_COUNT 5
// With no room for a sort. More would keep Ctrl-C waiting, and leave each search too few blocks.
#define MAX_FRUGAL_COUNT 32

enum { KEYS, WEIGHTS };

typedef struct {
    double *fractions;
    bool selects;
    gs_selection selection;
    gs_key_sort sort;
    void *sorted;
    // Only with weights.
    gs_indices order;
    double *sums;
    void *sum_scratch;
} quantile_layout;

static gs_quantiles quantiles_of(const gs_quantile_options *options, gs_codec codec) {
    return (gs_quantiles){.codec = codec,
                          .method = options->method,
                          .omits_missing = options->omits_missing,
                          .count = options->fractions.bytes / sizeof(double),
                          .fractions = options->fractions.data,
                          .fraction_bytes = options->fraction_bytes};
}

static quantile_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const size_t count = quantiles_of(rows->options, rows->inputs[KEYS].codec).count;
    const gs_codec codec = rows->inputs[KEYS].codec;
    const bool is_weighted = rows->input_count > WEIGHTS;
    quantile_layout layout = {.fractions = gs_arena_take(arena, count * sizeof(double))};
    // Narrower keys are counted in less time than they are searched.
    layout.selects = !is_weighted && codec.key_bytes >= 4 &&
                     gs_suits_selection(rows, &codec, false) &&
                     count <= (rows->is_frugal ? MAX_FRUGAL_COUNT : MAX_SELECTED_COUNT);
    if (layout.selects) {
        layout.selection = gs_lay_out_selection(rows, arena, codec, count);
        return layout;
    }
    const size_t key_count = rows->max_batch_rows * rows->row_length;
    const size_t index_bytes = is_weighted ? gs_index_bytes_for(rows->row_length) : 0;
    layout.sorted = gs_arena_take(arena, key_count * codec.key_bytes);
    layout.order = (gs_indices){gs_arena_take(arena, key_count * index_bytes), index_bytes};
    gs_arena after_sort = *arena; // The sums take the place of the sort's scratch.
    layout.sort = gs_lay_out_key_sort(rows, arena, codec, rows->row_length, index_bytes);
    if (is_weighted) {
        layout.sums = gs_arena_take(&after_sort, key_count * sizeof(double));
        layout.sum_scratch = gs_arena_take(
            &after_sort, gs_running_sum_scratch_bytes(rows->max_batch_rows, rows->row_length));
        arena->bytes = gs_max(arena->bytes, after_sort.bytes);
    }
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const quantile_layout layout = lay_out(rows, scratch);
    return layout.selects ? "selection" : gs_sorter_name(&layout.sort.sorter);
}

static gs_status process_weighted(const gs_row_batch *batch, const quantile_layout *layout,
                                  const gs_quantiles *quantiles) {
    const gs_rows *rows = batch->rows;
    const gs_operand *given = &rows->inputs[WEIGHTS];
    const gs_weights weights = {
        .codec = given->codec,
        .data = batch->inputs[WEIGHTS],
        .row_stride = given->row_ndim == GS_SHARED ? 0 : rows->row_length,
        .order = layout->order,
    };
    const gs_weighted_rows sorted = {batch->row_count, rows->row_length, layout->sorted,
                                     layout->sums};
    GS_TRY(gs_sort_keys(&layout->sort, batch, batch->inputs[KEYS], layout->order.data,
                        layout->sorted));
    return gs_cuda(gs_launch_weighted_quantiles(quantiles, &sorted, &weights, layout->sum_scratch,
                                                batch->stream),
                   "start weighted quantiles");
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    quantile_layout layout = lay_out(rows, scratch);
    gs_quantiles quantiles = quantiles_of(rows->options, rows->inputs[KEYS].codec);
    if (batch->base->number == 0 && !gs_is_median(&quantiles)) {
        GS_TRY(gs_batch_send(batch->base, layout.fractions, quantiles.fractions,
                             quantiles.count * sizeof(double)));
    }
    quantiles.fractions = layout.fractions;
    quantiles.result = batch->results[0];
    quantiles.result_bytes = rows->results[0].item_bytes;
    quantiles.report = batch->report;
    if (rows->input_count > WEIGHTS) {
        return process_weighted(batch, &layout, &quantiles);
    }
    if (layout.selects) {
        layout.selection.keys = batch->inputs[KEYS];
        layout.selection.row_count = batch->row_count;
        return gs_cuda(gs_launch_select_quantiles(&layout.selection, &quantiles, batch->stream),
                       "start a selection");
    }
    GS_TRY(gs_sort_keys(&layout.sort, batch, batch->inputs[KEYS], layout.sorted, NULL));
    return gs_cuda(gs_launch_read_quantiles(&quantiles, layout.sorted, batch->row_count,
                                            rows->row_length, batch->stream),
                   "start reading quantiles");
}

static const char *const methods[] = {
    [GS_QUANTILE_LOWER] = "lower",
    [GS_QUANTILE_HIGHER] = "higher",
    [GS_QUANTILE_NEAREST] = "nearest",
    [GS_QUANTILE_INVERTED_CDF] = "inverted_cdf",
    [GS_QUANTILE_CLOSEST_OBSERVATION] = "closest_observation",
    [GS_QUANTILE_LINEAR] = "linear",
    [GS_QUANTILE_MIDPOINT] = "midpoint",
    [GS_QUANTILE_AVERAGED_INVERTED_CDF] = "averaged_inverted_cdf",
    [GS_QUANTILE_INTERPOLATED_INVERTED_CDF] = "interpolated_inverted_cdf",
    [GS_QUANTILE_HAZEN] = "hazen",
    [GS_QUANTILE_WEIBULL] = "weibull",
    [GS_QUANTILE_MEDIAN_UNBIASED] = "median_unbiased",
    [GS_QUANTILE_NORMAL_UNBIASED] = "normal_unbiased",
    [GS_QUANTILE_MEDIAN] = "median",
    NULL,
};

static const gs_option option_list[] = {
    GS_CHOICE_OPTION(gs_quantile_options, method, methods),
    GS_OPTION(gs_quantile_options, omits_missing, GS_FLAG),
    GS_OPTION(gs_quantile_options, fractions, GS_TABLE),
    GS_OPTION(gs_quantile_options, fraction_bytes, GS_SIZE),
    {0},
};

const gs_row_operation gs_quantile_operation = {
    .base = {.name = "quantile",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_quantile_options)},
    .plan = plan,
    .process = process,
    .has_report = true,
};

uint64_t gs_read_quantiles_on_host(const gs_quantile_options *options, const gs_operand *sorted,
                                   double *sums, const gs_operand *result) {
    const gs_weighted_rows rows = {sorted->view.shape[0], sorted->view.shape[1], sorted->view.data,
                                   sums};
    uint64_t report = 0;
    gs_quantiles quantiles = quantiles_of(options, sorted->codec);
    quantiles.result = result->view.data;
    quantiles.result_bytes = result->item_bytes;
    quantiles.report = &report;
    for (size_t row = 0; row < rows.row_count; row++) {
        for (size_t number = 0; number < quantiles.count; number++) {
            if (sums) {
                gs_read_weighted_quantile(&quantiles, &rows, row, number);
            } else {
                gs_read_quantile(&quantiles, rows.sorted_keys, rows.row_length, row, number);
            }
        }
    }
    return report;
}
