// Merge sort: all rows at once, of any length and any kind of key, in the least memory. It is
// always stable.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

#define GS_MERGE_TILE_KEYS 2304

GS_INLINE size_t gs_merge_scratch_bytes(const gs_sort_params *params) {
    const size_t tiles_per_row = (params->row_length + GS_MERGE_TILE_KEYS - 1) / GS_MERGE_TILE_KEYS;
    if (tiles_per_row == 1) {
        return 0;
    }
    return gs_spare_arrays_for(params, params->row_count * params->row_length).end_offset +
           params->row_count * tiles_per_row * sizeof(size_t);
}

cudaError_t gs_launch_merge_sort(const gs_sort_params *params, cudaStream_t stream);

// Merges two sorted runs a slice at a time, so that the first keys can be used before the last are
// merged. It writes keys `first` to `end` of the result. The task is one row of keys, longer than a
// tile, and needs the merge sort's scratch. Its first run is `head_length` long, and no shorter
// than the second. Both bounds are multiples of GS_MERGE_TILE_KEYS, or the row's length.
cudaError_t gs_launch_merge_slice(const gs_sort_params *params, size_t head_length, size_t first,
                                  size_t end, cudaStream_t stream);

GS_END_C
