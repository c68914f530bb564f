// Host memory for results. Faulting in fresh pages takes longer than the download that fills them,
// so a freed result is kept for the next call. The buffers are ordinary private memory: they
// outlive CUDA, and a forked child gets its own copy.
#pragma once

#include "csrc/runtime/result_pins.h"

// Limits the bytes that idle buffers keep in memory. The limit starts at 0. To meet it, the oldest
// buffer is freed, or loses only its last pages.
void gs_results_set_cache_limit(size_t bytes);

// Returns a buffer of at least `bytes`, or NULL when out of memory. Sets `*is_zeroed` to whether
// the buffer is fresh, and so full of zeros. `is_zeroed` may be NULL.
void *gs_result_allocate(size_t bytes, bool *is_zeroed);
void gs_result_free(void *data);
size_t gs_result_capacity_bytes(void *data);

// As gs_result_pin_hold, but NULL for a buffer's first result. A pin pays only if it is used again,
// and a buffer that has come back once is likely to. Pinned buffers, idle or not, have a limit of
// the same size as the idle ones'.
gs_result_pin *gs_result_hold_pinned(void *data);

size_t gs_results_cached_bytes(void);

// Frees the idle buffers, and unpins all others. If any is pinned, this waits for its device.
void gs_results_empty_cache(void);
