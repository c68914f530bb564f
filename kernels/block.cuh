// Scans and reductions over a warp or a block. They are written here, rather than taken from CUB,
// so that a block's size can be chosen at run time.
#pragma once

#include "kernels/ptx.cuh"

namespace gs {

__device__ inline int lane_index() {
    return thread_index() % warp_lanes;
}

__device__ inline int warp_index() {
    return thread_index() / warp_lanes;
}

template <typename T>
__device__ T warp_inclusive_sum(T value) {
    const int lane = lane_index();
#pragma unroll
    for (int distance = 1; distance < warp_lanes; distance *= 2) {
        const T before = __shfl_up_sync(all_lanes, value, distance);
        value += lane >= distance ? before : 0;
    }
    return value;
}

template <typename Word>
struct Range {
    Word low, high;
};

template <typename Word>
__device__ Word shuffle_xor(Word word, unsigned mask) {
    if constexpr (sizeof(Word) <= 8) {
        return __shfl_xor_sync(all_lanes, word, static_cast<int>(mask));
    } else {
        return Word{shuffle_xor(static_cast<uint64_t>(word >> 64), mask)} << 64 |
               shuffle_xor(static_cast<uint64_t>(word), mask);
    }
}

// Sums `value` over each aligned group of `lanes` lanes, and returns the sum to the whole group.
template <int lanes = warp_lanes, typename T>
__device__ T warp_sum(T value) {
#pragma unroll
    for (int mask = 1; mask < lanes; mask *= 2) {
        value += shuffle_xor(value, mask);
    }
    return value;
}

// Sums like the overload above, where `lanes` is a power of two that is known only at run time.
template <typename T>
__device__ T warp_sum(T value, int lanes) {
    for (int mask = 1; mask < lanes; mask *= 2) {
        value += shuffle_xor(value, mask);
    }
    return value;
}

// The lanes for which `is_wanted` holds write their values side by side at `to`, in lane order.
// Returns the number of values written.
template <typename T>
__device__ int warp_append(T *to, T value, bool is_wanted) {
    const unsigned wanted = __ballot_sync(all_lanes, is_wanted);
    if (is_wanted) {
        to[__popc(wanted & ((1U << lane_index()) - 1))] = value;
    }
    return __popc(wanted);
}

template <typename Word>
__device__ Range<Word> warp_range(Range<Word> range) {
#pragma unroll 1
    for (int lanes = 1; lanes < warp_lanes; lanes *= 2) {
        range = {lesser(range.low, shuffle_xor(range.low, lanes)),
                 greater(range.high, shuffle_xor(range.high, lanes))};
    }
    return range;
}

// Each of the three block_ functions below contains one barrier. The caller must pass another
// barrier before it uses `per_warp` again.

template <typename Word>
__device__ Range<Word> block_range(Range<Word> range, Range<Word> *per_warp) {
    range = warp_range(range);
    if (lane_index() == 0) {
        per_warp[warp_index()] = range;
    }
    __syncthreads();
    return warp_range(per_warp[lane_index() * warp_lanes < thread_count() ? lane_index() : 0]);
}

// The block must have exactly `warps` warps.
template <typename T, int warps>
__device__ T block_sum(T value, T (&per_warp)[warps]) {
    value = warp_sum(value);
    if (lane_index() == 0) {
        per_warp[warp_index()] = value;
    }
    __syncthreads();
    T total = 0;
    unrolled<warps>([&](int warp) { total += per_warp[warp]; });
    return total;
}

template <typename T, int max_warps>
__device__ T block_exclusive_sum(T value, T (&per_warp)[max_warps]) {
    const T inclusive = warp_inclusive_sum(value);
    const int thread = thread_index();
    if (thread % warp_lanes == warp_lanes - 1) {
        per_warp[thread / warp_lanes] = inclusive;
    }
    __syncthreads();
    const T before = thread % max_warps < thread / warp_lanes ? per_warp[thread % max_warps] : 0;
    return warp_sum<max_warps>(before) + inclusive - value;
}

} // namespace gs
