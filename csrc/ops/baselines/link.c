// The benchmarks' baseline for host arrays: the speed of the link alone.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "csrc/ops/operations.h"

// The best of these counts, so that one slow copy does not.
#define TIMED_COPIES 5

enum { UP, DOWN, DIRECTION_COUNT };

static gs_status time_copies(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                             cudaStream_t stream, double *best_rate) {
    *best_rate = 0;
    for (int copy = 0; copy < TIMED_COPIES; copy++) {
        const double start = gs_now_seconds();
        GS_TRY(gs_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream), "copy"));
        GS_TRY(gs_cuda(cudaStreamSynchronize(stream), "finish a copy"));
        const double rate = (double)bytes / (gs_now_seconds() - start);
        *best_rate = rate > *best_rate ? rate : *best_rate;
    }
    return GS_OK;
}

static gs_status time_both_ways(size_t bytes, double *rates, uint64_t *pinned, char *device,
                                cudaStream_t stream) {
    const size_t count = bytes / sizeof *pinned;
    for (size_t i = 0; i < count; i++) {
        pinned[i] = ~i;
    }
    GS_TRY(time_copies(device, pinned, bytes, cudaMemcpyHostToDevice, stream, &rates[UP]));
    memset(pinned, 0, bytes);
    GS_TRY(time_copies(pinned, device, bytes, cudaMemcpyDeviceToHost, stream, &rates[DOWN]));
    for (size_t i = 0; i < count; i++) {
        if (pinned[i] != ~i) {
            return gs_fail(GS_FAILED, "data came back from the device changed");
        }
    }
    return GS_OK;
}

static gs_status prepare(gs_request *request, void **state) {
    const gs_operand *rates = request->operands;
    if (request->input_count != 0 || request->result_count != 1 || !rates->is_new ||
        !rates->is_on_host || gs_view_bytes(&rates->view) != DIRECTION_COUNT * sizeof(double)) {
        return gs_fail(GS_INVALID, "the link's rates are two new doubles on the host");
    }
    gs_link_options *options = *state = malloc(sizeof *options);
    if (!options) {
        return gs_fail_to_allocate();
    }
    *options = *(const gs_link_options *)request->options;
    return GS_OK;
}

static void plan(void *state, gs_plan *plan) {
    const gs_link_options *options = state;
    *plan = (gs_plan){.algorithm = "copies", .workspace_bytes = options->bytes, .batch_count = 1};
}

static gs_status launch(gs_batch *batch) {
    const size_t bytes = batch->workspace_bytes;
    double *rates = (double *)batch->request->operands->view.data;
    void *pinned = NULL;
    GS_TRY(gs_cuda(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault), "pin host memory"));
    const gs_status status = time_both_ways(bytes, rates, pinned, batch->workspace, batch->stream);
    (void)cudaFreeHost(pinned);
    return status;
}

static const gs_option option_list[] = {GS_OPTION(gs_link_options, bytes, GS_SIZE), {0}};

const gs_operation gs_link_operation = {
    .name = "link",
    .schedule = &(const gs_schedule){.prepare = prepare, .plan = plan, .launch = launch},
    .options = option_list,
    .options_bytes = sizeof(gs_link_options),
};
