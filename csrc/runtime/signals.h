// Delays the signals that would end the process while an array is overwritten in place. Half of
// such a write would leave a mapped file with neither its old values nor its new ones.
//
// The signals are SIGTERM, SIGHUP and SIGINT, and only while they have their default action. A
// handler written in Python waits anyway, since it runs only when a call asks for it or has
// returned.
#pragma once

#include <stdbool.h>

// Holds the signals back until gs_release_signals. Several threads may hold them, but each only
// once at a time. If a signal is already waiting, this function never returns, so that no new write
// keeps the process alive. Call it without the GIL.
void gs_hold_signals(void);

// Returns whether a signal is being held back. If so, a holder that has written nothing yet should
// give up.
bool gs_is_signal_waiting(void);

// Ends this thread's hold. When the last hold ends, a signal that has been waiting ends the
// process.
void gs_release_signals(void);
