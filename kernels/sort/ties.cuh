// Makes a finished sort of floats stable. Equal keys have equal bits, except for zeros and NaNs, so
// it is enough to write the zeros and NaNs again in their original order.
#pragma once

#include "kernels/block.cuh"
#include "kernels/indexing.cuh"
#include "kernels/sort/params.h"

namespace gs::ties {

// This many loads for each thread keep memory busy.
constexpr int loads_in_flight = 8;
// This many chunks, a warp for each, fill a large card, yet each warp can quickly sum the counts of
// the others.
constexpr size_t max_chunks = 8192;
// A chunk is no shorter than the partition sort's smallest tile, so that sort's scratch has room
// for the counts.
constexpr size_t min_chunk_length = 2304;

struct Counts {
    uint64_t before_zero;
    uint64_t zeros;
    uint64_t nans;
};

// The rows, cut into chunks. Each warp takes one chunk.
template <typename Key>
struct Chunks {
    gs_codec codec;
    size_t row_length;
    size_t per_row;
    size_t count;
    size_t length;
    const Key *keys;
    Key *result;
    Counts *counts;

    static __device__ size_t own() {
        return grid_thread() / warp_lanes;
    }

    // The whole warp calls visit(key, is_before_zero, is_zero, is_nan) for 32 keys at a time.
    template <typename Visit>
    __device__ void for_each_key(Visit visit) const {
        const Key *row = keys + own() / per_row * row_length;
        const size_t begin = own() % per_row * length;
        const size_t end = lesser(begin + length, row_length);
        const uint64_t zero_rank = gs_rank(&codec, 0, sizeof(Key));
        for (size_t first = begin; first < end; first += size_t{loads_in_flight} * warp_lanes) {
            const auto position_of = [&](int k) {
                return first + size_t{warp_lanes} * k + threadIdx.x % warp_lanes;
            };
            Key loaded[loads_in_flight];
            unrolled<loads_in_flight>(
                [&](int k) { loaded[k] = row[lesser(position_of(k), end - 1)]; });
            unrolled<loads_in_flight>([&](int k) {
                const bool exists = position_of(k) < end;
                const uint64_t rank = gs_rank(&codec, loaded[k], sizeof(Key));
                visit(loaded[k], exists && rank < zero_rank, exists && rank == zero_rank,
                      exists && rank == gs_all_bits(sizeof(Key)));
            });
        }
    }
};

__device__ inline Counts warp_total(Counts counts) {
    return {warp_sum(counts.before_zero), warp_sum(counts.zeros), warp_sum(counts.nans)};
}

template <typename Key>
__global__ void __launch_bounds__(block_threads)
    count_ties(const __grid_constant__ Chunks<Key> chunks) {
    if (chunks.own() >= chunks.count) {
        return;
    }
    Counts counts{};
    chunks.for_each_key([&](Key /*key*/, bool is_before_zero, bool is_zero, bool is_nan) {
        counts = {counts.before_zero + is_before_zero, counts.zeros + is_zero,
                  counts.nans + is_nan};
    });
    counts = warp_total(counts);
    if (threadIdx.x % warp_lanes == 0) {
        chunks.counts[chunks.own()] = counts;
    }
}

template <typename Key>
__global__ void __launch_bounds__(block_threads)
    rewrite_ties(const __grid_constant__ Chunks<Key> chunks) {
    const size_t own = chunks.own();
    if (own >= chunks.count || chunks.counts[own].zeros + chunks.counts[own].nans == 0) {
        return;
    }
    const size_t row = own / chunks.per_row;
    const unsigned lane = threadIdx.x % warp_lanes;
    // The three sums differ in scope: `before_zero` covers the whole row, `zeros` the earlier
    // chunks, and `nans` this chunk and the later ones.
    Counts sums{};
    for (size_t i = row * chunks.per_row + lane; i < (row + 1) * chunks.per_row; i += warp_lanes) {
        const Counts counts = chunks.counts[i];
        sums = {sums.before_zero + counts.before_zero, sums.zeros + (i < own ? counts.zeros : 0),
                sums.nans + (i < own ? 0 : counts.nans)};
    }
    sums = warp_total(sums);

    Key *zeros = chunks.result + row * chunks.row_length + sums.before_zero + sums.zeros;
    Key *nans = chunks.result + (row + 1) * chunks.row_length - sums.nans;
    chunks.for_each_key([&](Key key, bool /*is_before_zero*/, bool is_zero, bool is_nan) {
        zeros += warp_append(zeros, key, is_zero);
        nans += warp_append(nans, key, is_nan);
    });
}

// params.result must already be sorted by code, and params.keys must be intact. The scratch must
// hold the counts of each chunk: one Counts for each min_chunk_length keys or part of them, and at
// most 192 KiB for a row.
template <typename Key>
cudaError_t restore_order(const gs_sort_params &params, cudaStream_t stream) {
    const size_t per_row = lesser(ceil_div(params.row_length, min_chunk_length),
                                  ceil_div(max_chunks, params.row_count));
    const Chunks<Key> chunks{params.codec,
                             params.row_length,
                             per_row,
                             per_row * params.row_count,
                             ceil_div(params.row_length, per_row * warp_lanes) * warp_lanes,
                             static_cast<const Key *>(params.keys),
                             static_cast<Key *>(params.result),
                             static_cast<Counts *>(params.scratch)};
    const size_t threads = chunks.count * warp_lanes;
    GS_CUDA_TRY(launch_threads(count_ties<Key>, threads, stream, chunks));
    return launch_threads(rewrite_ties<Key>, threads, stream, chunks);
}

} // namespace gs::ties
