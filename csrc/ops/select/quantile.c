// Quantiles and medians: a few of a long row are selected, and otherwise the rows are sorted.
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/key_sort.h"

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

static gs_quantiles quantiles_of(const gs_quantile_options *options, gs_codec codec) {
    return (gs_quantiles){.codec = codec,
                          .method = options->method,
                          .omits_missing = options->omits_missing,
                          .count = options->fractions.bytes / sizeof(double),
                          .fractions = options->fractions.data,
                          .fraction_bytes = options->fraction_bytes};
}

static quantile_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const size_t count = quantiles_of(rows->options, rows->inputs[0].codec).count;
    const gs_codec codec = rows->inputs[0].codec;
    quantile_layout layout = {.fractions = gs_arena_take(arena, count * sizeof(double))};
    // Narrower keys are counted in less time than they are searched.
    layout.selects = codec.key_bytes >= 4 && gs_suits_selection(rows, &codec, false) &&
                     count <= (rows->is_frugal ? MAX_FRUGAL_COUNT : MAX_SELECTED_COUNT);
    if (layout.selects) {
        layout.selection = gs_lay_out_selection(rows, arena, codec, count);
    } else {
        layout.sorted =
            gs_arena_take(arena, rows->max_batch_rows * rows->row_length * codec.key_bytes);
        layout.sort = gs_lay_out_key_sort(rows, arena, codec, rows->row_length, 0);
    }
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const quantile_layout layout = lay_out(rows, scratch);
    return layout.selects ? "selection" : gs_sorter_name(&layout.sort.sorter);
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    quantile_layout layout = lay_out(rows, scratch);
    gs_quantiles quantiles = quantiles_of(rows->options, rows->inputs[0].codec);
    if (batch->base->number == 0 && !gs_is_median(&quantiles)) {
        GS_TRY(gs_batch_send(batch->base, layout.fractions, quantiles.fractions,
                             quantiles.count * sizeof(double)));
    }
    quantiles.fractions = layout.fractions;
    quantiles.result = batch->results[0];
    quantiles.result_bytes = rows->results[0].item_bytes;
    quantiles.has_missing = batch->report;
    if (layout.selects) {
        layout.selection.keys = batch->inputs[0];
        layout.selection.row_count = batch->row_count;
        return gs_cuda(gs_launch_select_quantiles(&layout.selection, &quantiles, batch->stream),
                       "start a selection");
    }
    GS_TRY(gs_sort_keys(&layout.sort, batch, batch->inputs[0], layout.sorted, NULL));
    return gs_cuda(gs_launch_read_quantiles(&quantiles, layout.sorted, batch->row_count,
                                            rows->row_length, batch->stream),
                   "start reading quantiles");
}

static const char *const methods[] = {
    [GS_QUANTILE_LINEAR] = "linear",
    [GS_QUANTILE_LOWER] = "lower",
    [GS_QUANTILE_HIGHER] = "higher",
    [GS_QUANTILE_NEAREST] = "nearest",
    [GS_QUANTILE_MIDPOINT] = "midpoint",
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
                                   const gs_operand *result) {
    const char *rows = sorted->view.data;
    const size_t row_count = sorted->view.shape[0];
    const size_t row_length = sorted->view.shape[1];
    uint64_t has_missing = 0;
    gs_quantiles quantiles = quantiles_of(options, sorted->codec);
    quantiles.result = result->view.data;
    quantiles.result_bytes = result->item_bytes;
    quantiles.has_missing = &has_missing;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t number = 0; number < quantiles.count; number++) {
            gs_read_quantile(&quantiles, rows, row_length, row, number);
        }
    }
    return has_missing;
}
