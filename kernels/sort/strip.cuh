// Sorting networks for a *strip*: a few items in one thread's registers. Every index is a constant
// after unrolling, which is what keeps the items in registers.
#pragma once

#include "kernels/common.cuh"

namespace gs {

constexpr int max_strip_length = 32;

template <typename Item>
__device__ void order(Item &low, Item &high) {
    const Item least = high < low ? high : low;
    // The XOR recovers the greater item. A second selection would make the compiler repeat the
    // comparison.
    high = high ^ low ^ least;
    low = least;
}

__device__ inline void order(uint32_t &low, uint32_t &high) {
    const uint32_t least = min(low, high);
    high = max(low, high);
    low = least;
}

// Batcher's odd-even merge of two sorted halves, whose items lie `stride` apart within `span`
// places, a power of two. Only the places from `begin` to `end` hold items. The other places count
// as infinitely small or large, so their comparators drop out.
template <int first, int span, int stride, int begin, int end, typename Item>
__device__ __forceinline__ void merge_odd_even(Item *items) {
    if constexpr (2 * stride < span) {
        merge_odd_even<first, span, 2 * stride, begin, end>(items);
        merge_odd_even<first + stride, span, 2 * stride, begin, end>(items);
#pragma unroll
        for (int i = first + stride; i + stride < lesser(first + span, end); i += 2 * stride) {
            if (i >= begin) {
                order(items[i - begin], items[i + stride - begin]);
            }
        }
    } else if constexpr (first >= begin && first + stride < end) {
        order(items[first - begin], items[first + stride - begin]);
    }
}

template <int count, int first = 0, int span = max_strip_length, typename Item>
__device__ __forceinline__ void sort_strip(Item *items) {
    if constexpr (span > 1 && first < count) {
        sort_strip<count, first, span / 2>(items);
        if constexpr (first + span / 2 < count) {
            sort_strip<count, first + span / 2, span / 2>(items);
            merge_odd_even<first, span, 1, 0, count>(items);
        }
    }
}

// Sorts `count` items whose two halves are each sorted already.
template <int count, typename Item>
__device__ __forceinline__ void merge_halves(Item *items) {
    constexpr int begin = (max_strip_length - count) / 2;
    merge_odd_even<0, max_strip_length, 1, begin, begin + count>(items);
}

// Makes rounds of exchanges between neighbours, which sort any disordered stretch of up to `rounds`
// items at a fraction of a full network's cost. Returns whether the strip is then sorted.
template <int count, int rounds, typename Item>
__device__ __forceinline__ bool exchange_neighbours(Item *items) {
    unrolled<rounds>([&](int round) {
#pragma unroll
        for (int i = round % 2; i + 1 < count; i += 2) {
            order(items[i], items[i + 1]);
        }
    });
    bool is_sorted = true;
#pragma unroll
    for (int i = rounds % 2; i + 1 < count; i += 2) {
        is_sorted &= !(items[i + 1] < items[i]);
    }
    return is_sorted;
}

} // namespace gs
