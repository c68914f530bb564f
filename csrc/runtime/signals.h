// Makes a request to end the process wait while an array is overwritten in place. Half of such a
// write would leave a mapped file with neither its old values nor its new ones.
//
// It concerns SIGTERM, SIGHUP and SIGINT where they have their default action. A handler that is
// written in Python waits anyway, since it runs only when a call asks for it or has returned.
#pragma once

#include <stdbool.h>

// Any thread may hold them, but only once at a time. If a signal is waiting already, this does not
// return, so that no new write keeps the process alive. So call it without the GIL.
void gs_hold_signals(void);

// If so, a holder that has written nothing yet should give up.
bool gs_is_signal_waiting(void);

// When the last holder does this, a signal that has been waiting ends the process.
void gs_release_signals(void);
