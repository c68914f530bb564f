// The radix sort takes keys of one or two bytes, in rows of up to 2^32. Such keys need only one or
// two passes, which the partition sort cannot match. The sort takes one launch for all rows, gives
// keys or indices, is always stable, and does not use `spare`.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

#define GS_RADIX_DIGITS 256
// The table of counts is sized from these bounds, which hold on every card.
#define GS_RADIX_MIN_TILE_KEYS 2048
#define GS_RADIX_MAX_BLOCKS 512

// Offsets into the scratch, which opens with the table of counts. The two arrays hold what the
// first pass hands to the second.
typedef struct {
    size_t keys; // Only their high digits, in an argsort.
    size_t indices;
    size_t end;
} gs_radix_layout;

GS_INLINE gs_radix_layout gs_radix_layout_for(const gs_sort_params *params) {
    const size_t tiles =
        params->row_count * ((params->row_length - 1) / GS_RADIX_MIN_TILE_KEYS + 1);
    const size_t blocks = tiles < GS_RADIX_MAX_BLOCKS ? tiles : GS_RADIX_MAX_BLOCKS;
    const size_t handed = params->codec.key_bytes == 2 ? params->row_count * params->row_length : 0;
    const bool has_indices = params->index_bytes > 0;

    gs_radix_layout at;
    at.keys = (blocks + params->row_count) * GS_RADIX_DIGITS * sizeof(uint32_t);
    at.indices = at.keys + gs_scratch_aligned(handed * (has_indices ? 1 : 2));
    at.end = at.indices + (has_indices ? handed * sizeof(uint32_t) : 0);
    return at;
}

GS_INLINE size_t gs_radix_scratch_bytes(const gs_sort_params *params) {
    return gs_radix_layout_for(params).end;
}

cudaError_t gs_launch_radix_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
