#include "csrc/ops/yardstick.h"

#include "csrc/runtime/driver.h"
#include "kernels/sort/baseline.h"

typedef struct {
    const gs_device_array *keys;
    size_t scratch_bytes;
} cub_job;

static gs_status call_cub(cub_job *job, void *result, void *scratch) {
    const gs_view *keys = &job->keys->view;
    return gs_cuda(gs_launch_plain_cub_sort(result, keys->data, gs_view_size(keys),
                                            keys->element_bytes, scratch, &job->scratch_bytes,
                                            job->keys->stream),
                   "start CUB's sort");
}

static gs_status queue_cub_sort(void *argument, gs_call *call, char *workspace) {
    return call_cub(argument, call->results[0]->data, workspace);
}

gs_status gs_plain_cub_sort(const gs_device_array *keys, gs_call *call) {
    if (!gs_is_plain_array(&keys->view, keys->view.element_bytes)) {
        return gs_fail(GS_FAILED, "CUB sorts only packed keys");
    }
    cub_job job = {keys, 0};
    gs_saved_context saved = NULL;
    GS_TRY(gs_device_enter(call->device, &saved));
    const gs_status status = call_cub(&job, NULL, NULL);
    gs_device_leave(saved);
    GS_TRY(status);
    const gs_resident_operation operation = {
        .name = "gpusort.cub",
        .workspace_bytes = gs_workspace_footprint(job.scratch_bytes),
        .stream = keys->stream,
        .queue = queue_cub_sort,
        .argument = &job,
    };
    return gs_call_run_resident(call, &operation);
}
