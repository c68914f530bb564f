// The multiply-add kernels: square tiles in three sizes, a thin kernel for shapes that would leave
// a tile mostly empty, and the sum over slices of k. The caller chooses among them. Slices are
// added in a fixed order, without atomics, so a product has the same bits every time.
#include "kernels/gemm/fma.h"

#include "kernels/architectures.cuh"
#include "kernels/block.cuh"
#include "kernels/gemm/fma_tile.cuh"

namespace gs {
namespace {

// With 128 sums in each thread, few instructions are anything but multiply-adds.
using LargeTile = TileShape<GS_TILE_SIDE, 16, 8, 8>;
using SmallTile = TileShape<GS_SMALL_TILE_SIDE, 8, 8, 8>;
// Tiny tiles suit products that take microseconds: they make many blocks, and each block has few
// panels to wait for.
using TinyTile = TileShape<GS_TINY_TILE_SIDE, 4, 4, 32>;

// The blocks that a multiprocessor must hold at once, which bounds each thread's registers.
template <typename Shape>
constexpr int min_blocks = 8;
template <>
constexpr int min_blocks<LargeTile> = 2;
template <>
constexpr int min_blocks<SmallTile> = compiled_architecture.small_tile_blocks;

// Slices start at multiples of this many terms, which keeps the slices aligned and their panels
// whole.
constexpr size_t slice_step = 32;
// With more slices than this, a whole warp adds up each result. Such a product has very few
// results.
constexpr size_t max_slices_per_thread = 256;

// If k is cut into several slices, `product.result` holds one set of sums for each slice.
struct Params {
    gs_product product;
    Batches batches;
    size_t slice_depth;
    ptrdiff_t slice_stride;

    __device__ size_t first_k(size_t slice) const {
        return lesser(slice * slice_depth, product.k);
    }
    __device__ int depth(size_t slice) const {
        return static_cast<int>(lesser(product.k - first_k(slice), slice_depth));
    }

    __device__ Output in_slice(size_t slice, Output output) const {
        output.result.data += static_cast<ptrdiff_t>(slice) * slice_stride;
        return output;
    }
};

template <typename Shape, bool a_runs_along_k, bool b_runs_along_k>
__global__ void __launch_bounds__(Shape::threads, min_blocks<Shape>)
    multiply_tiles(const __grid_constant__ Params params, const __grid_constant__ TileOrder order,
                   const gs_patch_flags *flags) {
    __shared__ typename TileSums<Shape>::Panels panels[2];
    const TileIndex tile = order[blockIdx.x];
    if (flags && flags[order.position(tile)] == 0) {
        return;
    }
    const gs_product &product = params.product;
    const BatchIndex batch = params.batches[tile.batch];
    const size_t slice = blockIdx.y;
    const size_t row = tile.row * Shape::side;
    const size_t column = tile.column * Shape::side;
    PanelLoader<Shape, a_runs_along_k> a(batch.of(product.a).from(row, params.first_k(slice)),
                                         product.m - row);
    PanelLoader<Shape, b_runs_along_k> b(batch.of(product.b).from(column, params.first_k(slice)),
                                         product.n - column);
    TileSums<Shape> sums;
    sums.multiply(a, b, params.depth(slice), panels);

    const gs_patch_flags wanted = flags ? flags[order.position(tile)] : all_patches;
    sums.template store<false>(params.in_slice(slice, Output::at(product, batch, row, column)),
                               wanted);
    if (has_mirror_image(product, tile)) {
        sums.template store<true>(
            params.in_slice(slice, Output::mirroring(product, batch, row, column)), wanted);
    }
}

// The thin kernel takes vectors and tiny matrices, where memory is the limit and a tile would be
// mostly empty. Each row of `a` is shared by `lanes` neighbouring lanes, a power of two, which take
// four terms of k at a time.
template <int columns>
__global__ void __launch_bounds__(block_threads)
    multiply_thin(const __grid_constant__ Params params, Divisor rows, Divisor column_groups,
                  Divisor matrices, size_t slice_count, int lanes) {
    const gs_product &product = params.product;
    const auto [group_number, row] = rows.divide(grid_thread() >> (__ffs(lanes) - 1));
    const auto [matrix_number, group] = column_groups.divide(group_number);
    const auto [slice, batch_number] = matrices.divide(matrix_number);
    const bool is_live = slice < slice_count;
    const BatchIndex batch = params.batches[batch_number];
    const int lane = static_cast<int>(threadIdx.x) % lanes;
    const Matrix a = batch.of(product.a).from(row, params.first_k(slice));
    const Matrix b = batch.of(product.b).from(group * columns, params.first_k(slice));
    const Output output = params.in_slice(slice, Output::at(product, batch, row, group * columns));

    float sums[columns] = {};
    const auto quad_of = [](const Matrix &matrix, int at_row, int k) {
        const float *from = matrix.at(at_row, k);
        const ptrdiff_t stride = matrix.column_stride;
        return stride == 1 ? Quad::load(from)
                           : Quad{{from[0], from[stride], from[2 * stride], from[3 * stride]}};
    };
    const auto row_of_b = [&](int j) { return lesser(j, output.columns - 1); };
    const auto add_products = [&](const Quad &factors, int k) {
        unrolled<columns>([&](int j) {
            const Quad others = quad_of(b, row_of_b(j), k);
            unrolled<4>([&](int i) { sums[j] = fmaf(factors.at[i], others.at[i], sums[j]); });
        });
    };
    constexpr int quads_at_once = 4;
    const int depth = is_live ? params.depth(slice) : 0;
    const int step = 4 * lanes;
    int k = 4 * lane;
    for (; k + (quads_at_once - 1) * step + 4 <= depth; k += quads_at_once * step) {
        Quad factors[quads_at_once];
        unrolled<quads_at_once>([&](int i) { factors[i] = quad_of(a, 0, k + i * step); });
        unrolled<quads_at_once>([&](int i) { add_products(factors[i], k + i * step); });
    }
    for (; k + 4 <= depth; k += step) {
        add_products(quad_of(a, 0, k), k);
    }
    for (; k < depth; k++) {
        unrolled<columns>(
            [&](int j) { sums[j] = fmaf(*a.at(0, k), *b.at(row_of_b(j), k), sums[j]); });
    }
    unrolled<columns>([&](int j) {
        for (int distance = 1; distance < lanes; distance *= 2) {
            sums[j] += __shfl_xor_sync(all_lanes, sums[j], distance);
        }
        if (is_live && lane == 0) {
            output.store(0, j, sums[j]);
        }
    });
}

// Adds up the slices' sums. The slices of each result are shared by `lanes` neighbouring lanes, and
// `lanes` is a power of two.
__global__ void __launch_bounds__(block_threads)
    add_slices(const __grid_constant__ gs_product product, Batches batches, Divisor rows,
               Divisor columns, const float *sums, size_t slice_count, int lanes) {
    const size_t size = gs_product_count(&product) * product.m * product.n;
    const size_t index = grid_thread() >> (__ffs(lanes) - 1);
    const unsigned lane = threadIdx.x & (lanes - 1);
    float sum = 0;
#pragma unroll 16
    for (size_t slice = index < size ? lane : slice_count; slice < slice_count; slice += lanes) {
        sum += sums[slice * size + index];
    }
    sum = warp_sum(sum, lanes);
    if (index < size && lane == 0) {
        const auto [line, column] = columns.divide(index);
        const auto [batch, row] = rows.divide(line);
        Output::at(product, batches[batch], row, column).store(0, 0, sum);
        if (product.mirroring == GS_OFF_DIAGONAL) {
            Output::mirroring(product, batches[batch], row, column).store(0, 0, sum);
        }
    }
}

bool runs_along_k(const gs_matrices &matrices) {
    return matrices.row_stride == 0 ||
           std::abs(matrices.column_stride) <= std::abs(matrices.row_stride);
}

template <typename Shape>
cudaError_t launch_tiles(const Params &params, size_t slice_count, const gs_patch_flags *flags,
                         cudaStream_t stream) {
    const gs_product &product = params.product;
    const decltype(&multiply_tiles<Shape, false, false>) kernels[2][2] = {
        {multiply_tiles<Shape, false, false>, multiply_tiles<Shape, false, true>},
        {multiply_tiles<Shape, true, false>, multiply_tiles<Shape, true, true>},
    };
    const TileOrder order(product, Shape::side);
    const dim3 grid(gs_product_count(&product) * order.tiles_per_matrix.value, slice_count);
    return launch_kernel(kernels[runs_along_k(product.a)][runs_along_k(product.b)],
                         {grid, Shape::threads}, stream, params, order, flags);
}

cudaError_t launch_thin(const Params &params, size_t slice_count, int lanes, cudaStream_t stream) {
    const gs_product &product = params.product;
    const size_t groups = ceil_div<size_t>(product.n, GS_THIN_COLUMNS);
    const size_t count = gs_product_count(&product);
    return launch_threads(product.n == 1 ? multiply_thin<1> : multiply_thin<GS_THIN_COLUMNS>,
                          slice_count * count * groups * product.m * lanes, stream, params,
                          Divisor(product.m), Divisor(groups), Divisor(count), slice_count, lanes);
}

// Returns a product with the same operands that writes its unscaled sums to the packed array
// `sums`. A product on the diagonal computes only a triangle, so it keeps its mirroring to fill the
// rest.
gs_product into_slices(gs_product product, float *sums) {
    product.alpha = 1;
    product.beta = 0;
    product.result = {sums, static_cast<ptrdiff_t>(product.n), 1, {}};
    size_t stride = product.m * product.n;
    for (int dim = GS_BATCH_DIMS; dim-- > 0; stride *= product.batch_shape[dim]) {
        product.result.batch_strides[dim] = static_cast<ptrdiff_t>(stride);
    }
    product.mirroring = product.mirroring == GS_ON_DIAGONAL ? GS_ON_DIAGONAL : GS_NO_MIRROR;
    product.mirror_result = product.result;
    return product;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_fma_product(const gs_product *product, gs_fma_choice choice, void *scratch,
                                  cudaStream_t stream) {
    using namespace gs;
    const size_t slice_count = choice.slice_count;
    const size_t size = gs_product_count(product) * product->m * product->n;
    auto *sums = static_cast<float *>(scratch);
    const Params params = {
        slice_count > 1 ? into_slices(*product, sums) : *product, Batches(*product),
        ceil_div(product->k, slice_count * slice_step) * slice_step, static_cast<ptrdiff_t>(size)};
    const decltype(&launch_tiles<LargeTile>) tiled[] = {
        launch_tiles<LargeTile>, launch_tiles<SmallTile>, launch_tiles<TinyTile>};
    GS_CUDA_TRY(choice.kernel == GS_THIN
                    ? launch_thin(params, slice_count, choice.lanes, stream)
                    : tiled[choice.kernel](params, slice_count, nullptr, stream));
    if (slice_count == 1) {
        return cudaSuccess;
    }
    const int lanes = slice_count > max_slices_per_thread ? warp_lanes : 1;
    return launch_threads(add_slices, size * lanes, stream, *product, params.batches,
                          Divisor(product->m), Divisor(product->n), sums, slice_count, lanes);
}

cudaError_t gs_launch_fma_patches(const gs_product *product, const gs_patch_flags *flags,
                                  cudaStream_t stream) {
    using namespace gs;
    return launch_tiles<LargeTile>({*product, Batches(*product), product->k, 0}, 1, flags, stream);
}
