// The quantile of every window of some rows, in steps whose number grows only with the logarithm of
// the window's length.
//
// A row is cut into overlapping *tiles* of a few windows each, and an argsort ranks each tile's
// keys. The ranks, in the order of their keys, then become a wavelet matrix. That has a *level* for
// each bit of a rank, from the top down. A level marks the ranks whose bit is clear, and then moves
// those to the front, stably. So the ranks of any window that share their upper bits stay side by
// side, and two counts of marks in each level lead to the window's k-th rank.
//
// As in pandas, infinities are missing, as NaN and NaT are.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/select/blend.h"

GS_BEGIN_C

typedef struct {
    const void *keys;
    size_t row_length;
    // Each row has `result_length` results. The first is that of the key `first_result`, whose
    // window also has so many keys before it and after it, as far as the row reaches.
    void *results;
    size_t result_length;
    size_t first_result;
    size_t before, after;
    size_t min_count; // A window with fewer keys that are not missing has no quantile.
    gs_blend blend;

    size_t tile_length;
    size_t results_per_tile;
    size_t tiles_per_row;
    // The tiles at hand, which are numbered through all the rows.
    size_t first_tile;
    size_t tile_count;
    void *tiles;
    uint32_t *order;    // The argsort of each tile.
    uint32_t *ranks[2]; // Levels write them in turn.
    char *levels;       // A gs_heads for each level, and one for the keys that are not missing.
} gs_rolling;

GS_INLINE unsigned gs_level_count(const gs_rolling *params) {
    return gs_bit_length(params->tile_length - 1);
}

// An argsort of `tiles` into `order` must come between these two.
cudaError_t gs_launch_cut_tiles(const gs_rolling *params, cudaStream_t stream);
cudaError_t gs_launch_roll(const gs_rolling *params, cudaStream_t stream);

GS_END_C
