// Device memory. A call takes all it needs as one workspace, so it fails before any work or not at
// all. Calls on a device take turns, so the pool only ever keeps the latest workspace.
#pragma once

#include <stddef.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/status.h"

typedef struct {
    size_t in_use_bytes;
    size_t cached_bytes;
    size_t peak_bytes; // The most in use since the pool was last emptied.
} gs_pool_usage;

// Reserves `bytes` at the end of a workspace that is being laid out, and returns their offset.
static inline size_t gs_workspace_add(size_t *workspace_bytes, size_t bytes) {
    const size_t offset = *workspace_bytes;
    *workspace_bytes += gs_round_up(bytes, 256); // As cudaMalloc aligns.
    return offset;
}

// What a workspace takes from the card, which hands out large blocks in pages of 2 MiB.
static inline size_t gs_workspace_footprint(size_t bytes) {
    return bytes > GS_MIB ? gs_round_up(bytes, 2 * GS_MIB) : bytes;
}

// Both need `device` current and its turn held. The pool never holds more than `limit_bytes`.
gs_status gs_pool_take(int device, size_t bytes, size_t limit_bytes, char **workspace);
void gs_pool_give_back(int device);

// Frees cached memory, on every device, or on `device` if it holds more than `limit_bytes`.
// A workspace that is in use goes when its call ends.
void gs_pool_empty_all(void);
void gs_pool_trim(int device, size_t limit_bytes);

gs_pool_usage gs_pool_usage_of(int device);

// The largest workspace the card could hold: what is free plus what the pool has. Creates a
// context.
gs_status gs_pool_room(int device, size_t *bytes);
