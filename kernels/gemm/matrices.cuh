// What the products' kernels share: finding a batch's matrices and a block's tile, and storing
// results.
#pragma once

#include "kernels/gemm/product.h"
#include "kernels/indexing.cuh"

namespace gs {

using Quad = Vector<float, 4>;

struct Matrix {
    float *data;
    ptrdiff_t row_stride, column_stride;

    __device__ float *at(size_t row, size_t column) const {
        return data + static_cast<ptrdiff_t>(row) * row_stride +
               static_cast<ptrdiff_t>(column) * column_stride;
    }

    __device__ Matrix from(size_t row, size_t column) const {
        return {at(row, column), row_stride, column_stride};
    }
};

struct BatchIndex {
    size_t at[GS_BATCH_DIMS];

    __device__ Matrix of(const gs_matrices &matrices) const {
        float *data = matrices.data;
        unrolled<GS_BATCH_DIMS>([&](int dim) {
            data += static_cast<ptrdiff_t>(at[dim]) * matrices.batch_strides[dim];
        });
        return {data, matrices.row_stride, matrices.column_stride};
    }
};

struct Batches {
    Divisor middle, inner;

    explicit Batches(const gs_product &product)
        : middle(product.batch_shape[1]), inner(product.batch_shape[2]) {}

    __device__ BatchIndex operator[](size_t number) const {
        const auto [rest, last] = inner.divide(number);
        const auto [first, second] = middle.divide(rest);
        return {{first, second, last}};
    }
};

struct TileIndex {
    size_t batch, row, column;
};

// Numbers tiles down the columns of a band of rows, band after band. Those that are computed at the
// same time then form a near square, whose operands stay in the L2 cache.
struct TileOrder {
    // About the square root of a large card's multiprocessors.
    static constexpr unsigned band_rows = 12;

    size_t rows, columns;
    Divisor tiles_per_matrix, tiles_per_band;

    TileOrder(const gs_product &product, size_t side)
        : rows(ceil_div(product.m, side)), columns(ceil_div(product.n, side)),
          tiles_per_matrix(rows * columns), tiles_per_band(band_rows * columns) {}

    __device__ TileIndex operator[](size_t number) const {
        const auto [batch, tile] = tiles_per_matrix.divide(number);
        const auto [band, place] = tiles_per_band.divide(tile);
        const auto height =
            static_cast<unsigned>(lesser<size_t>(rows - band * band_rows, band_rows));
        const auto within = static_cast<unsigned>(place);
        return {batch, band * band_rows + within % height, within / height};
    }

    // Its place in C order.
    __device__ size_t position(TileIndex tile) const {
        return (tile.batch * rows + tile.row) * columns + tile.column;
    }
};

// The part of a result from some corner on.
struct Output {
    Matrix result, c;
    int rows, columns; // That exist, up to the side of a large tile.
    float alpha, beta;

    __device__ Output(const gs_product &product, BatchIndex batch, size_t row, size_t column)
        : result(batch.of(product.result).from(row, column)),
          c(batch.of(product.c).from(row, column)),
          rows(static_cast<int>(lesser<size_t>(product.m - row, GS_TILE_SIDE))),
          columns(static_cast<int>(lesser<size_t>(product.n - column, GS_TILE_SIDE))),
          alpha(product.alpha), beta(product.beta) {}

    __device__ void store(int row, int column, float sum) const {
        if (row < rows && column < columns) {
            *result.at(row, column) =
                beta == 0 ? alpha * sum : fmaf(alpha, sum, beta * *c.at(row, column));
        }
    }

    // Whether store_whole may be used throughout a tile, on groups of `width` columns.
    template <int width>
    __device__ bool is_simple(int side) const {
        return rows >= side && columns >= side && beta == 0 && result.column_stride == 1 &&
               result.row_stride % width == 0 && Vector<float, width>::fits(result.data);
    }

    template <int width>
    __device__ void store_whole(int row, int column, Vector<float, width> sums) const {
        unrolled<width>([&](int k) { sums.at[k] *= alpha; });
        *reinterpret_cast<Vector<float, width> *>(result.data + row * result.row_stride + column) =
            sums;
    }
};

} // namespace gs
