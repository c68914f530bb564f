// The counting sort's *exact histograms*, which have a counter in shared memory for each value of a
// key. There is one type for each width of key and kind of card, since the size of shared memory
// and the cost of colliding atomics set the speed.
//
// A thread calls `add` for each of its keys and then `finish`. After a barrier, `total` gives the
// block's count of a key. Blocks along x read the same keys, and each counts one of `slice_count`
// slices of the possible values.
#pragma once

#include "kernels/common.cuh"

namespace gs {

template <typename Key>
constexpr unsigned code_count = 1U << 8 * sizeof(Key);

// Each lane has its own counters, in its own bank, so no two atomics of a warp ever collide.
struct ByteHistogram {
    using Key = uint8_t;
    static constexpr unsigned threads = 256;
    static constexpr unsigned slice_count = 1;
    static constexpr unsigned counter_count = code_count<Key> * warp_lanes;

    uint32_t *counters;

    __device__ void add(unsigned key) const {
        atomicAdd(&counters[key * warp_lanes + threadIdx.x % warp_lanes], 1);
    }

    __device__ void finish() const {}

    __device__ uint32_t total(unsigned key) const {
        uint32_t sum = 0;
        for (unsigned lane = 0; lane < warp_lanes; lane++) {
            sum += counters[key * warp_lanes + (lane + key) % warp_lanes];
        }
        return sum;
    }
};

// No card has the shared memory for 65,536 counters, so a block counts only the keys whose low bits
// match its slice. Slicing by the low bits spreads a narrow range over all blocks, and the repeated
// reads of a key come from the cache. From Ampere on, the hardware merges a warp's increments of
// one counter, which it would not do for counters packed two to a word.
template <unsigned slices>
struct SlicedHistogram {
    using Key = uint16_t;
    static constexpr unsigned threads = 1024;
    static constexpr unsigned slice_count = slices;
    // A last counter takes the keys of other slices, which is cheaper than a branch for each key.
    static constexpr unsigned counter_count = code_count<Key> / slices + 1;

    uint32_t *counters;

    static __device__ bool takes(unsigned key) {
        return key % slices == blockIdx.x % slices;
    }

    __device__ void add(unsigned key) const {
        atomicAdd(&counters[takes(key) ? key / slices : counter_count - 1], 1);
    }

    __device__ void finish() const {}

    __device__ uint32_t total(unsigned key) const {
        return counters[key / slices];
    }
};

// Turing serialises colliding atomics, so each thread counts its two latest distinct keys in
// registers. A key that is common enough to collide is then seldom written to shared memory.
struct TuringHistogram : SlicedHistogram<4> {
    static constexpr unsigned counter_count = code_count<Key> / slice_count;

    struct Pending {
        unsigned key;
        uint32_t count;
    };

    Pending latest{};
    Pending earlier{};

    __device__ void write(Pending pending) const {
        if (pending.count > 0) {
            atomicAdd(&counters[pending.key / slice_count], pending.count);
        }
    }

    __device__ void add(unsigned key) {
        if (!takes(key)) {
            return;
        }
        if (key != latest.key) {
            if (key != earlier.key) {
                write(earlier);
                earlier = {key, 0};
            }
            const Pending displaced = latest;
            latest = earlier;
            earlier = displaced;
        }
        latest.count++;
    }

    __device__ void finish() const {
        write(latest);
        write(earlier);
    }
};

} // namespace gs
