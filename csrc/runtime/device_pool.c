// Neither CUDA nor a lender is ever called under the lock. Either may be waiting for a thread that
// wants to drop a result.
#include "csrc/runtime/device_pool.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "csrc/runtime/block_cache.h"
#include "csrc/runtime/card.h"
#include "csrc/runtime/disposal.h"
#include "csrc/runtime/driver.h"

// Neither the workspace nor the freed blocks are kept beyond this share of the card.
#define CACHED_SHARE_DIVISOR 4
// The same bound after a call that had a lender, since that library could use the memory.
#define MAX_CACHED_BESIDE_LENDER_BYTES (512 * GS_MIB)
// Bounds the search for a block of the right size, and likewise for a plan.
#define MAX_CACHED_BLOCKS 32
// A loan and its return cost about 20 microseconds, which only a call on this much memory can hide.
#define MIN_LOAN_BYTES (256 * GS_MIB)
// A fence is a tenth of a small call's time, so this many small results share one.
#define BLOCKS_PER_FENCE 16
#define MAX_SMALL_BLOCK_BYTES (2 * GS_MIB)

typedef struct {
    gs_block_cache cache;
    gs_block *idle_workspace;
    size_t result_bytes;
    size_t peak_bytes;
    size_t lent_bytes;
    size_t card_bytes;
    size_t limit_bytes;     // The latest that the pool was told.
    size_t max_cache_bytes; // Depends on whether the latest call had a lender.
    bool is_running;
    // A trim came while a call was running. The call's end cuts the pool down to `trimmed_bytes`.
    bool is_trimmed;
    size_t trimmed_bytes;

    // These belong to the running call, though other threads read them under the lock.
    gs_pool_terms terms;
    size_t borrowed_bytes;
    gs_block *workspace;
    size_t used_workspace_bytes;
    gs_block *plan;
    gs_fence fence; // For the cache's fenced blocks.
} device_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device_pool pools[GS_MAX_DEVICES];

__attribute__((constructor)) static void init_caches(void) {
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        gs_cache_init(&pools[device].cache);
    }
}

// After a fork the lock may be held by a thread that is gone, and the memory is the parent's.
static bool lock_unless_forked(void) {
    return !gs_driver_lost_to_fork() && pthread_mutex_lock(&lock) == 0;
}

static size_t bytes_of(const gs_block *block) {
    return block ? block->bytes : 0;
}

static size_t in_use_bytes(const device_pool *pool) {
    return pool->result_bytes + bytes_of(pool->plan) + pool->used_workspace_bytes;
}

static size_t evictable_bytes(const device_pool *pool) {
    return pool->cache.bytes + bytes_of(pool->idle_workspace);
}

static size_t held_bytes(const device_pool *pool) {
    return pool->result_bytes + bytes_of(pool->plan) + bytes_of(pool->workspace) +
           evictable_bytes(pool);
}

// Eviction. Each rule removes one block from the pool under the lock, or returns NULL.

typedef gs_block *eviction_rule(device_pool *pool, size_t max_held_bytes);

static gs_block *take_idle_workspace(device_pool *pool) {
    gs_block *workspace = pool->idle_workspace;
    pool->idle_workspace = NULL;
    return workspace;
}

static gs_block *over_limit(device_pool *pool, size_t max_held_bytes) {
    if (held_bytes(pool) <= max_held_bytes) {
        return NULL;
    }
    // What can be freed at once goes first.
    return pool->cache.counts[GS_READY] == 0 && pool->idle_workspace
               ? take_idle_workspace(pool)
               : gs_cache_take_oldest(&pool->cache);
}

static bool is_cache_overfull(const device_pool *pool) {
    return gs_cache_memory_count(&pool->cache) > MAX_CACHED_BLOCKS ||
           pool->cache.bytes > pool->max_cache_bytes;
}

static bool has_surplus(const device_pool *pool) {
    return is_cache_overfull(pool) || bytes_of(pool->idle_workspace) > pool->max_cache_bytes ||
           (held_bytes(pool) > pool->limit_bytes && evictable_bytes(pool) > 0);
}

static gs_block *surplus(device_pool *pool, size_t max_held_bytes) {
    if (bytes_of(pool->idle_workspace) > pool->max_cache_bytes) {
        return take_idle_workspace(pool);
    }
    return is_cache_overfull(pool) ? gs_cache_take_oldest(&pool->cache)
                                   : over_limit(pool, gs_min(max_held_bytes, pool->limit_bytes));
}

static gs_block *oldest_of_many_plans(device_pool *pool, size_t max_held_bytes) {
    (void)max_held_bytes;
    return pool->cache.counts[GS_PLAN] < MAX_CACHED_BLOCKS
               ? NULL
               : gs_cache_take_oldest_in(&pool->cache, GS_PLAN);
}

static void evict(device_pool *pool, eviction_rule *rule, size_t max_held_bytes) {
    for (;;) {
        pthread_mutex_lock(&lock);
        gs_block *block = rule(pool, max_held_bytes);
        pthread_mutex_unlock(&lock);
        if (!block) {
            return;
        }
        gs_dispose(block);
    }
}

// Cuts the pool down to `max_held_bytes`, with what is overdue. That piles up while a stream stays
// busy, so this waits if it must, and also once the pile has a large share of the card.
static void cut_down(int device, size_t max_held_bytes) {
    device_pool *pool = &pools[device];
    evict(pool, over_limit, max_held_bytes - gs_min(max_held_bytes, gs_overdue_bytes(device)));
    pthread_mutex_lock(&lock);
    const size_t max_bytes = gs_min(max_held_bytes - gs_min(max_held_bytes, held_bytes(pool)),
                                    pool->card_bytes / CACHED_SHARE_DIVISOR);
    pthread_mutex_unlock(&lock);
    (void)gs_await_overdue(device, max_bytes);
}

// Makes room under the limit for `bytes` more.
static gs_status make_room(int device, size_t bytes) {
    device_pool *pool = &pools[device];
    const size_t limit_bytes = pool->terms.limit_bytes;
    pthread_mutex_lock(&lock);
    const size_t needed_bytes = held_bytes(pool) - evictable_bytes(pool) + bytes;
    pthread_mutex_unlock(&lock);
    if (needed_bytes > limit_bytes) {
        return gs_fail(GS_NO_DEVICE_MEMORY, "%zu bytes exceed the limit of %zu", needed_bytes,
                       limit_bytes);
    }
    cut_down(device, limit_bytes - bytes);
    return GS_OK;
}

// Frees about `bytes` for a card that is full, or else waits for what is overdue. Returns false if
// there is nothing of either.
static bool relieve_card(int device, size_t bytes) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    const size_t freed_bytes = gs_min(bytes, evictable_bytes(pool));
    const size_t kept_bytes = held_bytes(pool) - freed_bytes;
    pthread_mutex_unlock(&lock);
    evict(pool, over_limit, kept_bytes);
    const size_t overdue_bytes = gs_overdue_bytes(device);
    return freed_bytes > 0 ||
           gs_await_overdue(device, overdue_bytes - gs_min(overdue_bytes, bytes));
}

// Allocation.

static gs_status measure_card(device_pool *pool, size_t *free_bytes) {
    size_t card_bytes = 0;
    GS_TRY(gs_card_measure(free_bytes, &card_bytes));
    pthread_mutex_lock(&lock);
    pool->card_bytes = card_bytes;
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

static gs_status allocate_own(device_pool *pool, gs_block *block) {
    size_t free_bytes = 0;
    GS_TRY(measure_card(pool, &free_bytes));
    if (block->bytes + GS_RESERVED_BYTES > free_bytes) {
        return gs_fail(GS_NO_DEVICE_MEMORY, "the card has no room for %zu bytes", block->bytes);
    }
    return gs_cuda(cudaMalloc((void **)&block->data, block->bytes), "allocate device memory");
}

static gs_status borrow(device_pool *pool, gs_block *block) {
    GS_TRY(pool->terms.lender->lend(pool->terms.lender_context, block));
    block->lender = pool->terms.lender;
    pool->borrowed_bytes += block->bytes;
    return GS_OK;
}

static bool is_worth_a_loan(const device_pool *pool, size_t bytes) {
    return pool->terms.lender && bytes >= MIN_LOAN_BYTES;
}

// Tries the source that suits the block's size, and then the other.
static gs_status allocate_from_either(device_pool *pool, gs_block *block) {
    if (!pool->terms.lender) {
        return allocate_own(pool, block);
    }
    const bool is_large = is_worth_a_loan(pool, block->bytes);
    const gs_status status = (is_large ? borrow : allocate_own)(pool, block);
    return status == GS_NO_DEVICE_MEMORY ? (is_large ? allocate_own : borrow)(pool, block) : status;
}

static gs_status allocate(int device, size_t bytes, gs_block **allocated) {
    device_pool *pool = &pools[device];
    GS_TRY(make_room(device, bytes));
    gs_block *block = malloc(sizeof *block);
    if (!block) {
        return gs_fail_to_allocate();
    }
    *block = (gs_block){.bytes = bytes, .device = device};
    gs_status status = GS_OK;
    do {
        status = allocate_from_either(pool, block);
    } while (status == GS_NO_DEVICE_MEMORY && relieve_card(device, bytes));
    if (status == GS_OK) {
        *allocated = block;
    } else {
        free(block);
    }
    return status;
}

// Reuse.

static bool advance(device_pool *pool, gs_block_state from, gs_block_state to) {
    pthread_mutex_lock(&lock);
    const bool has_moved = gs_cache_advance(&pool->cache, from, to);
    pthread_mutex_unlock(&lock);
    return has_moved;
}

// Readies every dropped block that no stream can still be using. It does not wait.
static gs_status ready_dropped_blocks(device_pool *pool) {
    pthread_mutex_lock(&lock);
    const bool has_fence = pool->cache.counts[GS_FENCED] > 0;
    pthread_mutex_unlock(&lock);
    if (has_fence && !gs_fence_is_passed(pool->fence)) {
        return GS_OK;
    }
    (void)advance(pool, GS_FENCED, GS_READY);
    if (!advance(pool, GS_DROPPED, GS_FENCED)) {
        return GS_OK;
    }
    const gs_status status = gs_fence_place(&pool->fence);
    if (status != GS_OK || gs_fence_is_passed(pool->fence)) {
        (void)advance(pool, GS_FENCED, status == GS_OK ? GS_READY : GS_DROPPED);
    }
    return status;
}

// Whether to try for a dropped block before allocating one of `bytes`.
static bool is_fence_due(device_pool *pool, size_t bytes) {
    pthread_mutex_lock(&lock);
    const size_t waiting_count = pool->cache.counts[GS_DROPPED] + pool->cache.counts[GS_FENCED];
    const bool is_tight = held_bytes(pool) + bytes > pool->limit_bytes;
    pthread_mutex_unlock(&lock);
    return waiting_count >= (bytes > MAX_SMALL_BLOCK_BYTES || is_tight ? 1 : BLOCKS_PER_FENCE);
}

static gs_block *take_ready(device_pool *pool, size_t bytes) {
    pthread_mutex_lock(&lock);
    gs_block *block = gs_cache_take_memory(&pool->cache, bytes);
    pthread_mutex_unlock(&lock);
    return block;
}

// Calls.

void gs_pool_begin(int device, const gs_pool_terms *terms) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    pool->terms = *terms;
    pool->borrowed_bytes = 0;
    pool->limit_bytes = terms->limit_bytes;
    pool->is_running = true;
    pthread_mutex_unlock(&lock);
}

gs_status gs_pool_take_result(int device, size_t bytes, gs_block **result) {
    device_pool *pool = &pools[device];
    bytes = gs_block_footprint(bytes);
    gs_block *block = take_ready(pool, bytes);
    if (!block && is_fence_due(pool, bytes)) {
        GS_TRY(ready_dropped_blocks(pool));
        block = take_ready(pool, bytes);
    }
    if (!block) {
        GS_TRY(allocate(device, bytes, &block));
    }
    block->references = 1;
    pthread_mutex_lock(&lock);
    pool->result_bytes += bytes;
    pthread_mutex_unlock(&lock);
    *result = block;
    return GS_OK;
}

static gs_status create_plan(int device, gs_cached_plan *plan, gs_block **created) {
    evict(&pools[device], oldest_of_many_plans, SIZE_MAX);
    GS_TRY(make_room(device, plan->bytes));
    gs_status status = GS_OK;
    do {
        status = plan->create(plan);
    } while (status == GS_NO_DEVICE_MEMORY && relieve_card(device, plan->bytes));
    GS_TRY(status);
    *created = malloc(sizeof **created);
    if (!*created) {
        plan->destroy(plan);
        return gs_fail_to_allocate();
    }
    **created = (gs_block){.bytes = plan->bytes, .device = device, .plan = *plan};
    return GS_OK;
}

gs_status gs_pool_take_plan(int device, gs_cached_plan *plan) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    if (pool->plan) { // The call has changed to a smaller plan.
        gs_cache_add(&pool->cache, pool->plan, GS_PLAN);
        pool->plan = NULL;
    }
    gs_block *block = gs_cache_take_plan(&pool->cache, plan);
    pthread_mutex_unlock(&lock);
    if (block) {
        *plan = block->plan;
    } else {
        GS_TRY(create_plan(device, plan, &block));
    }
    pthread_mutex_lock(&lock);
    pool->plan = block;
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

static gs_status find_workspace(int device, size_t bytes, size_t later_bytes, gs_block **found) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    gs_block *kept = take_idle_workspace(pool);
    const size_t fixed_bytes = in_use_bytes(pool) + later_bytes;
    pthread_mutex_unlock(&lock);
    if (bytes_of(kept) >= bytes && fixed_bytes + bytes_of(kept) <= pool->terms.limit_bytes) {
        *found = kept;
        return GS_OK;
    }
    if (kept && kept->bytes < bytes && is_worth_a_loan(pool, bytes)) {
        // The new workspace will go back to the lender, and this one still suits smaller calls.
        pthread_mutex_lock(&lock);
        pool->idle_workspace = kept;
        pthread_mutex_unlock(&lock);
    } else if (kept) {
        gs_dispose(kept);
    }
    return allocate(device, bytes, found);
}

gs_status gs_pool_take_workspace(int device, size_t bytes, size_t later_bytes, char **workspace) {
    device_pool *pool = &pools[device];
    gs_block *block = NULL;
    if (bytes > 0) {
        GS_TRY(find_workspace(device, bytes, later_bytes, &block));
    }
    pthread_mutex_lock(&lock);
    pool->workspace = block;
    pool->used_workspace_bytes = bytes;
    pthread_mutex_unlock(&lock);
    *workspace = block ? block->data : NULL;
    return GS_OK;
}

void gs_pool_return_borrowed_workspace(int device) {
    device_pool *pool = &pools[device];
    gs_block *workspace = pool->workspace;
    if (workspace && workspace->lender) {
        pthread_mutex_lock(&lock);
        pool->peak_bytes = gs_max(pool->peak_bytes, in_use_bytes(pool));
        pool->workspace = NULL;
        pool->used_workspace_bytes = 0;
        pthread_mutex_unlock(&lock);
        gs_dispose(workspace);
    }
}

void gs_pool_end(int device, bool was_refused) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    if (!was_refused) {
        pool->peak_bytes = gs_max(pool->peak_bytes, in_use_bytes(pool));
    }
    if (was_refused || pool->borrowed_bytes > 0) {
        pool->lent_bytes = was_refused ? 0 : pool->borrowed_bytes;
    }
    gs_block *workspace = pool->workspace;
    if (workspace && !workspace->lender && !was_refused) {
        if (pool->idle_workspace) {
            gs_cache_add(&pool->cache, pool->idle_workspace, GS_READY);
        }
        pool->idle_workspace = workspace;
        workspace = NULL;
    }
    if (pool->plan) {
        gs_cache_add(&pool->cache, pool->plan, GS_PLAN);
    }
    const bool is_trimmed = pool->is_trimmed;
    const size_t trimmed_bytes = pool->trimmed_bytes;
    pool->workspace = pool->plan = NULL;
    pool->used_workspace_bytes = 0;
    pool->is_running = pool->is_trimmed = false;
    pool->max_cache_bytes = gs_min(pool->card_bytes / CACHED_SHARE_DIVISOR,
                                   pool->terms.lender ? MAX_CACHED_BESIDE_LENDER_BYTES : SIZE_MAX);
    const bool must_shed = has_surplus(pool);
    pthread_mutex_unlock(&lock);

    if (workspace) {
        gs_dispose(workspace);
    }
    if (is_trimmed) {
        evict(pool, over_limit, trimmed_bytes);
    }
    if (must_shed) {
        evict(pool, surplus, SIZE_MAX);
    }
}

gs_status gs_pool_room(int device, size_t *bytes) {
    size_t free_bytes = 0;
    GS_TRY(measure_card(&pools[device], &free_bytes));
    const gs_pool_usage usage = gs_pool_usage_of(device);
    const size_t own_bytes =
        usage.in_use_bytes + usage.cached_bytes - usage.result_bytes + usage.overdue_bytes;
    *bytes = own_bytes + free_bytes - gs_min(free_bytes, GS_RESERVED_BYTES);
    return GS_OK;
}

// Outside calls.

gs_cleanup gs_block_release(gs_block *block) {
    gs_cleanup cleanup = {.device = block->device};
    if (atomic_fetch_sub(&block->references, 1) > 1) {
        return cleanup;
    }
    if (!lock_unless_forked()) {
        free(block);
        return cleanup;
    }
    device_pool *pool = &pools[block->device];
    pool->result_bytes -= block->bytes;
    if (block->lender) {
        cleanup.borrowed = block;
    } else {
        gs_cache_add(&pool->cache, block, block->is_shared ? GS_DROPPED : GS_READY);
    }
    cleanup.is_due = cleanup.borrowed || has_surplus(pool);
    pthread_mutex_unlock(&lock);
    return cleanup;
}

void gs_pool_clean_up(gs_cleanup cleanup) {
    if (cleanup.borrowed) {
        gs_dispose(cleanup.borrowed);
    } else if (cleanup.is_due) {
        evict(&pools[cleanup.device], surplus, SIZE_MAX);
    }
}

void gs_block_drop(gs_block *block) {
    gs_pool_clean_up(gs_block_release(block));
}

// Called with the lock held, which it releases.
static void unlock_and_trim(int device, size_t max_held_bytes) {
    device_pool *pool = &pools[device];
    if (held_bytes(pool) > max_held_bytes && pool->is_running) {
        pool->trimmed_bytes =
            pool->is_trimmed ? gs_min(pool->trimmed_bytes, max_held_bytes) : max_held_bytes;
        pool->is_trimmed = true;
    }
    pthread_mutex_unlock(&lock);
    cut_down(device, max_held_bytes);
}

void gs_pool_trim(int device, size_t limit_bytes) {
    if (lock_unless_forked()) {
        pools[device].limit_bytes = limit_bytes;
        unlock_and_trim(device, limit_bytes);
    }
}

void gs_pool_empty_all(void) {
    for (int device = 0; device < GS_MAX_DEVICES && lock_unless_forked(); device++) {
        pools[device].peak_bytes = in_use_bytes(&pools[device]);
        unlock_and_trim(device, 0);
    }
}

gs_pool_usage gs_pool_usage_of(int device) {
    gs_pool_usage usage = {0};
    if (lock_unless_forked()) {
        const device_pool *pool = &pools[device];
        usage.in_use_bytes = in_use_bytes(pool);
        usage.cached_bytes = held_bytes(pool) - usage.in_use_bytes;
        usage.peak_bytes = gs_max(pool->peak_bytes, usage.in_use_bytes);
        usage.result_bytes = pool->result_bytes;
        usage.lent_bytes = pool->lent_bytes;
        usage.overdue_bytes = gs_overdue_bytes(device);
        pthread_mutex_unlock(&lock);
    }
    return usage;
}
