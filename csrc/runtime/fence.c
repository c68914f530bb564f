#include "csrc/runtime/fence.h"

#include "csrc/runtime/driver.h"

gs_status gs_fence_place(gs_fence *fence) {
    if (!*fence) {
        GS_TRY(gs_cuda(cudaEventCreateWithFlags(fence, cudaEventDisableTiming), "create an event"));
    }
    // An event that was never recorded counts as passed.
    return gs_driver_has_device_events() ? gs_device_record_event(*fence)
                                         : gs_cuda(cudaDeviceSynchronize(), "finish its work");
}

static cudaError_t query(gs_fence fence) {
    const cudaError_t error = cudaEventQuery(fence);
    (void)cudaGetLastError(); // Or CUB would take "not ready" for a failure of its next launch.
    return error;
}

bool gs_fence_is_passed(gs_fence fence) {
    return query(fence) == cudaSuccess;
}

bool gs_fence_is_pending(gs_fence fence) {
    return query(fence) == cudaErrorNotReady;
}

void gs_fence_destroy(gs_fence fence) {
    if (fence) {
        (void)cudaEventDestroy(fence);
    }
}

bool gs_device_is_idle(void) {
    if (!gs_driver_has_device_events()) {
        const cudaError_t error = cudaStreamQuery(cudaStreamLegacy);
        (void)cudaGetLastError();
        return error == cudaSuccess;
    }
    gs_fence fence = NULL;
    const bool is_idle = gs_fence_place(&fence) == GS_OK && gs_fence_is_passed(fence);
    gs_fence_destroy(fence);
    return is_idle;
}
