#include "csrc/runtime/disposal.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "csrc/runtime/driver.h"
#include "csrc/runtime/lender.h"
#include "csrc/runtime/workers.h"

// Between two looks at a fence, so that waiting for one does not take a core.
#define NAP_NANOSECONDS 100000

typedef struct {
    struct gs_block_list blocks; // The oldest first, which is the order in which their fences pass.
    bool has_thread;
    atomic_size_t bytes;
} overdue_queue;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static overdue_queue queues[GS_MAX_DEVICES];

// Held while CUDA is freeing memory, so that an exiting process can wait for that.
static pthread_mutex_t cuda_lock = PTHREAD_MUTEX_INITIALIZER;
static cudaStream_t streams[GS_MAX_DEVICES]; // Nothing is ever queued on them but frees.
static atomic_bool is_stopped;

// A lender may run any Python code on a queue's thread, which must not then wait for that queue.
static _Thread_local bool is_emptying_queue;

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

static bool enter(int device, gs_saved_context *saved) {
    pthread_mutex_lock(&cuda_lock);
    const bool is_entered = !is_stopped && gs_device_enter(device, saved) == GS_OK;
    if (!is_entered) {
        pthread_mutex_unlock(&cuda_lock);
    }
    return is_entered;
}

static void leave(gs_saved_context saved) {
    (void)cudaGetLastError(); // Nothing can be done about a failure here.
    gs_device_leave(saved);
    pthread_mutex_unlock(&cuda_lock);
}

// cudaFreeAsync takes cudaMalloc's memory too, and the card has it back once the stream is awaited.
// A virtual GPU may have no stream-ordered frees.
static void free_memory(const gs_block *block) {
    cudaStream_t *stream = &streams[block->device];
    if ((*stream || cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking) == cudaSuccess) &&
        cudaFreeAsync(block->data, *stream) == cudaSuccess) {
        (void)cudaStreamSynchronize(*stream);
    } else {
        (void)cudaFree(block->data);
    }
}

// CUDA refuses both a fence and a wait while a graph is being recorded. The next look tries again.
static bool may_be_in_use(gs_block *block) {
    if (block->is_shared) {
        block->is_shared = gs_fence_place(&block->fence) != GS_OK &&
                           cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported;
    }
    return block->is_shared || (block->fence && gs_fence_is_pending(block->fence));
}

// Frees the block and returns true, unless queued work may still use it.
static bool try_to_free(gs_block *block) {
    gs_saved_context saved = NULL;
    if (enter(block->device, &saved)) {
        if (may_be_in_use(block)) {
            leave(saved);
            return false;
        }
        gs_fence_destroy(block->fence);
        if (!block->lender) {
            free_memory(block);
        }
        leave(saved);
    }
    if (block->lender) {
        block->lender->take_back(block->loan);
    }
    free(block);
    return true;
}

static void free_when_passed(gs_block *block) {
    while (!try_to_free(block)) {
        nap();
    }
}

// Returns NULL if the queue is empty, and then its thread must end.
static gs_block *take_oldest(overdue_queue *queue) {
    pthread_mutex_lock(&queue_lock);
    gs_block *block = TAILQ_FIRST(&queue->blocks);
    if (block) {
        TAILQ_REMOVE(&queue->blocks, block, link);
    }
    queue->has_thread = block;
    pthread_mutex_unlock(&queue_lock);
    return block;
}

static void *empty_queue(void *argument) {
    overdue_queue *queue = argument;
    is_emptying_queue = true;
    // In CUDA's default mode, this thread's calls would spoil a graph that another is recording.
    (void)cudaThreadExchangeStreamCaptureMode(
        &(enum cudaStreamCaptureMode){cudaStreamCaptureModeRelaxed});
    for (gs_block *block = NULL; (block = take_oldest(queue));) {
        const size_t bytes = block->bytes;
        free_when_passed(block);
        queue->bytes -= bytes;
    }
    return NULL;
}

// Returns false if no thread could be started.
static bool leave_to_thread(gs_block *block) {
    overdue_queue *queue = &queues[block->device];
    pthread_mutex_lock(&queue_lock);
    if (!queue->has_thread && gs_start_thread(empty_queue, queue)) {
        TAILQ_INIT(&queue->blocks);
        queue->has_thread = true;
    }
    const bool has_thread = queue->has_thread;
    if (has_thread) {
        queue->bytes += block->bytes;
        TAILQ_INSERT_TAIL(&queue->blocks, block, link);
    }
    pthread_mutex_unlock(&queue_lock);
    return has_thread;
}

static void destroy_plan(gs_block *block) {
    gs_saved_context saved = NULL;
    if (!is_stopped && gs_device_enter(block->device, &saved) == GS_OK) {
        block->plan.destroy(&block->plan);
        gs_device_leave(saved);
    }
    free(block);
}

void gs_dispose(gs_block *block) {
    if (block->plan.destroy) {
        destroy_plan(block);
        return;
    }
    // A library that is recording a graph has let all its earlier work finish.
    if (block->is_shared && block->lender && block->lender->is_capturing(block->loan)) {
        block->is_shared = false;
    }
    if (!try_to_free(block) && !leave_to_thread(block)) {
        free_when_passed(block);
    }
}

size_t gs_overdue_bytes(int device) {
    return queues[device].bytes;
}

bool gs_await_overdue(int device, size_t max_bytes) {
    const bool must_wait = queues[device].bytes > max_bytes && !is_emptying_queue;
    while (must_wait && queues[device].bytes > max_bytes && !is_stopped) {
        nap();
    }
    return must_wait && !is_stopped;
}

void gs_stop_disposal(void) {
    pthread_mutex_lock(&cuda_lock);
    is_stopped = true;
    pthread_mutex_unlock(&cuda_lock);
}
