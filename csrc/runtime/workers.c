#include "csrc/runtime/workers.h"

#include <pthread.h>
#include <signal.h>

// Waking a thread costs the waker several microseconds, so each woken worker wakes a few more.
#define WAKE_FAN_OUT 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacancy_posted = PTHREAD_COND_INITIALIZER;
static gs_worker_group *open_groups; // The list of the groups that have vacancies.
static size_t started_workers;
static atomic_size_t allowed_workers;

void gs_workers_set_thread_count(size_t count) {
    allowed_workers = gs_max(count, 1) - 1;
}

size_t gs_workers_thread_count(void) {
    return allowed_workers + 1;
}

static void wake(size_t count) {
    for (size_t i = 0; i < gs_min(count, WAKE_FAN_OUT); i++) {
        pthread_cond_signal(&vacancy_posted);
    }
}

static gs_worker_group *await_vacancy(void) {
    pthread_mutex_lock(&lock);
    while (!open_groups) {
        pthread_cond_wait(&vacancy_posted, &lock);
    }
    gs_worker_group *group = open_groups;
    const size_t vacancies = --group->vacancies;
    if (vacancies == 0) {
        open_groups = group->next_open;
    }
    pthread_mutex_unlock(&lock);
    wake(vacancies);
    return group;
}

static void *serve(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "gpusort");
    for (;;) {
        gs_worker_group *group = await_vacancy();
        group->work(group->argument);
        group->size--;
    }
    return NULL;
}

// Signals belong to the application's threads, so ours block all but the two that their own memory
// accesses may cause.
bool gs_start_thread(void *(*run)(void *), void *argument) {
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread = {0};
    const bool is_started = pthread_create(&thread, NULL, run, argument) == 0;
    if (is_started) {
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return is_started;
}

// Starts workers until there are `count`.
static void start_workers(size_t count) {
    for (; started_workers < count; started_workers++) {
        if (!gs_start_thread(serve, NULL)) {
            allowed_workers = started_workers;
            return;
        }
    }
}

void gs_worker_group_grow(gs_worker_group *group, size_t wanted) {
    const size_t allowed = allowed_workers;
    const size_t size = group->size;
    if (size >= gs_min(wanted, allowed)) {
        return;
    }
    const size_t missing = gs_min(wanted, allowed) - size;
    pthread_mutex_lock(&lock);
    if (started_workers < allowed) {
        start_workers(allowed);
    }
    if (group->vacancies == 0) {
        group->next_open = open_groups;
        open_groups = group;
    }
    group->vacancies += missing;
    group->size += missing;
    pthread_mutex_unlock(&lock);
    wake(missing);
}

void gs_worker_group_close(gs_worker_group *group) {
    if (group->size == 0) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (group->vacancies > 0) {
        gs_worker_group **link = &open_groups;
        while (*link != group) {
            link = &(*link)->next_open;
        }
        *link = group->next_open;
        group->size -= group->vacancies;
        group->vacancies = 0;
    }
    pthread_mutex_unlock(&lock);
}
