// The pass before the split product: it scales, splits and tiles both operands, from any layout.
//
// A block owns whole rows, so it finds their largest values and sums their doubts without atomics.
// It reads them twice, the second time backwards, to start with what the cache still holds.
#include <cuda_fp16.h>

#include "kernels/gemm/slab.cuh"

namespace gs {
namespace {

// Where rows are interleaved, fewer would waste what memory delivers at once. More leave one block
// to a multiprocessor, which then idles at the barriers.
constexpr int block_rows = 16;
constexpr int threads = block_rows * warp_lanes;

// The largest value of a row is scaled to at least 2 to this, and under twice that.
constexpr int top_exponent = 14;
// Half the spacing of the smallest halves.
constexpr float max_absolute_error = 0x1p-25F;
constexpr float min_normal_half = 0x1p-14F;

using Chunk = Vector<float, chunk_depth>;

struct Operand {
    gs_matrices matrices;
    size_t rows;
    SplitOperand split;
    Divisor blocks_per_matrix;
    size_t block_count;
};

// The chunks of a row are dealt out to 32 threads. Neighbouring threads read neighbouring values.
struct RowShare {
    Matrix row;
    size_t depth; // 0 for a row of padding.
    int row_in_block, member;

    __device__ Chunk load(size_t chunk) const {
        const size_t first = chunk * chunk_depth;
        const float *from = row.at(0, first);
        Chunk values;
        if (first + chunk_depth > depth) {
            unrolled<chunk_depth>(
                [&](int k) { values.at[k] = first + k < depth ? from[k * row.column_stride] : 0; });
        } else if (row.column_stride == 1) {
            values = Chunk::load(from);
        } else {
            unrolled<chunk_depth>([&](int k) { values.at[k] = from[k * row.column_stride]; });
        }
        return values;
    }

    // Calls visit(chunk, values), with the loads of two chunks in flight.
    template <typename Visit>
    __device__ __forceinline__ void for_each(size_t chunk_count, bool is_backwards,
                                             Visit visit) const {
        constexpr size_t members = warp_lanes;
        const size_t round_count = ceil_div(chunk_count, 2 * members);
        for (size_t round = 0; round < round_count; round++) {
            const size_t first =
                (is_backwards ? round_count - 1 - round : round) * 2 * members + member;
            const Chunk chunks[] = {load(first), load(first + members)};
            unrolled<2>([&](int i) {
                if (first + i * members < chunk_count) {
                    visit(first + i * members, chunks[i]);
                }
            });
        }
    }

    // Combines a value from each of the row's threads.
    template <typename T, typename Combine>
    __device__ T gather(T value, T (&shared)[block_rows][warp_lanes + 1], Combine combine) const {
        shared[row_in_block][member] = value;
        __syncthreads();
        value = shared[row_in_block][0];
        unrolled<warp_lanes - 1>(
            [&](int k) { value = combine(value, shared[row_in_block][k + 1]); });
        return value;
    }
};

// Returns what the halves may be wrong by, if that is not a small part of the value.
__device__ inline float split_chunk(char *to, const Chunk &values, PowerOfTwo scale,
                                    float min_trusted) {
    Vector<__half, chunk_depth> high;
    Vector<__half, chunk_depth> low;
    float error = 0;
    unrolled<chunk_depth>([&](int k) {
        const float value = scale.times(values.at[k]);
        high.at[k] = value;
        low.at[k] = value - static_cast<float>(high.at[k]);
        if (fabsf(value) < min_trusted && values.at[k] != 0) {
            error += fminf(fmaxf(fabsf(value), 0x1p-100F), max_absolute_error);
        }
    });
    *reinterpret_cast<decltype(high) *>(to) = high;
    *reinterpret_cast<decltype(low) *>(to + low_halves_offset) = low;
    return error;
}

struct Job {
    Operand operands[2];
    Batches batches;
    size_t depth;
};

__global__ void __launch_bounds__(threads, 1024 / threads)
    split_rows(const __grid_constant__ Job job) {
    __shared__ unsigned largest_bits[block_rows][warp_lanes + 1];
    __shared__ float errors[block_rows][warp_lanes + 1];
    const bool is_second = blockIdx.x >= job.operands[0].block_count;
    const Operand &operand = job.operands[is_second];
    const size_t block = blockIdx.x - (is_second ? job.operands[0].block_count : 0);
    const auto [batch, block_in_matrix] = operand.blocks_per_matrix.divide(block);

    const Matrix matrix = job.batches[batch].of(operand.matrices);
    const bool runs_along_k = llabs(matrix.column_stride) <= llabs(matrix.row_stride);
    const int thread = static_cast<int>(threadIdx.x);
    const int row_in_block = runs_along_k ? thread / warp_lanes : thread % block_rows;
    const size_t row = block_in_matrix * block_rows + row_in_block;
    const RowShare share = {matrix.from(row, 0), row < operand.rows ? job.depth : 0, row_in_block,
                            runs_along_k ? thread % warp_lanes : thread / block_rows};
    constexpr int slab_chunks = GS_SLAB_DEPTH / chunk_depth;
    const size_t slab_count = ceil_div<size_t>(job.depth, GS_SLAB_DEPTH);

    unsigned bits = 0;
    share.for_each(slab_count * slab_chunks, false, [&](size_t, const Chunk &values) {
        unrolled<chunk_depth>(
            [&](int k) { bits = greater(bits, __float_as_uint(values.at[k]) << 1); });
    });
    const float largest = __uint_as_float(share.gather(bits, largest_bits, greater<unsigned>) >> 1);
    const int exponent = largest > 0 && isfinite(largest) ? ilogbf(largest) - top_exponent : 0;

    const size_t padded_row = block * block_rows + row_in_block;
    char *slabs = operand.split.slabs + padded_row / GS_TILE_SIDE * slab_count * GS_SLAB_BYTES;
    const auto depth = static_cast<float>(job.depth);
    // From here up, a value's error is within a quarter of the product's bound.
    const float min_trusted = fmaxf(2 / depth, min_normal_half);
    const PowerOfTwo scale(-exponent);
    float error = 0;
    share.for_each(slab_count * slab_chunks, true, [&](size_t chunk, const Chunk &values) {
        char *to = slabs + chunk / slab_chunks * GS_SLAB_BYTES +
                   chunk_offset(static_cast<int>(padded_row % GS_TILE_SIDE),
                                static_cast<int>(chunk % slab_chunks));
        error += split_chunk(to, values, scale, min_trusted);
    });
    error = share.gather(error, errors, [](float a, float b) { return a + b; });

    // The error meets factors of up to 2^15, and may take an eighth of the bound, depth 2^-24. A
    // row of zeros is right whatever its partner's doubt, unless that is infinite.
    if (share.member == 0) {
        const float doubt = isfinite(largest) ? error * 0x1p42F / depth : INFINITY;
        operand.split.scales[padded_row] = {exponent, largest == 0 ? -INFINITY : doubt};
    }
}

Operand operand_of(void *split, const gs_product &product, const gs_matrices &matrices,
                   size_t rows) {
    const size_t blocks = gs_tiles_along(rows) * (GS_TILE_SIDE / block_rows);
    return {matrices, rows, SplitOperand(split, product, rows), Divisor(blocks),
            split ? blocks * gs_product_count(&product) : 0};
}

} // namespace
} // namespace gs

cudaError_t gs_launch_split(void *split_a, void *split_b, const gs_product *product,
                            cudaStream_t stream) {
    using namespace gs;
    const Job job = {{operand_of(split_a, *product, product->a, product->m),
                      operand_of(split_b, *product, product->b, product->n)},
                     Batches(*product),
                     product->k};
    const size_t blocks = job.operands[0].block_count + job.operands[1].block_count;
    split_rows<<<static_cast<unsigned>(blocks), threads, 0, stream>>>(job);
    return cudaGetLastError();
}
