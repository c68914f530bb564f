// The second step of a round counts the words in every bucket. Knowing all the sizes before any
// word moves lets each bucket be placed where its keys belong in the result.
#pragma once

#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// Adds the keys at [first_tile.first, end) to their segment's counters. Warps stream through the
// keys without barriers. Each bucket's counter has several replicas, one for each lane if there is
// room, so that lanes do not collide in a bank. An extra bucket takes the padding.
template <typename Params, typename Word>
__device__ void count_span(const Params &params, const Tile<Word> &first_tile, size_t end) {
    const int room = thread_count() * counters_per_thread / (first_tile.bucket_count + 1);
    const int replicas = lesser(warp_lanes, 1 << (31 - __clz(room)));
    const Histogram<Word, counters_per_thread> histogram{{Shared<Word>::template arena<uint32_t>()},
                                                         (first_tile.bucket_count + 1) * replicas};
    // The tile's description goes in shared memory, because the keys leave no registers for it.
    Tile<Word> &tile = Shared<Word>::fixed().counted;
    __syncthreads();
    histogram.clear();
    if (thread_index() == 0) {
        tile = first_tile;
    }
    __syncthreads();

    for (size_t first = tile.first; first < end; first += tile_capacity<Word>()) {
        const auto size = static_cast<uint16_t>(lesser<size_t>(tile_capacity<Word>(), end - first));
        const Tile<Word> part{{}, first, tile.segment_first, size, 0, tile.place, Method::none};
        auto share = Share<Word>::request(params, part);
        share.accept(params, part);
        uint32_t buckets[Share<Word>::count] = {};
        if (!Params::has_indices && tile.method == Method::exact_histogram) {
            share.for_each([&](int k) {
                buckets[k] =
                    ExactHistogram<Word>{tile.linear_buckets.range}.bucket_of(share.words[k]);
            });
        } else {
            find_buckets(tile.linear_buckets, tile.method, share.words, buckets);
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

// Describes tile `number` of the round. A number past the segment's last tile gives an empty tile
// at the segment's end.
template <typename Word>
__device__ Tile<Word> tile_of(const Segment<Word> &segment, uint32_t number) {
    const size_t capacity = tile_capacity<Word>();
    const size_t offset = lesser((number - segment.first_tile) * capacity, segment.size);
    const auto size = static_cast<uint16_t>(lesser(capacity, segment.size - offset));
    return {segment.linear_buckets, segment.first + offset, segment.first, size,
            segment.bucket_count,   segment.place,          segment.method};
}

// A block counts consecutive tiles, so that it seldom changes segment and has to add its counts to
// global memory. The block also lists those tiles for the round's last step.
template <typename Params>
__device__ void count_segments(const Params &params, const Round &round) {
    const auto *segments = params.segments(round.number);
    const auto first_tile_of = [&](size_t block) {
        return static_cast<uint32_t>(block * round.tile_count / gridDim.x);
    };
    const uint32_t end_tile = first_tile_of(blockIdx.x + 1);
    uint32_t tile = first_tile_of(blockIdx.x);
    for (uint32_t i = segment_of_tile(segments, round.segment_count, tile); tile < end_tile; i++) {
        const auto segment = segments[i];
        const uint32_t stop =
            i + 1 < round.segment_count ? lesser(segments[i + 1].first_tile, end_tile) : end_tile;
        for (uint32_t number = tile + thread_index(); number < stop; number += thread_count()) {
            params.tiles[number] = tile_of(segment, number);
        }
        count_span(params, tile_of(segment, tile), tile_of(segment, stop).first);
        tile = stop;
    }
}

} // namespace gs::partition
