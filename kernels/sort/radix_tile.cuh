// Block-level pieces of the radix sort, which count, sort and store one *tile* of a row's keys.
//
// A pass turns each key into an *item* of 32 bits. The item's low byte is the digit to sort by, and
// its other bits are whatever the pass has to carry. A Pass has these members:
//
//     load(tile, offset)            returns the item of the key at that offset in the tile
//     store(tile, item, position)   writes the item to its new position in the row
//     has_values                    if true, the item is the offset above the digit, and `store` is
//                                   given the key's entry in the array `values` instead
#pragma once

#include "kernels/block.cuh"
#include "kernels/sort/radix.h"

namespace gs::radix {

constexpr unsigned digit_count = GS_RADIX_DIGITS;
constexpr unsigned threads = 512;
constexpr unsigned warps = threads / warp_lanes;

struct Tile {
    uint32_t first; // A position in the row.
    uint32_t size;
};

struct alignas(16) Counters {
    uint32_t of_warps[warps][digit_count];
    // For each digit, the distance from an item's place in the sorted tile to its position in the
    // row.
    uint32_t shifts[digit_count];
    uint32_t per_warp[warps];
};

__device__ inline unsigned digit_of(uint32_t item) {
    return item % digit_count;
}

// Thread d looks after digit d, wherever each digit has a value of its own.
__device__ inline bool has_digit() {
    return thread_index() < static_cast<int>(digit_count);
}

// A thread's share of a tile. Each warp takes its own part of the tile, 32 neighbours at a time.
// Padding has the last digit and the last offsets, so it stays behind every key of the row.
template <unsigned depth>
struct Share {
    uint32_t items[depth];

    static __device__ unsigned warp_start() {
        return warp_index() * depth * warp_lanes;
    }

    template <typename Pass>
    __device__ Share(const Pass &pass, Tile tile) {
        const unsigned first = warp_start() + lane_index();
        if (tile.size == depth * threads) {
            unrolled<depth>([&](size_t k) { items[k] = pass.load(tile, first + k * warp_lanes); });
            return;
        }
        // Padding rereads the last key, since a branch would keep the loads from overlapping.
        unrolled<depth>([&](unsigned k) {
            const unsigned offset = first + k * warp_lanes;
            const unsigned padding = offset < tile.size ? 0 : digit_count - 1;
            items[k] = pass.load(tile, lesser(offset, tile.size - 1)) | padding;
        });
    }

    __device__ void count(uint32_t *counts) const {
        unrolled<depth>([&](int k) { atomicAdd(&counts[digit_of(items[k])], 1U); });
    }

    // Writes the warp's items in order, each to the next of the places for its digit.
    __device__ void stage(uint32_t *next_places, uint32_t *staged) const {
        const unsigned lane = lane_index();
        unrolled<depth>([&](int k) {
            const unsigned digit = digit_of(items[k]);
            const unsigned peers = match_low_byte(digit);
            const uint32_t place = next_places[digit] + __popc(peers & ((1U << lane) - 1));
            __syncwarp();
            if (peers >> lane == 1) { // The last of the peers.
                next_places[digit] = place + 1;
            }
            __syncwarp();
            staged[place] = items[k];
        });
    }
};

// The items of a sorted tile that have one digit.
struct Run {
    uint32_t place;
    uint32_t count;
};

// Turns each warp's counts into the places in the sorted tile where that warp's items start.
__device__ inline Run assign_places(Counters &counters) {
    const unsigned digit = thread_index();
    uint32_t total = 0;
    if (has_digit()) {
        unrolled<warps>([&](int warp) { total += counters.of_warps[warp][digit]; });
    }
    const Run run{block_exclusive_sum(total, counters.per_warp), total};
    if (has_digit()) {
        uint32_t place = run.place;
        unrolled<warps>([&](int warp) {
            const uint32_t count = counters.of_warps[warp][digit];
            counters.of_warps[warp][digit] = place;
            place += count;
        });
    }
    return run;
}

// Sorts the tile's items by digit into `staged`, stably. Returns the run of this thread's digit.
template <unsigned depth, typename Pass>
__device__ Run sort_tile(const Pass &pass, Tile tile, Counters &counters, uint32_t *staged) {
    const Share<depth> share(pass, tile);
    uint32_t *of_warp = counters.of_warps[warp_index()];
    unrolled<digit_count / warp_lanes>([&](int k) { of_warp[k * warp_lanes + lane_index()] = 0; });
    __syncwarp();
    share.count(of_warp);
    __syncthreads();
    const Run run = assign_places(counters);
    __syncthreads();
    if (share.warp_start() < tile.size) {
        share.stage(of_warp, staged);
    }
    return run;
}

// Writes out a sorted tile. The run of this thread's digit goes to position `cursor` in the row.
//
// Values take the items' place in `staged` only now, so that sorting the tile needs neither
// registers nor shared memory for them.
template <unsigned depth, typename Pass>
__device__ void store_tile(const Pass &pass, Tile tile, Run run, uint32_t cursor,
                           Counters &counters, uint32_t *staged) {
    const unsigned thread = thread_index();
    const auto place_of = [&](unsigned k) { return k * threads + thread; };
    if (has_digit()) {
        counters.shifts[thread] = cursor - run.place;
    }
    [[maybe_unused]] uint32_t values[depth];
    if constexpr (Pass::has_values) {
        unrolled<depth>([&](unsigned k) {
            values[k] = (pass.values + tile.first)[lesser(place_of(k), tile.size - 1)];
        });
    }
    __syncthreads();
    uint32_t items[depth];
    unrolled<depth>([&](unsigned k) { items[k] = staged[place_of(k)]; });
    if constexpr (Pass::has_values) {
        unrolled<depth>([&](unsigned k) { staged[place_of(k)] = values[k]; });
        __syncthreads();
    }

    const auto store = [&](unsigned k) {
        pass.store(tile, Pass::has_values ? staged[items[k] / digit_count] : items[k],
                   counters.shifts[digit_of(items[k])] + place_of(k));
    };
    if (tile.size == depth * threads) {
        unrolled<depth>(store);
        return;
    }
    unrolled<depth>([&](unsigned k) {
        if (place_of(k) < tile.size) {
            store(k);
        }
    });
}

} // namespace gs::radix
