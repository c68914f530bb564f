// The pass before the split product: it scales, splits and tiles both operands, from any layout.
//
// A block owns whole rows, so it finds their largest values, error bounds and traits without
// waiting for another block. The block reads its rows twice. The second reading goes backwards, to
// start with what the cache still holds.
#include <cuda_fp16.h>

#include "kernels/block.cuh"
#include "kernels/gemm/slab.cuh"
#include "kernels/gemm/traits.cuh"

namespace gs {
namespace {

// Where neighbouring rows are adjacent in memory, a block with fewer rows would waste part of each
// memory access. With more rows, a multiprocessor would hold only one block and idle at its
// barriers.
constexpr int block_rows = 16;
constexpr int threads = block_rows * warp_lanes;
static_assert(block_rows == GS_PATCH_SIDE, "a block writes one byte of traits");

// A row's largest value is scaled into [2^top_exponent, 2^(top_exponent + 1)).
constexpr int top_exponent = 14;
// The most that rounding to a subnormal half can lose, which is half the spacing of subnormals.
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

// One thread's share of a row, whose chunks are dealt out to 32 threads. Threads are assigned so
// that neighbours together write whole cores.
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
};

// What a thread has seen of its row.
struct Findings {
    float largest; // The largest magnitude in the whole row.
    // The most that the halves can lose, summed over the values that are too small to trust.
    float error;
    int non_zero_count;
    int last_non_zero_place;
    bool has_fraction;
    bool has_low_halves;

    // Counts non-zeros and looks for fractions. Most rows show in their first chunk that they are
    // neither sparse nor whole numbers, and need no further inspection.
    __device__ void inspect(size_t chunk, const Chunk &values) {
        if (non_zero_count > 1 && has_fraction) {
            return;
        }
        unrolled<chunk_depth>([&](int k) {
            const float value = values.at[k];
            non_zero_count += value != 0;
            last_non_zero_place =
                value != 0 ? static_cast<int>(chunk) * chunk_depth + k : last_non_zero_place;
            has_fraction |= value != truncf(value);
        });
    }

    // Combines the findings of a warp whose lanes hold shares of one row. The place of the last
    // non-zero is valid only if the row has exactly one.
    __device__ Findings combined() const {
        return {largest,
                warp_sum(error),
                warp_sum(non_zero_count),
                static_cast<int>(warp_sum<warp_lanes, unsigned>(last_non_zero_place)),
                __any_sync(all_lanes, has_fraction) != 0,
                __any_sync(all_lanes, has_low_halves) != 0};
    }

    __device__ unsigned traits() const {
        if (!isfinite(largest)) {
            return not_finite;
        }
        if (non_zero_count <= 1) {
            return non_zero_count == 1 ? lone : 0;
        }
        const unsigned traits = summed | (has_low_halves ? Trait::has_low_halves : 0);
        if (has_fraction) {
            return traits;
        }
        if (largest < whole_split_limit) {
            return traits | whole | (has_low_halves ? whole_in_two_halves : 0);
        }
        return traits | whole | (largest < whole_sum_limit ? whole_of_24_bits : whole_past_24_bits);
    }

    // Returns the smallest result that can absorb the row's error. The error is multiplied by
    // values of up to 2^15, and may take an eighth of the allowed relative error, depth 2^-24,
    // which gives the factor 2^42 / depth. A row with at most one non-zero needs no sums, so its
    // bound of -infinity cancels any column's.
    __device__ float error_bound(float depth) const {
        if (non_zero_count <= 1) {
            return -INFINITY;
        }
        return !has_fraction && largest < whole_split_limit ? 0 : error * 0x1p42F / depth;
    }
};

__device__ inline int exponent_for(float largest) {
    return largest > 0 && isfinite(largest) ? ilogbf(largest) - top_exponent : 0;
}

__device__ inline void split_chunk(char *to, const Chunk &values, PowerOfTwo scale,
                                   float min_trusted, Findings &findings) {
    Vector<__half, chunk_depth> high;
    Vector<__half, chunk_depth> low;
    unrolled<chunk_depth>([&](int k) {
        const float value = scale.times(values.at[k]);
        high.at[k] = value;
        const float rest = value - static_cast<float>(high.at[k]);
        low.at[k] = rest;
        findings.has_low_halves |= rest != 0;
        if (fabsf(value) < min_trusted && values.at[k] != 0) {
            findings.error += fminf(fmaxf(fabsf(value), 0x1p-100F), max_absolute_error);
        }
    });
    *reinterpret_cast<decltype(high) *>(to) = high;
    *reinterpret_cast<decltype(low) *>(to + half_slab_bytes) = low;
}

struct Shared {
    // The padding keeps the rows of a warp's threads in different banks.
    unsigned largest_bits[block_rows][warp_lanes + 1];
    Findings findings[block_rows][warp_lanes + 1];
    unsigned traits;
};

// Reads the row for the first time, to find its largest magnitude and what kind of values it has.
__device__ inline Findings inspect_row(const RowShare &share, size_t chunk_count, Shared &shared) {
    Findings findings = {};
    unsigned bits = 0;
    share.for_each(chunk_count, false, [&](size_t chunk, const Chunk &values) {
        unrolled<chunk_depth>(
            [&](int k) { bits = greater(bits, __float_as_uint(values.at[k]) << 1); });
        findings.inspect(chunk, values);
    });
    shared.largest_bits[share.row_in_block][share.member] = bits;
    __syncthreads();
    unrolled<warp_lanes>(
        [&](int k) { bits = greater(bits, shared.largest_bits[share.row_in_block][k]); });
    findings.largest = __uint_as_float(bits >> 1);
    return findings;
}

// Each warp combines the findings for one of the block's rows and writes them to the survey. The
// block's rows start at `first_row` of their tile.
__device__ inline void write_survey(gs_tile_survey &survey, int first_row, float depth,
                                    Shared &shared) {
    const Findings findings = shared.findings[warp_index()][lane_index()].combined();
    if (lane_index() == 0) {
        const int row = first_row + warp_index();
        survey.scales[row] = {exponent_for(findings.largest), findings.error_bound(depth)};
        survey.lone_places[row] = findings.non_zero_count == 1 ? findings.last_non_zero_place : -1;
        atomicOr(&shared.traits, findings.traits());
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        survey.traits[first_row / block_rows] = shared.traits;
    }
}

struct Params {
    Operand operands[2];
    Batches batches;
    size_t depth;
};

__global__ void __launch_bounds__(threads, 1024 / threads)
    split_rows(const __grid_constant__ Params params) {
    __shared__ Shared shared;
    if (threadIdx.x == 0) {
        shared.traits = 0;
    }
    const bool is_second = blockIdx.x >= params.operands[0].block_count;
    const Operand &operand = params.operands[is_second];
    const size_t block = blockIdx.x - (is_second ? params.operands[0].block_count : 0);
    const auto [batch, block_in_matrix] = operand.blocks_per_matrix.divide(block);

    const Matrix matrix = params.batches[batch].of(operand.matrices);
    const bool runs_along_k = llabs(matrix.column_stride) <= llabs(matrix.row_stride);
    const int thread = static_cast<int>(threadIdx.x);
    constexpr int group_threads = core_rows * warp_lanes;
    const int row_in_block = runs_along_k ? thread / group_threads * core_rows + thread % core_rows
                                          : thread % block_rows;
    const size_t row = block_in_matrix * block_rows + row_in_block;
    const RowShare share = {
        matrix.from(row, 0), row < operand.rows ? params.depth : 0, row_in_block,
        runs_along_k ? thread % group_threads / core_rows : thread / block_rows};
    const size_t slab_count = ceil_div<size_t>(params.depth, GS_SLAB_DEPTH);
    Findings findings = inspect_row(share, slab_count * slab_chunks, shared);

    const size_t tile = block * block_rows / GS_TILE_SIDE;
    const auto first_row = static_cast<int>(block * block_rows % GS_TILE_SIDE);
    char *slabs = operand.split.slabs + tile * slab_count * GS_SLAB_BYTES;
    const auto depth = static_cast<float>(params.depth);
    // A scaled value of at least min_trusted loses at most a quarter of the product's allowed
    // error. What smaller values lose goes into the row's error bound.
    const float min_trusted = fmaxf(2 / depth, min_normal_half);
    const PowerOfTwo scale(-exponent_for(findings.largest));
    share.for_each(slab_count * slab_chunks, true, [&](size_t chunk, const Chunk &values) {
        char *to = slabs + chunk / slab_chunks * GS_SLAB_BYTES +
                   chunk_offset(first_row + row_in_block, static_cast<int>(chunk % slab_chunks));
        split_chunk(to, values, scale, min_trusted, findings);
    });
    shared.findings[row_in_block][share.member] = findings;
    __syncthreads();
    write_survey(operand.split.surveys[tile], first_row, depth, shared);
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
    const Params params = {{operand_of(split_a, *product, product->a, product->m),
                            operand_of(split_b, *product, product->b, product->n)},
                           Batches(*product),
                           product->k};
    const size_t blocks = params.operands[0].block_count + params.operands[1].block_count;
    return launch_kernel(split_rows, {static_cast<unsigned>(blocks), threads}, stream, params);
}
