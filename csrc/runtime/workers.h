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
size_t gs_workers_thread_count(void);

// Asks for more workers until the group has `wanted`. This is cheap if the group has enough.
void gs_worker_group_grow(gs_worker_group *group, size_t wanted);

// Stops more workers from joining. It does not wait for those that have, so a group that has ever
// grown must never be freed.
void gs_worker_group_close(gs_worker_group *group);

// Starts a detached thread that is no worker, and that takes no signals. Returns false on failure.
bool gs_start_thread(void *(*run)(void *), void *argument);
