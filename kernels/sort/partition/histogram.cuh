// Counting sorts in shared memory. The atomic that counts a word also ranks it within its bin, so
// one scan of the counts then places every word.
#pragma once

#include "kernels/sort/partition/shared.cuh"

namespace gs::partition {

// A slot is a counter's offset in bytes, which saves a shift at each use.
using Slot = uint32_t;

__device__ inline Slot slot_of(uint32_t counter) {
    return counter * sizeof(uint32_t);
}

// Counters in shared memory. They may take at most 64 KiB, so that a slot fits in half a receipt.
struct Counters {
    uint32_t *counters;

    __device__ uint32_t &at(Slot slot) const {
        return *reinterpret_cast<uint32_t *>(reinterpret_cast<char *>(counters) + slot);
    }

    // Counts a word, and returns a *receipt*. The receipt's upper half is the slot, and its lower
    // half is the number of words that were counted there before.
    __device__ uint32_t add(Slot slot) const {
        return (slot << 16) + atomicAdd(&at(slot), 1);
    }

    // Returns a word's position in the tile. The counts must have been turned into starts.
    __device__ uint32_t redeem(uint32_t receipt) const {
        return at(receipt >> 16) + (receipt & 0xFFFF);
    }
};

__device__ inline uint32_t sum_of(uint4 counts) {
    return counts.x + counts.y + counts.z + counts.w;
}

__device__ inline uint4 starts_of(uint4 counts, uint32_t first) {
    return {first, first + counts.x, first + counts.x + counts.y,
            first + counts.x + counts.y + counts.z};
}

// Counters that a block clears and scans together, with `per_thread` neighbouring counters for each
// thread. Only the first `count` counters are in use.
template <typename Word, int per_thread>
struct Histogram : Counters {
    int count;

    __device__ void clear() const {
        for_own_vectors([](uint4 &counts) { counts = {}; });
    }

    // Turns counts into starts, with a barrier before and after. The counts are read twice, since
    // the tile leaves no registers to keep them in.
    __device__ void scan() const {
        __syncthreads();
        uint32_t sum = 0;
        for_own_vectors([&](uint4 counts) { sum += sum_of(counts); });
        uint32_t start = block_exclusive_sum(sum, Shared<Word>::fixed().warp_sums);
        for_own_vectors([&](uint4 &vector) {
            const uint4 counts = vector;
            vector = starts_of(counts, start);
            start += sum_of(counts);
        });
        __syncthreads();
    }

  private:
    template <typename Visit>
    __device__ void for_own_vectors(Visit visit) const {
        const int first = thread_index() * per_thread;
        if (first < count) {
            auto *vectors = reinterpret_cast<uint4 *>(counters + first);
            // With more than three vectors in flight, a leaf's words would be spilled.
            [[maybe_unused]] constexpr int in_flight = per_thread > 12 ? 1 : 3;
#pragma unroll in_flight
            for (int v = 0; v < per_thread / 4; v++) {
                visit(vectors[v]);
            }
        }
    }
};

} // namespace gs::partition
