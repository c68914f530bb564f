// The process's worker threads, which all calls share. A worker sleeps until a worker group has a
// vacancy, runs the group's function until that returns, and goes back to sleep. A group may get
// fewer workers than it asks for, or none, so its owner must be able to do all the work alone.
#pragma once

#include <stddef.h>

#include "csrc/runtime/base.h"

typedef struct gs_worker_group {
    void (*work)(void *argument);
    void *argument;
    // The remaining fields belong to workers.c, and must start at zero.
    atomic_size_t size; // The workers that have joined, plus the vacancies.
    size_t vacancies;
    struct gs_worker_group *next_open;
} gs_worker_group;

// Sets how many threads may work on one call, including its caller. The count starts at 1.
void gs_workers_set_thread_count(size_t count);

// Asks for more workers until the group has `wanted`. This is cheap if the group has enough.
void gs_worker_group_grow(gs_worker_group *group, size_t wanted);

// Stops more workers from joining, and waits for those that have. The caller must already have told
// them to stop.
void gs_worker_group_disband(gs_worker_group *group);

// Starts a detached thread that is no worker, and that takes no signals. Returns false on failure.
bool gs_start_thread(void *(*run)(void *), void *argument);
