// Calls on the same device take turns, since each can fill the link or the GPU by itself. Whoever
// holds a device's turn has the use of its pool, its pipeline and its stream.
#pragma once

#include "csrc/runtime/driver.h"
#include "csrc/runtime/pipeline.h"

typedef struct {
    int device;
    gs_saved_context saved;
} gs_turn;

// Waits for the turn, and makes `device` current. After a success, undo both with gs_turn_end.
gs_status gs_turn_begin(gs_turn *turn, int device, gs_interrupt interrupt);
void gs_turn_end(const gs_turn *turn);

// Each is made by the first call that needs it, and kept.
gs_status gs_turn_pipeline(const gs_turn *turn, gs_pipeline **pipeline);
gs_status gs_turn_stream(const gs_turn *turn, cudaStream_t *stream);

// Whether a call should give up, because the process is exiting or because `interrupt`, which is a
// gs_interrupt, asks for that.
bool gs_should_stop(void *interrupt);

// Exit handlers run from the latest to the earliest, and calls must have stopped before any library
// that they use is taken down. So this follows whatever may have registered one.
void gs_calls_stop_first_at_exit(void);
