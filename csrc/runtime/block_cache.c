#include "csrc/runtime/block_cache.h"

#include <string.h>

void gs_cache_init(gs_block_cache *cache) {
    for (int state = 0; state < GS_BLOCK_STATE_COUNT; state++) {
        TAILQ_INIT(&cache->lists[state]);
    }
}

void gs_cache_add(gs_block_cache *cache, gs_block *block, gs_block_state state) {
    cache->bytes += block->bytes;
    cache->counts[state]++;
    TAILQ_INSERT_TAIL(&cache->lists[state], block, link);
}

bool gs_cache_advance(gs_block_cache *cache, gs_block_state from, gs_block_state to) {
    const bool has_any = cache->counts[from] > 0;
    cache->counts[to] += cache->counts[from];
    cache->counts[from] = 0;
    TAILQ_CONCAT(&cache->lists[to], &cache->lists[from], link);
    return has_any;
}

static gs_block *take(gs_block_cache *cache, gs_block *block, gs_block_state state) {
    if (block) {
        cache->bytes -= block->bytes;
        cache->counts[state]--;
        TAILQ_REMOVE(&cache->lists[state], block, link);
        block->is_shared = state == GS_FENCED || state == GS_DROPPED;
    }
    return block;
}

// The latest block is the likeliest to be in the GPU's cache still.
gs_block *gs_cache_take_memory(gs_block_cache *cache, size_t bytes) {
    gs_block *block = TAILQ_LAST(&cache->lists[GS_READY], gs_block_list);
    while (block && block->bytes != bytes) {
        block = TAILQ_PREV(block, gs_block_list, link);
    }
    return take(cache, block, GS_READY);
}

gs_block *gs_cache_take_plan(gs_block_cache *cache, const gs_cached_plan *wanted) {
    gs_block *block = TAILQ_FIRST(&cache->lists[GS_PLAN]);
    while (block && (block->plan.create != wanted->create ||
                     memcmp(block->plan.key, wanted->key, sizeof wanted->key) != 0)) {
        block = TAILQ_NEXT(block, link);
    }
    return take(cache, block, GS_PLAN);
}

gs_block *gs_cache_take_oldest_in(gs_block_cache *cache, gs_block_state state) {
    return take(cache, TAILQ_FIRST(&cache->lists[state]), state);
}

gs_block *gs_cache_take_oldest(gs_block_cache *cache) {
    gs_block *block = NULL;
    for (gs_block_state state = GS_READY; !block && state < GS_BLOCK_STATE_COUNT; state++) {
        block = gs_cache_take_oldest_in(cache, state);
    }
    return block;
}
