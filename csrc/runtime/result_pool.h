// Host memory for results. Faulting in fresh pages takes longer than the download that fills them,
// so a freed result is kept for the next call. The buffers are ordinary private memory, never
// pinned: they outlive CUDA, and a forked child gets its own copy.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Bounds the pages of the idle buffers, and starts at 0. The oldest may lose just its last pages.
void gs_results_set_cache_limit(size_t bytes);

// NULL when out of memory. `is_zeroed` may be NULL.
void *gs_result_allocate(size_t bytes, bool *is_zeroed);
void gs_result_free(void *data);
size_t gs_result_capacity_bytes(void *data);

size_t gs_results_cached_bytes(void);
void gs_results_empty_cache(void);
