// Arithmetic on sizes, the clock, and what threads need to share work without a lock.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#define GS_KIB ((size_t)1 << 10)
#define GS_MIB ((size_t)1 << 20)
#define GS_CACHE_LINE_BYTES 64

static inline size_t gs_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t gs_max(size_t a, size_t b) {
    return a > b ? a : b;
}

// Returns `most` if `least` exceeds it.
static inline size_t gs_clamp(size_t a, size_t least, size_t most) {
    return gs_min(gs_max(a, least), most);
}

static inline size_t gs_ceil_div(size_t a, size_t b) {
    return (a + b - 1) / b;
}

static inline size_t gs_round_up(size_t a, size_t multiple) {
    return gs_ceil_div(a, multiple) * multiple;
}

static inline double gs_now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Lends the core to its sibling hyperthread for a moment.
static inline void gs_cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// A lock-free queue of numbered pieces of work. One thread releases the pieces in order, and any
// thread may claim the next one.
typedef struct {
    alignas(GS_CACHE_LINE_BYTES) atomic_size_t released;
    alignas(GS_CACHE_LINE_BYTES) atomic_size_t claimed;
} gs_backlog;

static inline size_t gs_backlog_length(const gs_backlog *backlog) {
    const size_t claimed = backlog->claimed;
    return gs_max(backlog->released, claimed) - claimed; // An idle worker may look during a reset.
}

// Claims the next piece and stores its number in `*piece`, or returns false if none is waiting.
static inline bool gs_backlog_claim(gs_backlog *backlog, size_t *piece) {
    *piece = backlog->claimed;
    while (*piece < backlog->released) {
        if (atomic_compare_exchange_weak(&backlog->claimed, piece, *piece + 1)) {
            return true;
        }
    }
    return false;
}
