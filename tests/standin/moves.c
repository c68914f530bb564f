// The stand-in's launchers that only move data. They move the words that the real ones would, one
// at a time, and abort on one that is misaligned or out of bounds.
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/move/launch.h"

static void run_copy(const void *argument) {
    const gs_copy *copy = argument;
    if (copy->ndim < 1 || copy->ndim > GS_COPY_DIMS) {
        abort();
    }
    const size_t count = gs_copy_size(copy, copy->ndim);
    for (size_t i = 0; i < count; i++) {
        const gs_copy_offsets offsets = gs_copy_locate(copy, copy->ndim, i);
        char *to = copy->to + offsets.to;
        const char *from = copy->from + offsets.from;
        standin_require(((uintptr_t)to | (uintptr_t)from) % copy->element_bytes == 0,
                        "a word that is not aligned");
        memcpy(to, from, copy->element_bytes);
    }
}

cudaError_t gs_launch_copy(const gs_copy *copy, cudaStream_t stream) {
    standin_require_device_memory(copy->to, copy->element_bytes);
    standin_require_device_memory(copy->from, copy->element_bytes);
    gs_copy words = *copy;
    gs_copy_simplify(&words);
    return standin_enqueue(stream, run_copy, &words, sizeof words);
}

static void run_gather(const void *argument) {
    const gs_gather *gather = argument;
    char *to = gather->to;
    for (size_t row = 0; row < gather->row_count; row++) {
        for (size_t i = 0; i < gather->to_length; i++, to += gather->to_bytes) {
            const size_t source = gs_gather_source(gather, row, i);
            standin_require(source / gather->from_length == row, "a read out of bounds");
            if (gather->to_bytes == gather->from_bytes) {
                memcpy(to, (const char *)gather->from + source * gather->to_bytes,
                       gather->to_bytes);
            } else {
                gs_store_word(to, 0, gather->to_bytes,
                              gs_load_word(gather->from, source, gather->from_bytes));
            }
        }
    }
}

cudaError_t gs_launch_gather(const gs_gather *gather, cudaStream_t stream) {
    standin_require_device_memory(gather->to,
                                  gather->row_count * gather->to_length * gather->to_bytes);
    standin_require_device_memory(gather->from,
                                  gather->row_count * gather->from_length * gather->from_bytes);
    return standin_enqueue(stream, run_gather, gather, sizeof *gather);
}

typedef struct {
    gs_indices positions;
    size_t count;
    size_t origin;
} rebasing;

static void run_rebase(const void *argument) {
    const rebasing *task = argument;
    for (size_t i = 0; i < task->count; i++) {
        gs_store_index(task->positions, i, gs_load_index(task->positions, i) + task->origin);
    }
}

cudaError_t gs_launch_rebase(gs_indices positions, size_t count, size_t origin,
                             cudaStream_t stream) {
    standin_require_device_memory(positions.data, count * positions.index_bytes);
    const rebasing task = {positions, count, origin};
    return standin_enqueue(stream, run_rebase, &task, sizeof task);
}
