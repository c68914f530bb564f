// The running sums of rows of doubles, with the bits that adding them one by one would give. An
// ordinary parallel scan rounds differently, which moves a weighted quantile to a neighbouring key
// wherever the quantile falls on a step, as the median of equal weights does.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/indices.h"

GS_BEGIN_C

#define GS_RUNNING_SUM_BYTES_PER_TILE 48

typedef struct {
    double *terms; // Replaced by their running sums. None may be negative.
    size_t row_count;
    size_t row_length;
    void *scratch;
} gs_running_sums;

// One warp steps through all of a row's tiles, and through all the terms of a few of those tiles.
// The two take about as long if a tile's length is near the square root of the row's.
GS_INLINE size_t gs_running_sum_tile_length(size_t row_length) {
    const unsigned bits = gs_bit_length(row_length) / 2;
    return (size_t)1 << (bits > 7 ? bits - 2 : 5);
}

GS_INLINE size_t gs_running_sum_scratch_bytes(size_t row_count, size_t row_length) {
    const size_t tiles_per_row = (row_length - 1) / gs_running_sum_tile_length(row_length) + 1;
    return row_count * tiles_per_row * GS_RUNNING_SUM_BYTES_PER_TILE;
}

// Once a sum is not finite, the later sums of its row are not finite either, but may not be alike.
cudaError_t gs_launch_running_sums(const gs_running_sums *sums, cudaStream_t stream);

GS_END_C
