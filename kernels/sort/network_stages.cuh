// A bitonic sort of items in registers. The number of threads is a power of two, and each thread
// holds one strip of the items.
//
// Most comparators fall within a strip, where they cost no data movement. A strip may have any even
// length, which is how rows avoid being padded to a power of two. Only the work within a strip is
// unrolled, so one kernel serves any number of threads.
#pragma once

#include "kernels/block.cuh"
#include "kernels/sort/strip.cuh"

namespace gs {

// A 64-bit rank and a position, in three registers.
struct WideItem {
    uint32_t position;
    uint32_t low;
    uint32_t high;

    __device__ bool operator<(const WideItem &other) const {
        return is_less({position, low, high}, {other.position, other.low, other.high});
    }

    __device__ WideItem operator^(const WideItem &other) const {
        return {position ^ other.position, low ^ other.low, high ^ other.high};
    }
};

__device__ inline WideItem shuffle_xor(WideItem item, unsigned mask) {
    return {shuffle_xor(item.position, mask), shuffle_xor(item.low, mask),
            shuffle_xor(item.high, mask)};
}

// Returns one thread's side of a comparator: the greater or the lesser of the two items.
template <typename Item>
__device__ Item keep(bool wants_greater, Item mine, Item other) {
    return (other < mine) != wants_greater ? other : mine;
}

__device__ inline uint32_t keep(bool wants_greater, uint32_t mine, uint32_t other) {
    return wants_greater ? max(mine, other) : min(mine, other);
}

template <int count, typename Item>
__device__ __forceinline__ void sort_bitonic_strip(Item *items) {
    if constexpr (count % 2 == 0) {
#pragma unroll
        for (int i = 0; i < count / 2; i++) {
            order(items[i], items[i + count / 2]);
        }
        sort_bitonic_strip<count / 2>(items);
        sort_bitonic_strip<count / 2>(items + count / 2);
    } else {
        sort_strip<count>(items);
    }
}

// Shared memory in which each warp of a block has room for its strips.
template <typename Item>
struct WarpBuffers {
    char *first;
    unsigned bytes_per_warp;

    // Returns the address of a thread's item 0. Item k lies k * warp_lanes items further on.
    __device__ Item *strip_of(unsigned thread) const {
        return reinterpret_cast<Item *>(first + size_t{thread / warp_lanes} * bytes_per_warp) +
               thread % warp_lanes;
    }
};

// Compares each item with the item of the same index in the thread `distance` away. The stage that
// opens a merge is mirrored instead, first item against last, which lets all runs ascend.
template <bool is_mirrored, int count, typename Item>
__device__ __forceinline__ void compare_across(Item (&items)[count], unsigned distance,
                                               WarpBuffers<Item> buffers) {
    const unsigned mask = is_mirrored ? 2 * distance - 1 : distance;
    const bool is_upper = (threadIdx.x & distance) != 0;
    if (distance < warp_lanes) {
#pragma unroll
        for (int k = 0; k < count / 2; k++) {
            Item &front = items[k];
            Item &back = items[count - 1 - k];
            const Item for_front = shuffle_xor(is_mirrored ? back : front, mask);
            const Item for_back = shuffle_xor(is_mirrored ? front : back, mask);
            front = keep(is_upper, front, for_front);
            back = keep(is_upper, back, for_back);
        }
        return;
    }
    Item *mine = buffers.strip_of(threadIdx.x);
    const Item *theirs = buffers.strip_of(threadIdx.x ^ mask);
#pragma unroll
    for (size_t k = 0; k < count; k++) {
        mine[k * warp_lanes] = items[k];
    }
    __syncthreads();
#pragma unroll
    for (size_t k = 0; k < count; k++) {
        items[k] = keep(is_upper, items[k], theirs[(is_mirrored ? count - 1 - k : k) * warp_lanes]);
    }
    __syncthreads();
}

// Sorts the strips of each aligned group of threads as one sequence. The whole block must call
// together.
template <int count, typename Item>
__device__ __forceinline__ void sort_strips(Item (&items)[count], unsigned group_threads,
                                            WarpBuffers<Item> buffers) {
    static_assert(count % 2 == 0 && count <= max_strip_length);
    sort_strip<count>(items);
#pragma unroll 1
    for (unsigned run_threads = 1; run_threads < group_threads; run_threads *= 2) {
        compare_across<true>(items, run_threads, buffers);
#pragma unroll 1
        for (unsigned distance = run_threads / 2; distance > 0; distance /= 2) {
            compare_across<false>(items, distance, buffers);
        }
        sort_bitonic_strip<count>(items);
    }
}

} // namespace gs
