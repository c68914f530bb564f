// The process's worker threads. They sleep until a team has a vacancy, run the team's function
// until it returns, and go back to sleep. A team may get fewer members than it asks for, or none,
// so whoever owns it must be able to do all the work alone.
#pragma once

#include <stddef.h>

#include "csrc/runtime/base.h"

typedef struct gs_team {
    void (*work)(void *argument);
    void *argument;
    // Private, and zero at first.
    atomic_size_t strength; // Members plus vacancies.
    size_t vacancies;
    struct gs_team *next_hiring;
} gs_team;

// How many threads may work on one call, its caller included. It starts at 1.
void gs_workers_set_thread_count(size_t count);

// Asks for workers until the team has `wanted`. Cheap when it already does.
void gs_team_grow(gs_team *team, size_t wanted);

// Withdraws the vacancies and waits for the members, whom the owner has told to return.
void gs_team_disband(gs_team *team);
