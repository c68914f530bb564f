// The launchers of the radix sort and the merge sort.
#pragma once

#include "kernels/sort/task.h"

GS_BEGIN_C

// An argsort's scratch opens with a second array of keys and a second array of indices.
typedef struct {
    size_t indices_offset;
    size_t end_offset;
} gs_spare_arrays;

GS_INLINE gs_spare_arrays gs_spare_arrays_for(const gs_sort_task *task, size_t count) {
    const size_t key_bytes = task->index_bytes > 0 ? count * task->codec.key_bytes : 0;
    gs_spare_arrays spare = {gs_scratch_aligned(key_bytes), 0};
    spare.end_offset = spare.indices_offset + gs_scratch_aligned(count * task->index_bytes);
    return spare;
}

// Radix sort: CUB's, one row after another. It is the faster for long rows, but takes no complex
// keys and no argsort of over 2^32. Keys are sorted by code, so -0.0 and 0.0, and
// NaNs among themselves, do not keep their order.

// CUB will only tell its need to a process that has a context, so this bounds it for all cards.
// Were it ever too little, CUB would refuse to start.
GS_INLINE size_t gs_cub_scratch_bytes(const gs_sort_task *task) {
    // The one-sweep sort takes 1 KiB for each tile in a portion, and none of its tiles is smaller.
    const size_t portion = (size_t)1 << 28;
    const size_t tile_keys = task->codec.key_bytes == 8 ? 2048 : 4096;
    const size_t tiles = (task->row_length < portion ? task->row_length : portion) / tile_keys + 1;
    const size_t one_sweep_bytes = tiles * 1024 + (task->row_length / portion + 2) * 32768;
    // Before Hopper, narrow keys take its older sort, whose histograms grow with the card instead.
    const size_t histogram_bytes = task->codec.key_bytes < 4 ? (size_t)16 << 20 : 0;
    return one_sweep_bytes > histogram_bytes ? one_sweep_bytes : histogram_bytes;
}

GS_INLINE size_t gs_radix_scratch_bytes(const gs_sort_task *task) {
    return gs_spare_arrays_for(task, task->row_length).end_offset + gs_cub_scratch_bytes(task);
}

cudaError_t gs_launch_radix_sort(const gs_sort_task *task, cudaStream_t stream);

// Merge sort: all rows at once, of any length and any kind of key. Always stable.

#define GS_MERGE_TILE_KEYS 2304

GS_INLINE size_t gs_merge_scratch_bytes(const gs_sort_task *task) {
    const size_t tiles_per_row = (task->row_length + GS_MERGE_TILE_KEYS - 1) / GS_MERGE_TILE_KEYS;
    if (tiles_per_row == 1) {
        return 0;
    }
    return gs_spare_arrays_for(task, task->row_count * task->row_length).end_offset +
           task->row_count * tiles_per_row * sizeof(size_t);
}

cudaError_t gs_launch_merge_sort(const gs_sort_task *task, cudaStream_t stream);

// Finishes a task for keys whose rows are two sorted runs each, the first of them `head_length`
// long and no shorter than the second. It needs the merge sort's scratch.
cudaError_t gs_launch_merge(const gs_sort_task *task, size_t head_length, cudaStream_t stream);

GS_END_C
