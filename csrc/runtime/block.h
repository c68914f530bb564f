// A block is one allocation on a device: a result, a workspace, or the tables of a cached plan.
#pragma once

#include <sys/queue.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/fence.h"

// A library's plan, such as cuFFT's, which is slow to make and allocates device memory for itself.
// The pool counts that memory, and keeps the plan for later calls with the same key.
typedef struct gs_cached_plan {
    size_t key[6];
    size_t bytes;
    size_t work_bytes;                                // Needed at the end of the workspace.
    gs_status (*create)(struct gs_cached_plan *plan); // Sets `handle` and `work_bytes`.
    void (*destroy)(const struct gs_cached_plan *plan);
    int handle;
} gs_cached_plan;

// References are counted here and not by Python, because other libraries drop theirs on threads
// that lack the GIL, and even after the interpreter has gone.
typedef struct gs_block {
    char *data; // NULL for a cached plan.
    size_t bytes;
    int device;
    atomic_size_t references;
    // Set once another library has the address, and so may queue work on it on any stream.
    atomic_bool is_shared;
    const struct gs_lender *lender; // NULL unless the memory is borrowed.
    void *loan;                     // The lender's handle for the memory.
    gs_fence fence;                 // NULL until the block is disposed of.
    gs_cached_plan plan;
    TAILQ_ENTRY(gs_block) link;
} gs_block;

TAILQ_HEAD(gs_block_list, gs_block);

// The least that cudaMalloc hands out.
#define GS_MIN_BLOCK_BYTES ((size_t)512)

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

// What a result takes from the card. Sizes are rounded so that similar results share blocks.
static inline size_t gs_block_footprint(size_t bytes) {
    if (bytes > GS_MIB) {
        return gs_workspace_footprint(bytes);
    }
    size_t step = GS_MIN_BLOCK_BYTES;
    while (8 * step < bytes) { // Four sizes to each doubling.
        step *= 2;
    }
    return gs_round_up(gs_max(bytes, 1), step);
}
