// Moves *outliers*, the words that a count of values has no counter for, while the others are being
// counted. So nothing has to read the keys again.
#pragma once

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// Outliers that a warp has gathered in its part of the tables. The warp claims room for hundreds at
// a time, writes them in whole lines, and never waits for another warp.
template <typename Word>
struct Outliers {
    static constexpr int capacity = warp_lanes * Shared<Word>::cells_offset / sizeof(Word);
    static_assert(capacity >= Share<Word>::count);

    int count = 0;

    static __device__ Word *words() {
        return Shared<Word>::template table<Word>() + warp_index() * capacity;
    }

    // Gathers the words of `share` whose bits are set in `wanted`. The lanes that find no room wait
    // for a flush.
    template <typename Write>
    __device__ void add(const Share<Word> &share, uint32_t wanted, Write write) {
#pragma unroll 1
        while (__any_sync(all_lanes, wanted != 0)) {
            const int own_count = __popc(wanted);
            const int end = count + warp_inclusive_sum(own_count);
            const int fitting_lanes = __popc(__ballot_sync(all_lanes, end <= capacity));
            if (end <= capacity) {
                Word *to = words() + (end - own_count);
                unrolled<Share<Word>::count>([&](int k) {
                    if (wanted >> k & 1) {
                        *to++ = share.words[k];
                    }
                });
                wanted = 0;
            }
            if (fitting_lanes == warp_lanes) {
                count = __shfl_sync(all_lanes, end, warp_lanes - 1);
                return;
            }
            count = __shfl_sync(all_lanes, end - own_count, fitting_lanes);
            flush(write);
        }
    }

    // The whole warp calls write(words, count).
    template <typename Write>
    __device__ void flush(Write write) {
        if (count > 0) {
            __syncwarp();
            write(words(), count);
            __syncwarp();
            count = 0;
        }
    }
};

// A warp adds `count` to a counter, and learns its earlier value.
__device__ inline size_t claim_for_warp(Counter *counter, int count) {
    const Counter earlier = lane_index() == 0 && count > 0 ? atomicAdd(counter, count) : 0;
    return __shfl_sync(all_lanes, earlier, 0);
}

// A warp writes outliers of an exact histogram, and counts them. Their two buckets lie at the ends
// of the segment, so they can be filled from those ends inwards before their sizes are known.
template <typename Params, typename Word>
__device__ void write_outliers(const Params &params, const Span<Word> &span, const Word *words,
                               int count) {
    const Tile<Word> &tile = span.tile;
    const auto is_below = [&](int i) {
        return i < count && words[i] < tile.linear_buckets.range.low;
    };
    int below_count = 0;
#pragma unroll 1
    for (int i = lane_index(); i < count; i += warp_lanes) {
        below_count += is_below(i) ? 1 : 0;
    }
    below_count = warp_sum(below_count);
    const int above_count = count - below_count;

    Counter *sizes = params.counters_at(tile.segment_first);
    Word *buffer = params.buffer(place_after(tile.place));
    Word *below = buffer + tile.segment_first + claim_for_warp(sizes, below_count);
    Word *above = buffer + (span.segment_end - above_count) -
                  claim_for_warp(sizes + tile.bucket_count - 1, above_count);
#pragma unroll 1
    for (int i = lane_index(); i - lane_index() < count; i += warp_lanes) {
        const Word word = words[lesser(i, count - 1)];
        below += warp_append(below, word, is_below(i));
        above += warp_append(above, word, i < count && !is_below(i));
    }
}

} // namespace gs::partition
