// The *split product* has float's accuracy but runs on Hopper's tensor cores, which multiply
// *halves* (FP16 numbers).
//
// Each row of an operand is scaled by a power of two, so that its largest value is just under 2^15,
// and each value is split into a high half and a low half. Three of the four products of halves are
// summed. docs/matmul.md derives the accuracy, and says when the result is exact.
//
// Halves cannot hold a value far below the largest of its row. So each row has an *error bound* for
// what such values lose, expressed as the smallest result that can absorb the loss. A result under
// the sum of its row's and its column's error bounds is not written. The result's patch is flagged
// instead, for gs_launch_fma_patches to compute. A tile whose rows cannot be split is flagged
// whole, before any work is spent on it.
//
// Every step treats the two operands alike, so swapping them transposes the result to the bit.
#pragma once

#include "kernels/gemm/fma.h"

GS_BEGIN_C

// With fewer terms, the split's own rounding would take too much of the error that a float product
// is allowed.
#define GS_SPLIT_MIN_DEPTH 256

// Tensor cores truncate as they add, so their sums are moved into ordinary registers after this
// many terms.
#define GS_SLAB_DEPTH 64
// A *slab* is GS_SLAB_DEPTH terms of all the rows of a tile: first the high halves, then the low.
#define GS_SLAB_BYTES ((size_t)GS_TILE_SIDE * GS_SLAB_DEPTH * 4)

typedef struct {
    int exponent;      // A value is the sum of its halves times 2^exponent.
    float error_bound; // In scaled units. It is -infinity for a row with at most one non-zero.
} gs_row_scale;

// What the first pass has learnt about the rows of one tile of an operand.
typedef struct {
    gs_row_scale scales[GS_TILE_SIDE];
    int lone_places[GS_TILE_SIDE]; // The column of a row's only non-zero, or else -1.
    // One byte of traits (see traits.cuh) for each 16 rows, padded to 16 bytes.
    uint8_t traits[2 * GS_TILE_SIDE / GS_PATCH_SIDE];
} gs_tile_survey;

// A split operand holds its slabs, ordered by batch, tile and k, and then a survey for each tile.
GS_INLINE size_t gs_slabs_bytes(size_t count, size_t rows, size_t k) {
    return count * gs_tiles_along(rows) * ((k + GS_SLAB_DEPTH - 1) / GS_SLAB_DEPTH) * GS_SLAB_BYTES;
}

GS_INLINE size_t gs_split_bytes(size_t count, size_t rows, size_t k) {
    return gs_slabs_bytes(count, rows, k) + count * gs_tiles_along(rows) * sizeof(gs_tile_survey);
}

// Returns whether this build includes the split product, which runs only on compute capability 9.0.
bool gs_split_is_built(void);

// Splits the operands whose destinations are not NULL.
cudaError_t gs_launch_split(void *split_a, void *split_b, const gs_product *product,
                            cudaStream_t stream);

// Multiplies two split operands. For every tile of the product, it sets `flags` to the patches that
// are left for gs_launch_fma_patches.
cudaError_t gs_launch_split_product(const gs_product *product, const void *split_a,
                                    const void *split_b, gs_patch_flags *flags,
                                    cudaStream_t stream);

GS_END_C
