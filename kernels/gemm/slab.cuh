// The memory layout of a split operand, which split_operands.cu writes and split_product.cu reads.
#pragma once

#include "kernels/gemm/matrices.cuh"
#include "kernels/gemm/split.h"

namespace gs {

// A slab is stored in the layout that the tensor cores read from shared memory, so plain copies can
// load it. Tensor cores read *cores* of 8 rows by 8 halves. A slab holds all the cores of its first
// 8 rows in order of k, then the cores of the next 8 rows, and so on.
constexpr int chunk_depth = 8; // A *chunk* is one row of a core.
constexpr int slab_chunks = GS_SLAB_DEPTH / chunk_depth;
constexpr int core_rows = 8;
constexpr int core_bytes = core_rows * chunk_depth * 2;
constexpr int row_group_bytes = slab_chunks * core_bytes;
constexpr int half_slab_bytes = GS_SLAB_BYTES / 2;

__device__ inline int chunk_offset(int row, int chunk) {
    return row / core_rows * row_group_bytes + chunk * core_bytes +
           row % core_rows * (core_bytes / core_rows);
}

struct SplitOperand {
    char *slabs;
    gs_tile_survey *surveys;

    SplitOperand(const void *data, const gs_product &product, size_t rows)
        : slabs(static_cast<char *>(const_cast<void *>(data))),
          surveys(reinterpret_cast<gs_tile_survey *>(
              slabs + gs_slabs_bytes(gs_product_count(&product), rows, product.k))) {}
};

// Multiplies by 2^exponent in two steps, since the power itself may be past the range of a float.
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
