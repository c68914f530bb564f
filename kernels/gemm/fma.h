// Matrix products in plain IEEE multiply-adds, which every card can run. These kernels also compute
// the patches of a result that the split product (split.h) cannot compute accurately.
#pragma once

#include <stdint.h>

#include "kernels/gemm/product.h"

GS_BEGIN_C

typedef enum { GS_LARGE_TILES, GS_SMALL_TILES, GS_TINY_TILES, GS_THIN } gs_fma_kernel;

#define GS_SMALL_TILE_SIDE 64
#define GS_TINY_TILE_SIDE 32
// A thread of the thin kernel computes this many columns, so n should be the shorter side.
#define GS_THIN_COLUMNS 4

typedef struct {
    gs_fma_kernel kernel;
    // A product with few results would leave the GPU idle, so k is cut into slices whose sums are
    // added in order.
    size_t slice_count;
    int lanes; // The lanes that share a row in the thin kernel: a power of two up to 32.
} gs_fma_choice;

GS_INLINE size_t gs_fma_scratch_bytes(const gs_product *product, gs_fma_choice choice) {
    const size_t size = gs_product_count(product) * product->m * product->n;
    return choice.slice_count > 1 ? choice.slice_count * size * sizeof(float) : 0;
}

// A mirrored product cannot use the thin kernel.
cudaError_t gs_launch_fma_product(const gs_product *product, gs_fma_choice choice, void *scratch,
                                  cudaStream_t stream);

// Flags for the 8 by 8 square *patches* of one large tile, with a byte for each row of patches and
// a bit for each patch. An array of flags is ordered by batch, tile row and tile column.
typedef uint64_t gs_patch_flags;
#define GS_PATCH_SIDE 16

GS_INLINE bool gs_is_flagged(gs_patch_flags flags, int row, int column) {
    return flags >> (row / GS_PATCH_SIDE * 8 + column / GS_PATCH_SIDE) & 1;
}

// Writes only the patches that are flagged, and their mirror images.
cudaError_t gs_launch_fma_patches(const gs_product *product, const gs_patch_flags *flags,
                                  cudaStream_t stream);

GS_END_C
