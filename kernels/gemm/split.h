// Products with float's accuracy on Hopper's tensor cores, which multiply halves.
//
// Each row of an operand is scaled by a power of two, so that its largest value is just under 2^15,
// and each value is split into a high half and a low one. Three of their four products are summed.
// docs/matmul.md derives the error bound, and says when the result is exact.
//
// Halves cannot hold a value far below the largest of its row. So each row has a *doubt*, and a
// result that is smaller than its row's and its column's together is not written. Its patch is
// flagged instead, for gs_launch_fma_patches. So are whole tiles whose rows rule the split out,
// before any work is spent on them.
//
// Every step treats the two operands alike, so swapping them transposes the result to the bit.
#pragma once

#include "kernels/gemm/fma.h"

GS_BEGIN_C

// With fewer terms, the split's own rounding would take too much of float's error bound.
#define GS_SPLIT_MIN_DEPTH 256

// Tensor cores truncate their sums, so those move into ordinary registers after so many terms.
#define GS_SLAB_DEPTH 64
// A tile's rows for that depth: the high halves, and then the low.
#define GS_SLAB_BYTES ((size_t)GS_TILE_SIDE * GS_SLAB_DEPTH * 4)

typedef struct {
    int exponent; // A value is its halves times 2 to this.
    float error_bound;
} gs_row_scale;

// What the first pass has learnt about the rows of one tile of an operand.
typedef struct {
    gs_row_scale scales[GS_TILE_SIDE];
    int lone_places[GS_TILE_SIDE]; // Where a row has its only non-zero, or else -1.
    // The traits of kernels/gemm/traits.cuh, for each 16 rows, and padding to 16 bytes.
    uint8_t traits[2 * GS_TILE_SIDE / GS_PATCH_SIDE];
} gs_tile_survey;

// A split operand is its slabs, by batch, tile and k, and then a survey for each tile.
GS_INLINE size_t gs_slabs_bytes(size_t count, size_t rows, size_t k) {
    return count * gs_tiles_along(rows) * ((k + GS_SLAB_DEPTH - 1) / GS_SLAB_DEPTH) * GS_SLAB_BYTES;
}

GS_INLINE size_t gs_split_bytes(size_t count, size_t rows, size_t k) {
    return gs_slabs_bytes(count, rows, k) + count * gs_tiles_along(rows) * sizeof(gs_tile_survey);
}

// Whether this build has the code, which runs on compute capability 9.0 alone.
bool gs_split_is_built(void);

// Splits the operands whose destinations are not NULL.
cudaError_t gs_launch_split(void *split_a, void *split_b, const gs_product *product,
                            cudaStream_t stream);

// Sets `flags` for every tile that the product computes.
cudaError_t gs_launch_split_product(const gs_product *product, const void *split_a,
                                    const void *split_b, gs_patch_flags *flags,
                                    cudaStream_t stream);

GS_END_C
