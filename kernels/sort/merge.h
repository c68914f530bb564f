// The merge sort takes all rows at once, of any length and any kind of key, and needs the least
// memory of the general sorts. It is always stable.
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
// merged. One call writes keys [first, end) of the result, and each bound must be a multiple of
// GS_MERGE_TILE_KEYS or the row's length.
//
// `params` must describe one row of keys that is longer than a tile, with the merge sort's scratch.
// The row's first run has `head_length` keys, and is no shorter than the second.
cudaError_t gs_launch_merge_slice(const gs_sort_params *params, size_t head_length, size_t first,
                                  size_t end, cudaStream_t stream);

GS_END_C
