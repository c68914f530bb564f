// The workers' side of a pipeline. They copy the slots of its two rings, fault in its results and
// do its chore, in that order of urgency. They are woken as that work builds up.
//
// No call waits for an idle worker, which may be without a core for milliseconds. So a worker may
// stay on into the next call, and a crew must never be freed once it has been used.
#pragma once

#include "csrc/runtime/chore.h"
#include "csrc/runtime/prefault.h"
#include "csrc/runtime/ring.h"
#include "csrc/runtime/workers.h"

typedef struct {
    gs_chore_queue chore;
    gs_ring *uploads;
    gs_ring *downloads;
    gs_prefault *prefault;
    gs_worker_group group;
    atomic_bool is_on_duty;
    atomic_size_t busy_count; // The workers that may be touching the call's memory.
} gs_crew;

// `crew` must start zeroed.
void gs_crew_init(gs_crew *crew, gs_ring *uploads, gs_ring *downloads, gs_prefault *prefault);

// Starts a call. The rings and the prefault may be reset only between calls.
void gs_crew_begin(gs_crew *crew);

// A call may have one chore.
void gs_crew_take_on(gs_crew *crew, gs_chore chore);

// Wakes as many workers as the waiting work can use.
void gs_crew_grow(gs_crew *crew);

// Ends a call, and returns once no worker is touching its memory.
void gs_crew_dismiss(gs_crew *crew);

// Passes a moment for a calling thread that has had nothing to do since `busy_at`, and is waiting
// either for the GPU or only for workers.
void gs_caller_idle(double busy_at, bool awaits_gpu);
