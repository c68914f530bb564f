// One operation's stay on a device: its turn, its workspace and its pipeline, with all clean-up in
// one place. Calls on the same device take turns, since each can fill the link by itself.
#pragma once

#include "csrc/runtime/pipeline.h"

typedef struct {
    int device;
    size_t limit_bytes;
    gs_interrupt interrupt;
    gs_phases phases; // Filled in by the call.
} gs_call;

typedef struct {
    const char *name; // Labels the call in NVTX timelines.
    size_t workspace_bytes;
    // Queues the work. It may return at any point: the runtime waits for it, or abandons it.
    gs_status (*queue)(void *argument, gs_pipeline *pipeline, char *workspace);
    void *argument;
} gs_operation;

// Returns when the work is finished or given up. The thread's current device is left as it was.
gs_status gs_call_run(gs_call *call, const gs_operation *operation);
