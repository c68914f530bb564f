#include "csrc/runtime/turn.h"

#include <errno.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

#include "csrc/runtime/disposal.h"

static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static atomic_bool is_exiting;
static struct {
    pthread_mutex_t turn;
    atomic_int away_depth;
    atomic_int caller_count; // The thread that has the turn, and those that wait for it.
    _Atomic double began_at; // When the latest call ended, or the turn was wanted after that.
    atomic_bool has_pipeline;
    gs_pipeline *pipeline;
    cudaStream_t stream;
} devices[GS_MAX_DEVICES];
static _Thread_local int held_device = -1;

static int lock_within(pthread_mutex_t *turn, double seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    const long nanoseconds = deadline.tv_nsec + (long)(seconds * 1e9);
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    return pthread_mutex_timedlock(turn, &deadline);
}

// A daemon thread may still be in a call while the process exits. This runs before CUDA's own exit
// handlers, since it was registered after them, and waits for that call to give up.
static void stop_calls(void) {
    if (gs_driver_lost_to_fork()) {
        return;
    }
    is_exiting = true;
    gs_stop_disposal();
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        int error = ETIMEDOUT;
        while (error == ETIMEDOUT && devices[device].away_depth == 0) {
            error = lock_within(&devices[device].turn, GS_INTERRUPT_SECONDS);
        }
        if (error == 0) {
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

bool gs_should_stop(void *interrupt) {
    const gs_interrupt *check = interrupt;
    return is_exiting || (check->is_requested && check->is_requested(check->context));
}

static gs_status wait_for_turn(int device, gs_interrupt interrupt, double patience_seconds) {
    for (double left = patience_seconds > 0 ? patience_seconds : INFINITY;;) {
        const double seconds = left < GS_INTERRUPT_SECONDS ? left : GS_INTERRUPT_SECONDS;
        const int error = lock_within(&devices[device].turn, seconds);
        if (error == 0) {
            break;
        }
        if (error == EDEADLK) {
            return gs_fail(GS_UNAVAILABLE,
                           "cuda:%d is busy with the call that this signal handler interrupted",
                           device);
        }
        if (gs_should_stop(&interrupt)) {
            return gs_fail(GS_INTERRUPTED, "the call was interrupted");
        }
        left -= seconds;
        if (left <= 0) {
            return gs_fail(GS_BUSY, "cuda:%d is busy with other threads' calls", device);
        }
    }
    if (is_exiting) {
        pthread_mutex_unlock(&devices[device].turn);
        return gs_fail(GS_INTERRUPTED, "the process is exiting");
    }
    return GS_OK;
}

gs_status gs_turn_begin(gs_turn *turn, int device, gs_interrupt interrupt,
                        double patience_seconds) {
    turn->device = device;
    GS_TRY(gs_device_enter(device, &turn->saved));
    pthread_once(&set_up_once, set_up);
    if (devices[device].caller_count == 0) {
        devices[device].began_at = gs_now_seconds();
    }
    devices[device].caller_count++;
    const gs_status status = wait_for_turn(device, interrupt, patience_seconds);
    if (status == GS_OK) {
        turn->outer_device = held_device;
        held_device = device;
    } else {
        devices[device].caller_count--;
        gs_device_leave(turn->saved);
    }
    return status;
}

void gs_turn_end(const gs_turn *turn) {
    held_device = turn->outer_device;
    if (--devices[turn->device].caller_count > 0) {
        devices[turn->device].began_at = gs_now_seconds();
    }
    pthread_mutex_unlock(&devices[turn->device].turn);
    gs_device_leave(turn->saved);
}

double gs_turn_expected_wait(int device, double call_seconds) {
    const int count = gs_driver_lost_to_fork() ? 0 : devices[device].caller_count;
    return count == 0 ? 0 : count * call_seconds + gs_now_seconds() - devices[device].began_at;
}

bool gs_turn_has_pipeline(int device) {
    return devices[device].has_pipeline;
}

void gs_turn_step_away(void) {
    if (held_device >= 0) {
        devices[held_device].away_depth++;
    }
}

void gs_turn_come_back(void) {
    if (held_device >= 0) {
        devices[held_device].away_depth--;
    }
}

gs_status gs_turn_pipeline(const gs_turn *turn, gs_pipeline **pipeline) {
    if (!devices[turn->device].pipeline) {
        GS_TRY(gs_pipeline_create(&devices[turn->device].pipeline));
        devices[turn->device].has_pipeline = true;
    }
    *pipeline = devices[turn->device].pipeline;
    return GS_OK;
}

gs_status gs_turn_stream(const gs_turn *turn, cudaStream_t *stream) {
    cudaStream_t *kept = &devices[turn->device].stream;
    if (!*kept) {
        GS_TRY(gs_cuda(cudaStreamCreateWithFlags(kept, cudaStreamNonBlocking), "create a stream"));
    }
    *stream = *kept;
    return GS_OK;
}
