#include "csrc/runtime/crew.h"

#include <sched.h>

// An idle worker spins for this long, so it stays awake through the sort of a few million keys.
#define WORKER_PATIENCE_SECONDS 500e-6
// An idle worker spins for about a microsecond between checking the clock and yielding its core.
#define SPINS_PER_YIELD 32
// A worker is woken only if it will find this many pieces: the caller copies one while it wakes.
#define PIECES_PER_WORKER 2

// The calling thread never yields its core, since a busy process would keep that for a whole time
// slice. It spins, and after this long naps between polls, at little relative cost.
#define PATIENCE_WITH_GPU_SECONDS 2e-3
// A worker that keeps it waiting for this long has lost its own core, and could use the caller's.
#define PATIENCE_WITH_WORKERS_SECONDS 200e-6
#define NAP_NANOSECONDS 20000

static bool do_one_piece(gs_crew *crew) {
    return gs_ring_copy(crew->uploads) || gs_ring_copy(crew->downloads) ||
           gs_prefault_step(crew->prefault) || gs_chore_step(&crew->chore);
}

static size_t waiting_pieces(const gs_crew *crew) {
    return gs_backlog_length(&crew->uploads->backlog) +
           gs_backlog_length(&crew->downloads->backlog) +
           gs_backlog_length(&crew->prefault->pieces) + gs_backlog_length(&crew->chore.pieces);
}

// Spins until a piece is waiting. Returns false if the call ends, or if no piece comes in time.
static bool await_piece(const gs_crew *crew) {
    const double deadline = gs_now_seconds() + WORKER_PATIENCE_SECONDS;
    do {
        for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
            if (!crew->is_on_duty) {
                return false;
            }
            if (waiting_pieces(crew) > 0) {
                return true;
            }
            gs_cpu_relax();
        }
        sched_yield();
    } while (gs_now_seconds() < deadline);
    return false;
}

static void work(void *argument) {
    gs_crew *crew = argument;
    while (await_piece(crew)) {
        crew->busy_count++;
        while (crew->is_on_duty && do_one_piece(crew)) {
        }
        crew->busy_count--;
    }
}

void gs_crew_init(gs_crew *crew, gs_ring *uploads, gs_ring *downloads, gs_prefault *prefault) {
    crew->uploads = uploads;
    crew->downloads = downloads;
    crew->prefault = prefault;
    crew->group.work = work;
    crew->group.argument = crew;
}

void gs_crew_begin(gs_crew *crew) {
    crew->chore.pieces.released = 0;
    crew->chore.pieces.claimed = 0;
    crew->is_on_duty = true;
}

void gs_crew_take_on(gs_crew *crew, gs_chore chore) {
    crew->chore.chore = chore;
    crew->chore.pieces.released = chore.piece_count;
}

void gs_crew_grow(gs_crew *crew) {
    gs_worker_group_grow(&crew->group, waiting_pieces(crew) / PIECES_PER_WORKER);
}

void gs_crew_dismiss(gs_crew *crew) {
    crew->is_on_duty = false;
    gs_worker_group_close(&crew->group);
    for (const double since = gs_now_seconds(); crew->busy_count > 0;) {
        gs_caller_idle(since, false);
    }
}

void gs_caller_idle(double busy_at, bool awaits_gpu) {
    const double patience = awaits_gpu ? PATIENCE_WITH_GPU_SECONDS : PATIENCE_WITH_WORKERS_SECONDS;
    if (gs_now_seconds() - busy_at < patience) {
        gs_cpu_relax();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
}
