// Device memory. A call takes all it needs at once, so it fails before any work or not at all: one
// workspace, and a block for each result that stays on the device. Calls on a device take turns, so
// the pool only ever keeps the latest workspace. It also keeps some freed blocks, for later results
// of the same size, and the fixtures of recent calls.
#pragma once

#include <stddef.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/status.h"

// Always left free: for a display, and for the kernels that CUDA loads on their first launch.
#define GS_RESERVED_BYTES (256 * GS_MIB)

typedef struct {
    size_t in_use_bytes; // By the running call, and by results.
    size_t cached_bytes;
    size_t peak_bytes;   // The most in use since the pool was last emptied.
    size_t result_bytes; // The part of what is in use that a later call cannot have.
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

// Something that allocates device memory for itself and is slow to make: a cuFFT plan. The pool
// counts it, keeps it for later calls with the same key, and destroys it when it is in the way.
typedef struct gs_fixture {
    size_t key[6];
    size_t bytes;
    gs_status (*create)(struct gs_fixture *fixture); // Sets the last two fields.
    void (*destroy)(const struct gs_fixture *fixture);
    int handle;
    size_t work_bytes; // What it needs at the end of the workspace.
} gs_fixture;

// The memory of one result. Its references are counted here and not by Python, since other
// libraries drop theirs on threads without the GIL, and after the interpreter has gone.
typedef struct gs_block {
    char *data; // NULL until a call has taken it from the pool.
    size_t bytes;
    int device;
    atomic_size_t references;
    struct gs_block *next;
    gs_fixture fixture; // Within the pool, a block may stand for one of these instead of `data`.
} gs_block;

// What a result takes from the card. Sizes are rounded so that similar results share blocks.
size_t gs_block_footprint(size_t bytes);

// A block with one reference and no memory yet, or NULL if the host has none.
gs_block *gs_block_create(int device, size_t bytes);

// Drops a reference: on any thread, at any time, and without waiting. True means that the device's
// cache is now over its bounds, and that the caller must call gs_pool_shed, which may wait.
bool gs_block_drop(gs_block *block);
void gs_pool_shed(int device);

typedef struct {
    size_t workspace_bytes; // May be 0.
    gs_block *const *results;
    size_t result_count;
    size_t limit_bytes;  // On all that the pool holds, earlier results included.
    gs_fixture *fixture; // NULL, or one to find or create.
} gs_pool_request;

// What a request takes, once its fixture is known.
size_t gs_pool_request_bytes(const gs_pool_request *request);

// Both need `device` current and its turn held. No stream has work left on what is taken.
gs_status gs_pool_take(int device, const gs_pool_request *request, char **workspace);
void gs_pool_give_back(int device);

// Frees cached memory: all of it on every device, or on `device` until it is within `limit_bytes`.
// A workspace that is in use goes when its call ends.
void gs_pool_empty_all(void);
void gs_pool_trim(int device, size_t limit_bytes);

gs_pool_usage gs_pool_usage_of(int device);

// What is free on the card, plus what the pool has apart from results. Creates a context.
gs_status gs_pool_room(int device, size_t *bytes);
