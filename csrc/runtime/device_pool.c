#include "csrc/runtime/device_pool.h"

#include <pthread.h>

#include "csrc/runtime/driver.h"

// A workspace over this fraction of the card is not kept: other libraries need the memory more.
#define CACHED_SHARE_DIVISOR 4

typedef struct {
    void *block;
    size_t block_bytes;
    size_t in_use_bytes;
    size_t peak_bytes;
    size_t card_bytes;
    bool is_unwanted; // The block was to be freed while it was in use.
} device_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device_pool pools[GS_MAX_DEVICES];

static void free_block(device_pool *pool) {
    if (pool->block) {
        (void)gs_cuda(cudaFree(pool->block), "free memory"); // Nothing more can be done about it.
    }
    pool->block = NULL;
    pool->block_bytes = 0;
    pool->is_unwanted = false;
}

static gs_status replace_block(device_pool *pool, size_t bytes) {
    free_block(pool);
    size_t free_bytes = 0;
    GS_TRY(gs_cuda(cudaMemGetInfo(&free_bytes, &pool->card_bytes), "measure free memory"));
    void *block = NULL;
    GS_TRY(gs_cuda(cudaMalloc(&block, bytes), "allocate device memory"));
    pool->block = block;
    pool->block_bytes = bytes;
    return GS_OK;
}

gs_status gs_pool_take(int device, size_t bytes, size_t limit_bytes, char **workspace) {
    if (bytes > limit_bytes) {
        return gs_fail(GS_NO_DEVICE_MEMORY, "%zu bytes exceed the limit of %zu", bytes,
                       limit_bytes);
    }
    device_pool *pool = &pools[device];
    gs_status status = GS_OK;
    pthread_mutex_lock(&lock);
    if (pool->block_bytes < bytes || pool->block_bytes > limit_bytes) {
        status = replace_block(pool, bytes);
    }
    if (status == GS_OK) {
        pool->in_use_bytes = bytes;
        pool->peak_bytes = gs_max(pool->peak_bytes, bytes);
        *workspace = pool->block;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void gs_pool_give_back(int device) {
    device_pool *pool = &pools[device];
    pthread_mutex_lock(&lock);
    pool->in_use_bytes = 0;
    if (pool->is_unwanted || pool->block_bytes > pool->card_bytes / CACHED_SHARE_DIVISOR) {
        free_block(pool);
    }
    pthread_mutex_unlock(&lock);
}

// After a fork the lock may be held by a thread that is gone, and the memory is the parent's.
static bool lock_unless_forked(void) {
    return !gs_driver_lost_to_fork() && pthread_mutex_lock(&lock) == 0;
}

static void trim(int device, size_t limit_bytes) {
    device_pool *pool = &pools[device];
    if (pool->block_bytes <= limit_bytes) {
        return;
    }
    pool->is_unwanted = true;
    gs_saved_context saved = NULL;
    if (pool->in_use_bytes == 0 && gs_device_enter(device, &saved) == GS_OK) {
        free_block(pool);
        gs_device_leave(saved);
    }
}

void gs_pool_trim(int device, size_t limit_bytes) {
    if (lock_unless_forked()) {
        trim(device, limit_bytes);
        pthread_mutex_unlock(&lock);
    }
}

void gs_pool_empty_all(void) {
    if (lock_unless_forked()) {
        for (int device = 0; device < GS_MAX_DEVICES; device++) {
            trim(device, 0);
            pools[device].peak_bytes = pools[device].in_use_bytes;
        }
        pthread_mutex_unlock(&lock);
    }
}

gs_pool_usage gs_pool_usage_of(int device) {
    gs_pool_usage usage = {0};
    if (lock_unless_forked()) {
        const device_pool *pool = &pools[device];
        usage.in_use_bytes = pool->in_use_bytes;
        usage.cached_bytes = pool->block_bytes - pool->in_use_bytes;
        usage.peak_bytes = pool->peak_bytes;
        pthread_mutex_unlock(&lock);
    }
    return usage;
}

gs_status gs_pool_room(int device, size_t *bytes) {
    gs_saved_context saved = NULL;
    GS_TRY(gs_device_enter(device, &saved));
    size_t free_bytes = 0;
    size_t card_bytes = 0;
    pthread_mutex_lock(&lock); // So that the block is counted exactly once.
    const cudaError_t error = cudaMemGetInfo(&free_bytes, &card_bytes);
    *bytes = free_bytes + pools[device].block_bytes;
    pthread_mutex_unlock(&lock);
    gs_device_leave(saved);
    return gs_cuda(error, "measure free memory");
}
