#include "csrc/runtime/result_pool.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "csrc/runtime/pages.h"

// This is enough for the buffers of a wide table, and keeps a loop over many sizes from hoarding.
#define MAX_IDLE_BUFFERS 64

// A buffer serves a smaller result only if the waste is at most the result's size divided by this.
#define WASTE_DIVISOR 4

static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *idle[MAX_IDLE_BUFFERS]; // Oldest first.
static size_t idle_count;
static size_t idle_bytes;
static atomic_size_t limit_bytes;

// A buffer's header lies at the end of one extra page in front of the buffer.
typedef struct {
    size_t capacity;
    size_t kept_bytes; // How much of an idle buffer, from its start, still has pages.
    bool is_reused;    // It was idle, and kept all its pages.
} buffer_header;

static buffer_header *header_of(void *data) {
    return (buffer_header *)data - 1;
}

size_t gs_result_capacity_bytes(void *data) {
    return header_of(data)->capacity;
}

static void unmap(char *data) {
    gs_result_pin_retire(data);
    gs_pages_unmap(data, gs_page_bytes(), header_of(data)->capacity);
}

static char *remove_idle(size_t position) {
    char *data = idle[position];
    idle_count--;
    idle_bytes -= header_of(data)->kept_bytes;
    memmove((void *)&idle[position], (void *)&idle[position + 1],
            (idle_count - position) * sizeof *idle);
    return data;
}

// Returns whether the process has a limit that counts addresses even when they have no pages.
static bool are_addresses_limited(void) {
    struct rlimit all;
    struct rlimit data;
    return getrlimit(RLIMIT_AS, &all) != 0 || all.rlim_cur != RLIM_INFINITY ||
           getrlimit(RLIMIT_DATA, &data) != 0 || data.rlim_cur != RLIM_INFINITY;
}

// Frees at least `excess_bytes` of pages from the end of an idle buffer. Returns false, and frees
// nothing, unless more than half of the buffer would remain.
static bool trim(char *data, size_t excess_bytes) {
    buffer_header *header = header_of(data);
    const size_t most_bytes = header->kept_bytes - gs_min(excess_bytes, header->kept_bytes);
    const size_t kept_bytes = most_bytes / GS_HUGE_PAGE_BYTES * GS_HUGE_PAGE_BYTES;
    if (kept_bytes <= header->capacity / 2 || are_addresses_limited() ||
        madvise(data + kept_bytes, header->kept_bytes - kept_bytes, MADV_DONTNEED) != 0) {
        return false;
    }
    gs_result_pin_retire(data);
    idle_bytes -= header->kept_bytes - kept_bytes;
    header->kept_bytes = kept_bytes;
    return true;
}

static void evict_down_to(size_t count, size_t bytes) {
    while (idle_count > count || (idle_bytes > bytes && !trim(idle[0], idle_bytes - bytes))) {
        unmap(remove_idle(0));
    }
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&lock);
}

static void lock_before_fork(void) {
    pthread_mutex_lock(&lock);
}

// A forked child has no use for the idle buffers, and would only keep a second copy of them alive.
static void unlock_in_child(void) {
    evict_down_to(0, 0);
    unlock_pool();
}

static void install_fork_handlers(void) {
    pthread_atfork(lock_before_fork, unlock_pool, unlock_in_child);
}

static void lock_pool(void) {
    pthread_once(&fork_handlers_once, install_fork_handlers);
    pthread_mutex_lock(&lock);
}

static char *take_idle(size_t bytes) {
    char *data = NULL;
    lock_pool();
    for (size_t position = idle_count; position-- > 0 && !data;) {
        const size_t capacity = header_of(idle[position])->capacity;
        if (capacity >= bytes && capacity - bytes <= bytes / WASTE_DIVISOR) {
            data = remove_idle(position);
        }
    }
    unlock_pool();
    return data;
}

void *gs_result_allocate(size_t bytes, bool *is_zeroed) {
    const size_t capacity = gs_round_up(gs_max(bytes, 1), gs_page_bytes());
    char *data = take_idle(capacity);
    if (is_zeroed) {
        *is_zeroed = !data;
    }
    if (data) {
        header_of(data)->is_reused = header_of(data)->kept_bytes == header_of(data)->capacity;
        return data;
    }
    data = gs_pages_map(gs_page_bytes(), capacity);
    if (!data) {
        gs_results_empty_cache();
        data = gs_pages_map(gs_page_bytes(), capacity);
    }
    if (data) {
        header_of(data)->capacity = capacity;
    }
    return data;
}

void gs_result_free(void *data) {
    if (!data) {
        return;
    }
    const size_t capacity = header_of(data)->capacity;
    lock_pool();
    const bool is_kept = capacity <= limit_bytes;
    if (is_kept) {
        evict_down_to(MAX_IDLE_BUFFERS - 1, limit_bytes - capacity);
        idle[idle_count++] = data;
        idle_bytes += capacity;
        header_of(data)->kept_bytes = capacity;
    }
    unlock_pool();
    if (!is_kept) {
        unmap(data);
    }
}

gs_result_pin *gs_result_hold_pinned(void *data) {
    if (!header_of(data)->is_reused || are_addresses_limited()) {
        return NULL;
    }
    return gs_result_pin_hold(data, header_of(data)->capacity, limit_bytes);
}

void gs_results_set_cache_limit(size_t bytes) {
    lock_pool();
    limit_bytes = bytes;
    evict_down_to(MAX_IDLE_BUFFERS, bytes);
    unlock_pool();
    gs_result_pins_sweep(false);
}

size_t gs_results_cached_bytes(void) {
    lock_pool();
    const size_t bytes = idle_bytes;
    unlock_pool();
    return bytes;
}

void gs_results_empty_cache(void) {
    lock_pool();
    evict_down_to(0, 0);
    unlock_pool();
    gs_result_pins_retire_all();
    gs_result_pins_sweep(true);
}
