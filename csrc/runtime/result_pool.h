// Host memory for results. Faulting in fresh pages takes longer than the download that fills them,
// so a freed result is kept for the next call. The buffers are ordinary private memory, never
// pinned: they outlive CUDA, and a forked child gets its own copy.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Limits the bytes that idle buffers keep in memory. The limit starts at 0. To meet it, the oldest
// buffer is freed, or loses only its last pages.
void gs_results_set_cache_limit(size_t bytes);

// Returns a buffer of at least `bytes`, or NULL when out of memory. Sets `*is_zeroed` to whether
// the buffer is fresh, and so full of zeros. `is_zeroed` may be NULL.
void *gs_result_allocate(size_t bytes, bool *is_zeroed);
void gs_result_free(void *data);
size_t gs_result_capacity_bytes(void *data);

size_t gs_results_cached_bytes(void);
void gs_results_empty_cache(void);
