// One operation's stay on a device: its turn, its memory and its pipeline, with all clean-up in one
// place. Calls on the same device take turns, since each can fill the link or the GPU by itself.
#pragma once

#include "csrc/runtime/device_pool.h"
#include "csrc/runtime/pipeline.h"

typedef struct {
    int device;
    size_t limit_bytes;
    gs_interrupt interrupt;
    gs_meter *meter;          // May be NULL.
    gs_block *const *results; // Those that stay on the device. The call gives them their memory.
    size_t result_count;
    gs_phases phases; // Filled in by the call, as is the next.
    size_t device_bytes;
} gs_call;

typedef struct {
    const char *name; // Labels the call in NVTX timelines.
    size_t workspace_bytes;
    // Queues the work. It may return at any point: the runtime waits for it, or abandons it.
    gs_status (*queue)(void *argument, gs_pipeline *pipeline, char *workspace);
    void *argument;
    gs_fixture *fixture; // NULL, or one that it needs.
} gs_operation;

// Returns when the work is finished or given up. The thread's current device is left as it was.
gs_status gs_call_run(gs_call *call, const gs_operation *operation);

// An operation on arrays that are on the device already. It needs no pipeline, and runs on the
// stream that produced its input, which orders it after that work at no cost.
typedef struct {
    const char *name;
    size_t workspace_bytes;
    cudaStream_t stream;
    // Queues the work. It may return at any point, and the runtime waits for what it has queued.
    gs_status (*queue)(void *argument, gs_call *call, char *workspace);
    void *argument;
    gs_fixture *fixture; // NULL, or one that it needs.
} gs_resident_operation;

gs_status gs_call_run_resident(gs_call *call, const gs_resident_operation *operation);

// For a resident operation that queues many launches. It asks whether to give up only once the
// clock has passed `*next_check`, which it then moves on.
gs_status gs_call_check_interrupt(gs_call *call, double *next_check);

// The same after waiting for `stream`, where what has been queued could keep Ctrl-C waiting.
gs_status gs_call_catch_up(gs_call *call, cudaStream_t stream, double *next_check);

// Exit handlers run from the latest to the earliest, and calls must have stopped before any library
// that they use is taken down. So this follows whatever may have registered one.
void gs_calls_stop_first_at_exit(void);
