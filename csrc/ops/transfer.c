#include "csrc/ops/transfer.h"

typedef struct {
    const gs_view *source;
    const gs_block *result;
} upload_job;

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is gs_operation's.
static gs_status queue_upload(void *argument, gs_pipeline *pipeline, char *workspace) {
    (void)workspace;
    const upload_job *job = argument;
    if (gs_view_bytes(job->source) == 0) {
        return GS_OK;
    }
    gs_ticket upload = 0;
    return gs_pipeline_upload(pipeline, job->source, job->result->data, 0, &upload);
}

gs_status gs_upload_run(const gs_view *source, gs_call *call) {
    upload_job job = {source, call->results[0]};
    return gs_call_run(call, &(gs_operation){"gpusort.to_device", 0, queue_upload, &job, NULL});
}

// The link copies only packed memory, so any other layout is packed on the device first.
gs_plan gs_download_plan(const gs_device_array *source) {
    if (gs_view_is_packed(&source->view)) {
        return (gs_plan){"download", 0, 1};
    }
    return (gs_plan){"pack and download", gs_workspace_footprint(gs_view_bytes(&source->view)), 1};
}

typedef struct {
    const gs_device_array *source;
    const gs_view *result;
} download_job;

static gs_status queue_download(void *argument, gs_pipeline *pipeline, char *workspace) {
    const download_job *job = argument;
    const gs_view *source = &job->source->view;
    cudaStream_t stream = gs_pipeline_stream(pipeline);
    gs_pipeline_expect(pipeline, job->result);
    GS_TRY(gs_await_producer(job->source, stream));
    char *packed = source->data;
    if (!gs_view_is_packed(source)) {
        packed = workspace;
        GS_TRY(gs_pack_view(packed, source, stream));
    }
    gs_ticket download = 0;
    return gs_pipeline_download(pipeline, job->result, packed, job->result->element_bytes,
                                &download);
}

gs_status gs_download_run(const gs_device_array *source, const gs_view *result, gs_call *call) {
    download_job job = {source, result};
    const size_t bytes = gs_download_plan(source).device_bytes;
    return gs_call_run(call, &(gs_operation){"gpusort.to_host", bytes, queue_download, &job, NULL});
}
