// astype, and writes into an array that exists. Each element is a row.
#include "kernels/move/cast.h"
#include "csrc/ops/operations.h"

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    (void)scratch;
    const gs_cast_options *options = rows->options;
    return options->converts ? "cast" : "copy";
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    (void)scratch;
    const gs_rows *rows = batch->rows;
    const gs_cast_options *options = rows->options;
    if (!options->converts) {
        return gs_cuda(cudaMemcpyAsync(batch->results[0], batch->inputs[0],
                                       batch->row_count * gs_result_row_bytes(rows, 0),
                                       cudaMemcpyDeviceToDevice, batch->stream),
                       "start a copy");
    }
    const gs_cast cast = {
        .from_codec = rows->inputs[0].codec,
        .to_codec = rows->results[0].codec,
        .from = batch->inputs[0],
        .to = batch->results[0],
        .count = batch->row_count,
        .is_out_of_range = batch->report,
    };
    return gs_cuda(gs_launch_cast(&cast, batch->stream), "start a cast");
}

static const gs_option option_list[] = {GS_OPTION(gs_cast_options, converts, GS_FLAG), {0}};

const gs_row_operation gs_cast_operation = {
    .base = {.name = "cast",
             .schedule = &gs_row_schedule,
             .options = option_list,
             .options_bytes = sizeof(gs_cast_options)},
    .plan = plan,
    .process = process,
    .has_report = true,
};
