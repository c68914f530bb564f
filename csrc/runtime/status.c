#include "csrc/runtime/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[512];

gs_status gs_fail(gs_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

gs_status gs_fail_to_allocate(void) {
    return gs_fail(GS_FAILED, "there is no host memory left");
}

const char *gs_message(void) {
    return message;
}

// What to do about an error that rules the device out, or NULL for any other error.
static const char *remedy_for(cudaError_t error) {
    switch (error) {
    case cudaErrorInitializationError:
        return "if this process was forked from one that had used CUDA, start it with "
               "multiprocessing's 'spawn' method instead";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
        return "this build of gpusort has no code that the card and its driver can run; build it "
               "again on this machine, or install the wheel that `make wheel` builds";
    case cudaErrorDevicesUnavailable:
        return "its compute mode is exclusive or prohibited; see who holds it with nvidia-smi";
    case cudaErrorSystemDriverMismatch:
        return "the driver's library and kernel module differ; reboot after a driver upgrade";
    default:
        return NULL;
    }
}

gs_status gs_cuda(cudaError_t error, const char *action) {
    if (error == cudaSuccess) {
        return GS_OK;
    }
    (void)cudaGetLastError(); // Or CUB would report this error as that of its next launch.
    const char *cause = cudaGetErrorString(error);
    const char *remedy = remedy_for(error);
    if (remedy) {
        return gs_fail(GS_UNAVAILABLE, "CUDA could not %s (%s): %s", action, cause, remedy);
    }
    return gs_fail(error == cudaErrorMemoryAllocation ? GS_NO_DEVICE_MEMORY : GS_FAILED,
                   "CUDA could not %s (%s)", action, cause);
}
