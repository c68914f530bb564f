// Every fallible function returns a status and leaves a message for the calling thread.
#pragma once

#include <cuda_runtime_api.h>

typedef enum {
    GS_OK = 0,
    GS_UNAVAILABLE,      // The device cannot be used by this process or this build.
    GS_NO_DEVICE_MEMORY, // No result has been written.
    GS_INVALID,          // The request contradicts itself.
    GS_INTERRUPTED,      // The caller's interrupt check asked to stop.
    GS_BUSY,             // Other calls held the device for longer than the caller would wait.
    GS_FAILED,
} gs_status;

// Sets this thread's message and returns `status`.
gs_status gs_fail(gs_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

// For the small allocations that an operation makes on the host.
gs_status gs_fail_to_allocate(void);

// The message of this thread's latest failure.
const char *gs_message(void);

// The one place where CUDA's errors become ours. `action` completes "CUDA could not ...".
gs_status gs_cuda(cudaError_t error, const char *action);

// For functions with nothing to clean up.
#define GS_TRY(expression)                                                                         \
    do {                                                                                           \
        const gs_status gs_tried = (expression);                                                   \
        if (gs_tried != GS_OK) {                                                                   \
            return gs_tried;                                                                       \
        }                                                                                          \
    } while (0)
