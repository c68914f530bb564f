// Products in plain IEEE multiply-adds, for every card.
#pragma once

#include <stdint.h>

#include "kernels/gemm/product.h"

GS_BEGIN_C

typedef enum { GS_LARGE_TILES, GS_SMALL_TILES, GS_TINY_TILES, GS_THIN } gs_fma_kernel;

#define GS_SMALL_TILE_SIDE 64
#define GS_TINY_TILE_SIDE 32
// What a thread of the thin kernel takes of n, which should be the shorter side.
#define GS_THIN_COLUMNS 4

typedef struct {
    gs_fma_kernel kernel;
    // Few results leave the GPU idle, so k is cut into slices whose sums are added in order.
    size_t slice_count;
    int lanes; // For the thin kernel: the threads that share a row, a power of two up to 32.
} gs_fma_choice;

GS_INLINE size_t gs_fma_scratch_bytes(const gs_product *product, gs_fma_choice choice) {
    const size_t size = gs_product_count(product) * product->m * product->n;
    return choice.slice_count > 1 ? choice.slice_count * size * sizeof(float) : 0;
}

cudaError_t gs_launch_fma_product(const gs_product *product, gs_fma_choice choice, void *scratch,
                                  cudaStream_t stream);

// A word for each large tile, by batch, row and column, with a byte for each strip of its rows.
typedef uint64_t gs_strip_flags;
#define GS_STRIP_ROWS 16

// Writes only the strips whose bytes are not zero.
cudaError_t gs_launch_fma_strips(const gs_product *product, const gs_strip_flags *flags,
                                 cudaStream_t stream);

GS_END_C
