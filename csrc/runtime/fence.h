// A fence marks all the work that is queued on the current device so far, on every stream of every
// library. Placing one and asking about it take a microsecond each, and neither waits. So a fence
// does for dropped memory what synchronising the device would, without holding anyone up.
//
// Drivers before release 555 have no such marks, so there placing a fence does synchronise.
#pragma once

#include <stdbool.h>

#include "csrc/runtime/status.h"

typedef cudaEvent_t gs_fence;

// Creates `*fence` if it is NULL, and otherwise moves it up to the present.
gs_status gs_fence_place(gs_fence *fence);

// Both are false if CUDA fails.
bool gs_fence_is_passed(gs_fence fence);
bool gs_fence_is_pending(gs_fence fence);

// `fence` may be NULL.
void gs_fence_destroy(gs_fence fence);

// Whether no stream has any work left. It never waits, so on those drivers it sees only the default
// stream.
bool gs_device_is_idle(void);
