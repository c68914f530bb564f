// CUDA is never called under the lock. Freeing waits for the whole device, which may in turn be
// waiting for a thread that wants to drop a result.
#include "csrc/runtime/device_pool.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/driver.h"

// Neither the workspace nor the idle blocks are kept beyond this fraction of the card: other
// libraries need the memory more.
#define CACHED_SHARE_DIVISOR 4
// Bounds the search for a block of the right size.
#define MAX_IDLE_BLOCKS 32
// The least that cudaMalloc hands out.
#define MIN_BLOCK_BYTES ((size_t)512)

typedef struct {
    gs_block *workspace;
    size_t workspace_in_use_bytes;
    gs_block *fixture; // The running call's.
    bool is_running;
    bool is_unwanted; // The workspace was to be freed while a call was running.
    gs_block *idle;   // Freed results and unused fixtures, the latest first.
    size_t idle_bytes;
    size_t idle_count;
    size_t result_bytes;
    size_t peak_bytes;
    size_t card_bytes;
    size_t limit_bytes; // The latest that the pool was told.
} device_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device_pool pools[GS_MAX_DEVICES];

// After a fork the lock may be held by a thread that is gone, and the memory is the parent's.
static bool lock_unless_forked(void) {
    return !gs_driver_lost_to_fork() && pthread_mutex_lock(&lock) == 0;
}

static size_t workspace_bytes(const device_pool *pool) {
    return pool->workspace ? pool->workspace->bytes : 0;
}

// What cannot be evicted, apart from the running call's workspace.
static size_t fixed_bytes(const device_pool *pool) {
    return pool->result_bytes + (pool->fixture ? pool->fixture->bytes : 0);
}

static size_t in_use_bytes(const device_pool *pool) {
    return fixed_bytes(pool) + pool->workspace_in_use_bytes;
}

static size_t held_bytes(const device_pool *pool) {
    return fixed_bytes(pool) + pool->idle_bytes + workspace_bytes(pool);
}

static void push(gs_block **list, gs_block *block) {
    block->next = *list;
    *list = block;
}

static void add_idle(device_pool *pool, gs_block *block) {
    pool->idle_bytes += block->bytes;
    pool->idle_count++;
    push(&pool->idle, block);
}

static gs_block *unlink_idle(device_pool *pool, gs_block **link) {
    gs_block *block = *link;
    *link = block->next;
    pool->idle_bytes -= block->bytes;
    pool->idle_count--;
    return block;
}

static bool has_too_much_idle(const device_pool *pool, size_t max_held_bytes) {
    return pool->idle && (held_bytes(pool) > max_held_bytes || pool->idle_count > MAX_IDLE_BLOCKS ||
                          pool->idle_bytes > pool->card_bytes / CACHED_SHARE_DIVISOR);
}

// Evicted blocks join `doomed`, to be freed once the lock is released. The oldest go first.
static void evict_idle(device_pool *pool, size_t max_held_bytes, gs_block **doomed) {
    while (has_too_much_idle(pool, max_held_bytes)) {
        gs_block **oldest = &pool->idle;
        while ((*oldest)->next) {
            oldest = &(*oldest)->next;
        }
        push(doomed, unlink_idle(pool, oldest));
    }
}

static void evict_workspace(device_pool *pool, gs_block **doomed) {
    if (pool->workspace) {
        push(doomed, pool->workspace);
    }
    pool->workspace = NULL;
    pool->is_unwanted = false;
}

// Their device must be current, or else `can_free` false, which abandons the memory.
static void destroy_blocks(gs_block *list, bool can_free) {
    while (list) {
        gs_block *block = list;
        list = block->next;
        if (can_free && block->fixture.destroy) {
            block->fixture.destroy(&block->fixture);
        } else if (can_free) {
            (void)gs_cuda(cudaFree(block->data), "free memory"); // Nothing more can be done.
        }
        free(block);
    }
}

static void destroy_blocks_on(int device, gs_block *list) {
    gs_saved_context saved = NULL;
    const bool has_entered = list && gs_device_enter(device, &saved) == GS_OK;
    destroy_blocks(list, has_entered);
    if (has_entered) {
        gs_device_leave(saved);
    }
}

size_t gs_block_footprint(size_t bytes) {
    if (bytes > GS_MIB) {
        return gs_workspace_footprint(bytes);
    }
    size_t step = MIN_BLOCK_BYTES;
    while (8 * step < bytes) { // Four sizes to each doubling.
        step *= 2;
    }
    return gs_round_up(gs_max(bytes, 1), step);
}

static gs_block *create_block(int device, size_t bytes) {
    gs_block *block = malloc(sizeof *block);
    if (block) {
        *block = (gs_block){.bytes = bytes, .device = device, .references = 1};
    }
    return block;
}

gs_block *gs_block_create(int device, size_t bytes) {
    return create_block(device, gs_block_footprint(bytes));
}

bool gs_block_drop(gs_block *block) {
    if (atomic_fetch_sub(&block->references, 1) > 1) {
        return false;
    }
    if (!block->data || !lock_unless_forked()) {
        free(block);
        return false;
    }
    device_pool *pool = &pools[block->device];
    pool->result_bytes -= block->bytes;
    add_idle(pool, block);
    const bool must_shed = has_too_much_idle(pool, pool->limit_bytes);
    pthread_mutex_unlock(&lock);
    return must_shed;
}

void gs_pool_shed(int device) {
    gs_block *doomed = NULL;
    if (lock_unless_forked()) {
        evict_idle(&pools[device], pools[device].limit_bytes, &doomed);
        pthread_mutex_unlock(&lock);
    }
    destroy_blocks_on(device, doomed);
}

// Gives `result` the memory of an idle block of its size, if there is one.
static bool reuse_idle(device_pool *pool, gs_block *result) {
    for (gs_block **link = &pool->idle; *link; link = &(*link)->next) {
        if ((*link)->data && (*link)->bytes == result->bytes) {
            gs_block *idle = unlink_idle(pool, link);
            result->data = idle->data;
            pool->result_bytes += result->bytes;
            free(idle);
            return true;
        }
    }
    return false;
}

// Lowers `max_held_bytes` to what the card has room for. What the pool holds, it may hold again.
static gs_status fit_to_card(device_pool *pool, size_t *max_held_bytes) {
    size_t free_bytes = 0;
    size_t card_bytes = 0;
    GS_TRY(gs_cuda(cudaMemGetInfo(&free_bytes, &card_bytes), "measure free memory"));
    const size_t spare_bytes = free_bytes - gs_min(free_bytes, GS_RESERVED_BYTES);
    pthread_mutex_lock(&lock);
    pool->card_bytes = card_bytes;
    *max_held_bytes = gs_min(*max_held_bytes, held_bytes(pool) + spare_bytes);
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

// Evicts what stands in the way of a workspace and of `fresh_bytes` of new results.
static gs_status make_room(device_pool *pool, size_t wanted_bytes, size_t fresh_bytes,
                           size_t max_held_bytes) {
    gs_block *doomed = NULL;
    pthread_mutex_lock(&lock);
    const size_t kept_bytes = fixed_bytes(pool) + fresh_bytes;
    const bool fits = kept_bytes + wanted_bytes <= max_held_bytes;
    if (fits) {
        if (workspace_bytes(pool) < wanted_bytes ||
            kept_bytes + workspace_bytes(pool) > max_held_bytes) {
            evict_workspace(pool, &doomed);
            fresh_bytes += wanted_bytes;
        }
        evict_idle(pool, max_held_bytes - fresh_bytes, &doomed);
        pool->is_running = true;
    }
    pthread_mutex_unlock(&lock);
    destroy_blocks(doomed, true);
    return fits ? GS_OK
                : gs_fail(GS_NO_DEVICE_MEMORY, "%zu bytes exceed the %zu that may be held",
                          kept_bytes + wanted_bytes, max_held_bytes);
}

static gs_status allocate(gs_block *block) {
    void *data = NULL;
    GS_TRY(gs_cuda(cudaMalloc(&data, block->bytes), "allocate device memory"));
    block->data = data;
    return GS_OK;
}

static gs_status allocate_workspace(int device, size_t bytes) {
    gs_block *workspace = create_block(device, bytes);
    if (!workspace) {
        return gs_fail_to_allocate();
    }
    const gs_status status = allocate(workspace);
    if (status != GS_OK) {
        free(workspace);
        return status;
    }
    pthread_mutex_lock(&lock);
    pools[device].workspace = workspace;
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

// While a call is running, no other thread changes the workspace.
static gs_status allocate_missing(int device, const gs_pool_request *request) {
    device_pool *pool = &pools[device];
    if (!pool->workspace && request->workspace_bytes > 0) {
        GS_TRY(allocate_workspace(device, request->workspace_bytes));
    }
    for (size_t i = 0; i < request->result_count; i++) {
        if (!request->results[i]->data) {
            GS_TRY(allocate(request->results[i]));
            pthread_mutex_lock(&lock);
            pool->result_bytes += request->results[i]->bytes;
            pthread_mutex_unlock(&lock);
        }
    }
    return GS_OK;
}

static bool reuse_fixture(device_pool *pool, gs_fixture *wanted) {
    for (gs_block **link = &pool->idle; *link; link = &(*link)->next) {
        const gs_fixture *kept = &(*link)->fixture;
        if (kept->create == wanted->create && !memcmp(kept->key, wanted->key, sizeof kept->key)) {
            *wanted = *kept;
            pool->fixture = unlink_idle(pool, link);
            return true;
        }
    }
    return false;
}

static gs_status take_fixture(int device, gs_fixture *fixture, size_t max_held_bytes) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    const bool is_kept = reuse_fixture(pool, fixture);
    pthread_mutex_unlock(&lock);
    if (is_kept) {
        return GS_OK;
    }
    GS_TRY(fit_to_card(pool, &max_held_bytes));
    GS_TRY(make_room(pool, 0, fixture->bytes, max_held_bytes));
    GS_TRY(fixture->create(fixture));
    gs_block *block = create_block(device, fixture->bytes);
    if (!block) {
        fixture->destroy(fixture);
        return gs_fail_to_allocate();
    }
    block->fixture = *fixture;
    pthread_mutex_lock(&lock);
    pool->fixture = block;
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

static gs_status take_memory(int device, const gs_pool_request *request, char **workspace) {
    device_pool *pool = &pools[device];
    size_t fresh_bytes = 0;
    bool has_reused = false;
    pthread_mutex_lock(&lock);
    pool->limit_bytes = request->limit_bytes;
    for (size_t i = 0; i < request->result_count; i++) {
        if (reuse_idle(pool, request->results[i])) {
            has_reused = true;
        } else {
            fresh_bytes += request->results[i]->bytes;
        }
    }
    const bool must_grow = fresh_bytes > 0 || workspace_bytes(pool) < request->workspace_bytes;
    pthread_mutex_unlock(&lock);

    // A library may drop a result with work on it still queued, and nothing tells on which stream.
    if (has_reused) {
        GS_TRY(gs_cuda(cudaDeviceSynchronize(), "finish the work on a freed result"));
    }
    // A call that takes nothing, such as a download, may run however much is held.
    const bool takes_nothing = gs_pool_request_bytes(request) == 0;
    size_t max_held_bytes = takes_nothing ? SIZE_MAX : request->limit_bytes;
    if (must_grow) {
        GS_TRY(fit_to_card(pool, &max_held_bytes));
    }
    GS_TRY(make_room(pool, request->workspace_bytes, fresh_bytes, max_held_bytes));
    GS_TRY(allocate_missing(device, request));

    pthread_mutex_lock(&lock);
    pool->workspace_in_use_bytes = request->workspace_bytes;
    pool->peak_bytes = gs_max(pool->peak_bytes, in_use_bytes(pool));
    *workspace = pool->workspace ? pool->workspace->data : NULL;
    pthread_mutex_unlock(&lock);
    return GS_OK;
}

static size_t whole_workspace_bytes(const gs_pool_request *request) {
    const gs_fixture *fixture = request->fixture;
    return fixture ? gs_workspace_footprint(request->workspace_bytes + fixture->work_bytes)
                   : request->workspace_bytes;
}

size_t gs_pool_request_bytes(const gs_pool_request *request) {
    size_t bytes =
        whole_workspace_bytes(request) + (request->fixture ? request->fixture->bytes : 0);
    for (size_t i = 0; i < request->result_count; i++) {
        bytes += request->results[i]->bytes;
    }
    return bytes;
}

gs_status gs_pool_take(int device, const gs_pool_request *request, char **workspace) {
    gs_status status =
        request->fixture ? take_fixture(device, request->fixture, request->limit_bytes) : GS_OK;
    if (status == GS_OK) {
        gs_pool_request whole = *request;
        whole.workspace_bytes = whole_workspace_bytes(request);
        status = take_memory(device, &whole, workspace);
    }
    if (status != GS_OK) {
        gs_pool_give_back(device);
    }
    return status;
}

void gs_pool_give_back(int device) {
    device_pool *pool = &pools[device];
    gs_block *doomed = NULL;
    pthread_mutex_lock(&lock);
    pool->is_running = false;
    pool->workspace_in_use_bytes = 0;
    if (pool->fixture) {
        add_idle(pool, pool->fixture);
        pool->fixture = NULL;
        evict_idle(pool, pool->is_unwanted ? 0 : pool->limit_bytes, &doomed);
    }
    if (pool->is_unwanted || workspace_bytes(pool) > pool->card_bytes / CACHED_SHARE_DIVISOR) {
        evict_workspace(pool, &doomed);
    }
    pthread_mutex_unlock(&lock);
    destroy_blocks(doomed, true);
}

// Returns the blocks to destroy.
static gs_block *trim(device_pool *pool, size_t max_held_bytes) {
    gs_block *doomed = NULL;
    evict_idle(pool, max_held_bytes, &doomed);
    if (held_bytes(pool) > max_held_bytes) {
        pool->is_unwanted = true;
        if (!pool->is_running) {
            evict_workspace(pool, &doomed);
        }
    }
    return doomed;
}

void gs_pool_trim(int device, size_t limit_bytes) {
    if (lock_unless_forked()) {
        pools[device].limit_bytes = limit_bytes;
        gs_block *doomed = trim(&pools[device], limit_bytes);
        pthread_mutex_unlock(&lock);
        destroy_blocks_on(device, doomed);
    }
}

void gs_pool_empty_all(void) {
    for (int device = 0; device < GS_MAX_DEVICES && lock_unless_forked(); device++) {
        device_pool *pool = &pools[device];
        gs_block *doomed = trim(pool, 0);
        pool->peak_bytes = in_use_bytes(pool);
        pthread_mutex_unlock(&lock);
        destroy_blocks_on(device, doomed);
    }
}

gs_pool_usage gs_pool_usage_of(int device) {
    gs_pool_usage usage = {0};
    if (lock_unless_forked()) {
        const device_pool *pool = &pools[device];
        usage.in_use_bytes = in_use_bytes(pool);
        usage.cached_bytes = held_bytes(pool) - usage.in_use_bytes;
        usage.peak_bytes = pool->peak_bytes;
        usage.result_bytes = pool->result_bytes;
        pthread_mutex_unlock(&lock);
    }
    return usage;
}

gs_status gs_pool_room(int device, size_t *bytes) {
    gs_saved_context saved = NULL;
    GS_TRY(gs_device_enter(device, &saved));
    size_t free_bytes = 0;
    size_t card_bytes = 0;
    const cudaError_t error = cudaMemGetInfo(&free_bytes, &card_bytes);
    const gs_pool_usage usage = gs_pool_usage_of(device);
    *bytes = free_bytes + usage.in_use_bytes + usage.cached_bytes - usage.result_bytes;
    gs_device_leave(saved);
    return gs_cuda(error, "measure free memory");
}
