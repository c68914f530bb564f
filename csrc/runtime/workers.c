#include "csrc/runtime/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

// Waking a thread costs the waker several microseconds, so each one woken wakes a few more.
#define WAKE_FAN_OUT 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacancy_posted = PTHREAD_COND_INITIALIZER;
static gs_team *hiring; // The teams with vacancies.
static size_t started_workers;
static atomic_size_t allowed_workers;

void gs_workers_set_thread_count(size_t count) {
    allowed_workers = gs_max(count, 1) - 1;
}

static void wake(size_t count) {
    for (size_t i = 0; i < gs_min(count, WAKE_FAN_OUT); i++) {
        pthread_cond_signal(&vacancy_posted);
    }
}

static gs_team *await_vacancy(void) {
    pthread_mutex_lock(&lock);
    while (!hiring) {
        pthread_cond_wait(&vacancy_posted, &lock);
    }
    gs_team *team = hiring;
    const size_t vacancies = --team->vacancies;
    if (vacancies == 0) {
        hiring = team->next_hiring;
    }
    pthread_mutex_unlock(&lock);
    wake(vacancies);
    return team;
}

static void *serve(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "gpusort");
    for (;;) {
        gs_team *team = await_vacancy();
        team->work(team->argument);
        team->strength--;
    }
    return NULL;
}

// Workers block signals, which belong to the application's threads, except those they may cause.
static void start_workers(size_t count) {
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    for (pthread_t thread; started_workers < count; started_workers++) {
        if (pthread_create(&thread, NULL, serve, NULL) != 0) {
            allowed_workers = started_workers;
            break;
        }
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void gs_team_grow(gs_team *team, size_t wanted) {
    const size_t allowed = allowed_workers;
    const size_t strength = team->strength;
    if (strength >= gs_min(wanted, allowed)) {
        return;
    }
    const size_t missing = gs_min(wanted, allowed) - strength;
    pthread_mutex_lock(&lock);
    if (started_workers < allowed) {
        start_workers(allowed);
    }
    if (team->vacancies == 0) {
        team->next_hiring = hiring;
        hiring = team;
    }
    team->vacancies += missing;
    team->strength += missing;
    pthread_mutex_unlock(&lock);
    wake(missing);
}

void gs_team_disband(gs_team *team) {
    if (team->strength == 0) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (team->vacancies > 0) {
        gs_team **link = &hiring;
        while (*link != team) {
            link = &(*link)->next_hiring;
        }
        *link = team->next_hiring;
        team->strength -= team->vacancies;
        team->vacancies = 0;
    }
    pthread_mutex_unlock(&lock);
    while (team->strength > 0) {
        sched_yield();
    }
}
