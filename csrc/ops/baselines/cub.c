// The benchmarks' baseline for device arrays: plain CUB, with its memory allocated beforehand.
#include "csrc/ops/operations.h"
#include "kernels/sort/baseline.h"

// If CUB cannot tell the size, its launch fails in the same way.
static size_t scratch_bytes_for(const gs_rows *rows) {
    size_t bytes = 0;
    (void)gs_launch_plain_cub_sort(NULL, NULL, rows->row_length, rows->inputs->item_bytes, NULL,
                                   &bytes, NULL);
    return bytes;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    (void)gs_arena_take(scratch, scratch_bytes_for(rows));
    return "CUB";
}

// The size is not asked for again, since that would count as CUB's time.
static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    size_t bytes = batch->base->workspace_bytes - scratch->bytes;
    return gs_cuda(gs_launch_plain_cub_sort(batch->results[0], batch->inputs[0],
                                            batch->rows->row_length,
                                            batch->rows->inputs->item_bytes,
                                            gs_arena_take(scratch, bytes), &bytes, batch->stream),
                   "start CUB's sort");
}

const gs_row_operation gs_cub_operation = {
    .base = {.name = "cub", .schedule = &gs_row_schedule},
    .plan = plan,
    .process = process,
};
