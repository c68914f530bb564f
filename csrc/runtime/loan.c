#include "csrc/runtime/loan.h"

#include <pthread.h>
#include <stdlib.h>

#include "csrc/runtime/driver.h"
#include "csrc/runtime/fence.h"

static atomic_size_t overdue_bytes[GS_MAX_DEVICES];

typedef struct {
    gs_block *block;
    gs_fence fence;
} overdue_loan;

static void give_back(gs_block *block) {
    block->lender->take_back(block->loan);
    free(block);
}

static void *give_back_later(void *argument) {
    overdue_loan *loan = argument;
    const int device = loan->block->device;
    const size_t bytes = loan->block->bytes;
    // In CUDA's default mode, this thread's wait would spoil a graph that another is recording.
    (void)cudaThreadExchangeStreamCaptureMode(
        &(enum cudaStreamCaptureMode){cudaStreamCaptureModeRelaxed});
    gs_saved_context saved = NULL;
    if (gs_device_enter(device, &saved) == GS_OK) {
        gs_fence_await(loan->fence);
        gs_fence_destroy(loan->fence);
        gs_device_leave(saved);
    }
    give_back(loan->block);
    overdue_bytes[device] -= bytes;
    free(loan);
    return NULL;
}

// On success the new thread owns both the block and the fence.
static bool start_giving_back(gs_block *block, gs_fence fence) {
    overdue_loan *loan = malloc(sizeof *loan);
    if (!loan) {
        return false;
    }
    *loan = (overdue_loan){block, fence};
    overdue_bytes[block->device] += block->bytes;
    pthread_t thread = {0};
    if (pthread_create(&thread, NULL, give_back_later, loan) != 0) {
        overdue_bytes[block->device] -= block->bytes;
        free(loan);
        return false;
    }
    pthread_detach(thread);
    return true;
}

// Returns true if the block has been left to a thread. Otherwise nothing is using its memory.
static bool defer_if_busy(gs_block *block) {
    gs_fence fence = NULL;
    if (gs_fence_place(&fence) != GS_OK) {
        (void)cudaDeviceSynchronize();
    } else if (!gs_fence_is_passed(fence)) {
        if (start_giving_back(block, fence)) {
            return true;
        }
        gs_fence_await(fence);
    }
    gs_fence_destroy(fence);
    return false;
}

void gs_loan_end(gs_block *block) {
    bool is_deferred = false;
    gs_saved_context saved = NULL;
    if (block->is_shared && !block->lender->is_capturing(block->loan) &&
        gs_device_enter(block->device, &saved) == GS_OK) {
        is_deferred = defer_if_busy(block);
        gs_device_leave(saved);
    }
    if (!is_deferred) {
        give_back(block);
    }
}

size_t gs_overdue_bytes(int device) {
    return overdue_bytes[device];
}

void gs_await_overdue_loans(int device) {
    while (overdue_bytes[device] > 0) {
        nanosleep(&(struct timespec){.tv_nsec = GS_FENCE_NAP_NANOSECONDS}, NULL);
    }
}
