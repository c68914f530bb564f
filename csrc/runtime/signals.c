#include "csrc/runtime/signals.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const int held_signals[] = {SIGTERM, SIGHUP, SIGINT};

static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int holder_count;
static atomic_int waiting_signal;

static void end_process(int number) {
    (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)kill(getpid(), number);
}

// This handler may run on one thread just after another thread has released the signals.
static void note_signal(int number) {
    waiting_signal = number;
    if (holder_count == 0) {
        end_process(number);
    }
}

static void replace_handlers(void (*from)(int), void (*to)(int)) {
    for (size_t i = 0; i < sizeof held_signals / sizeof *held_signals; i++) {
        struct sigaction action;
        if (sigaction(held_signals[i], NULL, &action) == 0 && action.sa_handler == from) {
            action = (struct sigaction){.sa_handler = to, .sa_flags = SA_RESTART};
            (void)sigaction(held_signals[i], &action, NULL);
        }
    }
}

// A forked child has none of the threads that hold the signals.
static void reset_after_fork(void) {
    pthread_mutex_init(&lock, NULL);
    holder_count = 0;
    waiting_signal = 0;
    replace_handlers(note_signal, SIG_DFL);
}

static void set_up(void) {
    (void)pthread_atfork(NULL, NULL, reset_after_fork);
}

void gs_hold_signals(void) {
    pthread_once(&set_up_once, set_up);
    while (waiting_signal != 0) {
        (void)pause();
    }
    pthread_mutex_lock(&lock);
    // Linux spares process 1, as in a container, from default actions, so it needs no handler.
    if (holder_count++ == 0 && getpid() != 1) {
        replace_handlers(SIG_DFL, note_signal);
    }
    pthread_mutex_unlock(&lock);
}

bool gs_is_signal_waiting(void) {
    return waiting_signal != 0;
}

void gs_release_signals(void) {
    pthread_mutex_lock(&lock);
    if (--holder_count == 0) {
        replace_handlers(note_signal, SIG_DFL);
        if (waiting_signal != 0) {
            end_process(waiting_signal);
        }
    }
    pthread_mutex_unlock(&lock);
}
