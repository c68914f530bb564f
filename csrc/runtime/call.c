#include "csrc/runtime/call.h"

#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

#include "csrc/runtime/driver.h"

static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static atomic_bool is_exiting;
static struct {
    pthread_mutex_t turn;
    gs_pipeline *pipeline; // Made by the first call that needs it, and kept.
} devices[GS_MAX_DEVICES];

// A daemon thread may still be in a call while the process exits. This runs before CUDA's own exit
// handlers, since it was registered after them, and waits for that call to give up.
static void stop_calls(void) {
    if (gs_driver_lost_to_fork()) {
        return;
    }
    is_exiting = true;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        if (pthread_mutex_lock(&devices[device].turn) == 0) {
            pthread_mutex_unlock(&devices[device].turn);
        }
    }
}

static void set_up(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        pthread_mutex_init(&devices[device].turn, &attributes);
    }
    pthread_mutexattr_destroy(&attributes);
    nvtxInitialize(NULL);
    (void)atexit(stop_calls);
}

void gs_calls_stop_first_at_exit(void) {
    pthread_once(&set_up_once, set_up);
    (void)atexit(stop_calls);
}

static bool should_stop(void *context) {
    const gs_interrupt *interrupt = context;
    return is_exiting || (interrupt->is_requested && interrupt->is_requested(interrupt->context));
}

static gs_status take_turn(gs_call *call) {
    do {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        const long nanoseconds = deadline.tv_nsec + (long)(GS_INTERRUPT_SECONDS * 1e9);
        deadline.tv_sec += nanoseconds / 1000000000;
        deadline.tv_nsec = nanoseconds % 1000000000;
        const int error = pthread_mutex_timedlock(&devices[call->device].turn, &deadline);
        if (error == 0) {
            return GS_OK;
        }
        if (error == EDEADLK) {
            return gs_fail(GS_UNAVAILABLE,
                           "cuda:%d is busy with the call that this signal handler interrupted",
                           call->device);
        }
    } while (!should_stop(&call->interrupt));
    return gs_fail(GS_INTERRUPTED, "the call was interrupted");
}

static gs_status take_memory(gs_call *call, size_t workspace_bytes, gs_fixture *fixture,
                             char **workspace) {
    const gs_pool_request request = {workspace_bytes, call->results, call->result_count,
                                     call->limit_bytes, fixture};
    GS_TRY(gs_pool_take(call->device, &request, workspace));
    call->device_bytes = gs_pool_request_bytes(&request);
    return GS_OK;
}

static gs_status run_on_pipeline(gs_call *call, const void *argument) {
    const gs_operation *operation = argument;
    gs_pipeline **pipeline = &devices[call->device].pipeline;
    if (!*pipeline) {
        GS_TRY(gs_pipeline_create(pipeline));
    }
    char *workspace = NULL;
    GS_TRY(take_memory(call, operation->workspace_bytes, operation->fixture, &workspace));

    nvtxRangePushA(operation->name);
    gs_pipeline_begin(*pipeline, (gs_interrupt){should_stop, &call->interrupt}, call->meter);
    gs_status status = operation->queue(operation->argument, *pipeline, workspace);
    status = gs_pipeline_end(*pipeline, status, &call->phases);
    nvtxRangePop();
    gs_pool_give_back(call->device);
    return status;
}

static gs_status run_on_stream(gs_call *call, const void *argument) {
    const gs_resident_operation *operation = argument;
    char *workspace = NULL;
    GS_TRY(take_memory(call, operation->workspace_bytes, operation->fixture, &workspace));

    nvtxRangePushA(operation->name);
    const double began_at = gs_now_seconds();
    gs_status status = operation->queue(operation->argument, call, workspace);
    const cudaError_t error = cudaStreamSynchronize(operation->stream);
    if (status == GS_OK) {
        status = gs_cuda(error, "finish its work");
    } else {
        (void)cudaGetLastError();
    }
    call->phases = (gs_phases){.compute_seconds = gs_now_seconds() - began_at};
    nvtxRangePop();
    gs_pool_give_back(call->device);
    return status;
}

static gs_status run_in_turn(gs_call *call, gs_status (*run)(gs_call *, const void *),
                             const void *operation) {
    gs_saved_context saved = NULL;
    GS_TRY(gs_device_enter(call->device, &saved));
    pthread_once(&set_up_once, set_up);
    gs_status status = take_turn(call);
    if (status == GS_OK) {
        status =
            is_exiting ? gs_fail(GS_INTERRUPTED, "the process is exiting") : run(call, operation);
        pthread_mutex_unlock(&devices[call->device].turn);
    }
    gs_device_leave(saved);
    return status;
}

gs_status gs_call_run(gs_call *call, const gs_operation *operation) {
    return run_in_turn(call, run_on_pipeline, operation);
}

gs_status gs_call_run_resident(gs_call *call, const gs_resident_operation *operation) {
    return run_in_turn(call, run_on_stream, operation);
}

gs_status gs_call_check_interrupt(gs_call *call, double *next_check) {
    const double now = gs_now_seconds();
    if (now < *next_check) {
        return GS_OK;
    }
    *next_check = now + GS_INTERRUPT_SECONDS;
    return should_stop(&call->interrupt) ? gs_fail(GS_INTERRUPTED, "the call was interrupted")
                                         : GS_OK;
}

gs_status gs_call_catch_up(gs_call *call, cudaStream_t stream, double *next_check) {
    GS_TRY(gs_cuda(cudaStreamSynchronize(stream), "finish its work"));
    return gs_call_check_interrupt(call, next_check);
}
