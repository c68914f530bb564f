// What the two kernels of the split product agree on.
#pragma once

#include "kernels/gemm/matrices.cuh"
#include "kernels/gemm/split.h"

namespace gs {

// A slab is stored as the tensor cores read it from shared memory, so it gets there by a plain
// copy. A row of halves is 128 bytes, whose 16-byte chunks are permuted by the row's last three
// bits.
constexpr int slab_row_bytes = GS_SLAB_DEPTH * 2;
constexpr int low_halves_offset = GS_SLAB_BYTES / 2;
constexpr int chunk_depth = 8; // The halves in a chunk.

__device__ inline int chunk_offset(int row, int chunk) {
    return row * slab_row_bytes + (chunk ^ row % 8) * 16;
}

struct SplitOperand {
    char *slabs;
    gs_row_scale *scales;

    SplitOperand(const void *data, const gs_product &product, size_t rows)
        : slabs(static_cast<char *>(const_cast<void *>(data))),
          scales(reinterpret_cast<gs_row_scale *>(
              slabs + gs_slabs_bytes(gs_product_count(&product), rows, product.k))) {}
};

// Multiplies by 2^exponent, which may itself be past the range of a float.
struct PowerOfTwo {
    float first, second;

    __device__ explicit PowerOfTwo(int exponent) {
        exponent = greater(exponent, -252);
        first = __int_as_float(((exponent >> 1) + 127) << 23);
        second = __int_as_float((exponent - (exponent >> 1) + 127) << 23);
    }

    __device__ float times(float value) const {
        return value * first * second;
    }
};

} // namespace gs
