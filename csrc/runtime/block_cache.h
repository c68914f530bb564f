// The blocks that a device's pool keeps for later calls. It is only lists: the pool does the
// locking, and every CUDA call.
//
// Another library may drop a result while work on it is still queued, and nothing tells on which
// stream. Such a block must wait until a fence has passed before it is reused:
//
//     dropped --(a fence is placed)--> fenced --(the fence is passed)--> ready
#pragma once

#include "csrc/runtime/block.h"

// In the order of eviction. Plans go last, since destroying one waits for the whole device.
typedef enum { GS_READY, GS_FENCED, GS_DROPPED, GS_PLAN, GS_BLOCK_STATE_COUNT } gs_block_state;

typedef struct {
    struct gs_block_list lists[GS_BLOCK_STATE_COUNT]; // The oldest first.
    size_t counts[GS_BLOCK_STATE_COUNT];
    size_t bytes;
} gs_block_cache;

void gs_cache_init(gs_block_cache *cache);
void gs_cache_add(gs_block_cache *cache, gs_block *block, gs_block_state state);

// Moves every block in state `from` to state `to`. Returns false if there is none.
bool gs_cache_advance(gs_block_cache *cache, gs_block_state from, gs_block_state to);

static inline size_t gs_cache_memory_count(const gs_block_cache *cache) {
    return cache->counts[GS_READY] + cache->counts[GS_FENCED] + cache->counts[GS_DROPPED];
}

// Each of these removes a block and returns it, or NULL if there is no such block.

gs_block *gs_cache_take_memory(gs_block_cache *cache, size_t bytes);
gs_block *gs_cache_take_plan(gs_block_cache *cache, const gs_cached_plan *wanted);
gs_block *gs_cache_take_oldest_in(gs_block_cache *cache, gs_block_state state);
gs_block *gs_cache_take_oldest(gs_block_cache *cache);
