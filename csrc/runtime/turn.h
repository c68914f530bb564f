// Calls on the same device take turns, since each can fill the link or the GPU by itself. Whoever
// holds a device's turn has the use of its pool, its pipeline and its stream.
#pragma once

#include "csrc/runtime/driver.h"
#include "csrc/runtime/pipeline.h"

typedef struct {
    int device;
    gs_saved_context saved;
    int outer_device; // Whose turn this thread held already, or -1.
} gs_turn;

// Waits for the turn, and makes `device` current. After a success, undo both with gs_turn_end.
// Unless `patience_seconds` is 0, a longer wait ends in GS_BUSY.
gs_status gs_turn_begin(gs_turn *turn, int device, gs_interrupt interrupt, double patience_seconds);
void gs_turn_end(const gs_turn *turn);

// Estimates the wait for a device's turn, if each call that has or wants it takes `call_seconds`. A
// call that has run for long is likely to run for as long again, so that time is added.
double gs_turn_expected_wait(int device, double call_seconds);

bool gs_turn_has_pipeline(int device);

// Put these around anything that may never return while the process exits, such as taking Python's
// GIL. Exit then does not wait for this thread's turn, if it holds one. They nest.
void gs_turn_step_away(void);
void gs_turn_come_back(void);

// Each is made by the first call that needs it, and kept.
gs_status gs_turn_pipeline(const gs_turn *turn, gs_pipeline **pipeline);
gs_status gs_turn_stream(const gs_turn *turn, cudaStream_t *stream);

// Whether a call should give up, because the process is exiting or because `interrupt`, which is a
// gs_interrupt, asks for that.
bool gs_should_stop(void *interrupt);

// Exit handlers run from the latest to the earliest, and calls must have stopped before any library
// that they use is taken down. So this follows whatever may have registered one.
void gs_calls_stop_first_at_exit(void);
