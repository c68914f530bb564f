// The second step of a round counts the words in every bucket. Knowing all the sizes before any
// word moves lets each bucket be placed where its keys belong in the result.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/histogram.cuh"

namespace gs::partition {

// Adds the keys at [tile.first, end) to their segment's counters. Warps stream through the keys
// without barriers. Each bucket's counter has several replicas, one for each lane if there is room,
// so that lanes do not collide in a bank. An extra bucket takes the padding.
template <typename Params, typename Word>
__device__ void count_buckets(const Params &params, const Tile<Word> &tile, size_t end) {
    const int room = thread_count() * counters_per_thread / (tile.bucket_count + 1);
    const int replicas = lesser(warp_lanes, 1 << (31 - __clz(room)));
    const Histogram<Word, counters_per_thread> histogram{{Shared<Word>::template arena<uint32_t>()},
                                                         (tile.bucket_count + 1) * replicas};
    histogram.clear();
    __syncthreads();

    for (size_t first = tile.first; first < end; first += tile_capacity<Word>()) {
        const Tile<Word> part = part_of(tile, first, end);
        // Only the narrowest buckets can depend on the bits of a carried value.
        auto share = Share<Word>::request(params, part, !tile.linear_buckets.is_coarse());
        share.accept(params, part);
        uint32_t buckets[Share<Word>::count] = {};
        if (!Params::has_indices && tile.method == Method::exact_histogram) {
            share.for_each([&](int k) {
                buckets[k] =
                    ExactHistogram<Word>{tile.linear_buckets.range}.bucket_of(share.words[k]);
            });
        } else {
            find_buckets<Params>(tile.linear_buckets, tile.method, share.words, buckets);
        }
        share.set_padding(buckets, uint32_t{tile.bucket_count});
        const Slot own_slot = slot_of(lane_index() & (replicas - 1));
        share.for_each(
            [&](int k) { atomicAdd(&histogram.at(buckets[k] * slot_of(replicas) + own_slot), 1); });
    }
    __syncthreads();

    for (int bucket = thread_index(); bucket < tile.bucket_count; bucket += thread_count()) {
        uint32_t sum = 0;
        for (int i = 0; i < replicas; i++) { // Each lane starts in a bank of its own.
            sum += histogram.counters[bucket * replicas + ((bucket + i) & (replicas - 1))];
        }
        if (sum > 0) {
            atomicAdd(&params.counters_at(tile.segment_first)[bucket], sum);
        }
    }
}

template <typename Word>
__device__ uint32_t segment_of_tile(const Segment<Word> *segments, uint32_t count, uint32_t tile) {
    uint32_t low = 0;
    for (uint32_t high = count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        (segments[middle].first_tile <= tile ? low : high) = middle;
    }
    return low;
}

// A block counts consecutive tiles, so that it seldom changes segment and has to add its counts to
// global memory. The block also lists those tiles for the move, after the held ones.
template <typename Params>
__device__ void count_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    const auto *segments = params.counted_segments;
    const auto first_tile_of = [&](size_t block) {
        return static_cast<uint32_t>(block * round.planned.counted.tiles() / gridDim.x);
    };
    const uint32_t end_tile = first_tile_of(blockIdx.x + 1);
    uint32_t tile = first_tile_of(blockIdx.x);
    for (uint32_t i = segment_of_tile(segments, round.planned.counted.segments(), tile);
         tile < end_tile; i++) {
        const auto segment = segments[i];
        const uint32_t stop = lesser(segment.first_tile + tile_count_of(segment), end_tile);
        for (uint32_t number = tile + thread_index(); number < stop; number += thread_count()) {
            params.tiles[round.planned.held.tiles() + number] = tile_of(segment, number);
        }
        // The first tile's description goes in shared memory, since the keys leave no registers.
        Tile<Word> &first_tile = Shared<Word>::fixed().counted;
        __syncthreads();
        if (thread_index() == 0) {
            first_tile = tile_of(segment, tile);
        }
        __syncthreads();
        const size_t end = tile_of(segment, stop).first;
        tile = stop;
        if constexpr (!Params::has_indices) {
            if (segment.method == Method::dictionary) {
                count_values(params, first_tile, end);
                continue;
            }
        }
        count_buckets(params, first_tile, end);
    }
}

// Turns a segment's counts into the bounds of its buckets.
template <typename Params, typename Word>
__device__ void scan_counters(const Params &params, const Segment<Word> &segment) {
    Counter *counters = params.counters_at(segment.first);
    const int count = segment.bucket_count + 1;
    const int per_thread = ceil_div(count, thread_count());
    const int begin = lesser(thread_index() * per_thread, count);
    const int end = lesser(begin + per_thread, count);
    Counter sum = 0;
    for (int i = begin; i < end; i++) {
        sum += counters[i];
    }
    Counter start = segment.first + block_exclusive_sum(sum, Shared<Word>::fixed().wide_warp_sums);
    for (int i = begin; i < end; i++) {
        const Counter size = counters[i];
        counters[i] = start;
        start += size;
    }
    __syncthreads();
}

template <typename Params>
__device__ void scan_segments(const Params &params, const Round &round) {
    for (uint32_t i = blockIdx.x; i < round.planned.counted.segments(); i += gridDim.x) {
        const auto segment = params.counted_segments[i];
        if constexpr (!Params::has_indices) {
            if (segment.method == Method::dictionary) {
                order_dictionary(params, segment);
            }
        }
        scan_counters(params, segment);
    }
}

} // namespace gs::partition
