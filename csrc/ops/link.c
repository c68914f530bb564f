#include "csrc/ops/link.h"

#include <stdint.h>
#include <string.h>

#include "csrc/runtime/device_pool.h"

// The best of these counts, so that one slow copy does not.
#define TIMED_COPIES 5

typedef struct {
    size_t bytes;
    gs_link_rates *rates;
} link_job;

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

static gs_status time_both_ways(const link_job *job, uint64_t *pinned, char *device,
                                cudaStream_t stream) {
    const size_t count = job->bytes / sizeof *pinned;
    for (size_t i = 0; i < count; i++) {
        pinned[i] = ~i;
    }
    GS_TRY(time_copies(device, pinned, job->bytes, cudaMemcpyHostToDevice, stream,
                       &job->rates->upload_bytes_per_second));
    memset(pinned, 0, job->bytes);
    GS_TRY(time_copies(pinned, device, job->bytes, cudaMemcpyDeviceToHost, stream,
                       &job->rates->download_bytes_per_second));
    for (size_t i = 0; i < count; i++) {
        if (pinned[i] != ~i) {
            return gs_fail(GS_FAILED, "data came back from the device changed");
        }
    }
    return GS_OK;
}

static gs_status measure(void *argument, gs_pipeline *pipeline, char *workspace) {
    const link_job *job = argument;
    void *pinned = NULL;
    GS_TRY(gs_cuda(cudaHostAlloc(&pinned, job->bytes, cudaHostAllocDefault), "pin host memory"));
    const gs_status status = time_both_ways(job, pinned, workspace, gs_pipeline_stream(pipeline));
    (void)cudaFreeHost(pinned);
    return status;
}

gs_status gs_measure_link(size_t bytes, gs_link_rates *rates, gs_call *call) {
    link_job job = {bytes, rates};
    return gs_call_run(
        call, &(gs_operation){"gpusort.link", gs_workspace_footprint(bytes), measure, &job, NULL});
}

typedef struct {
    const gs_view *source;
    const gs_view *result;
} round_trip_job;

static gs_status queue_round_trip(void *argument, gs_pipeline *pipeline, char *workspace) {
    const round_trip_job *job = argument;
    gs_ticket ticket = 0;
    gs_pipeline_expect(pipeline, job->result);
    GS_TRY(gs_pipeline_upload(pipeline, job->source, workspace, 0, &ticket));
    GS_TRY(gs_pipeline_await(pipeline, ticket));
    return gs_pipeline_download(pipeline, job->result, workspace, job->result->element_bytes,
                                &ticket);
}

gs_status gs_round_trip(const gs_view *source, const gs_view *result, gs_call *call) {
    round_trip_job job = {source, result};
    const size_t bytes = gs_workspace_footprint(gs_view_bytes(source));
    return gs_call_run(call,
                       &(gs_operation){"gpusort.round_trip", bytes, queue_round_trip, &job, NULL});
}
