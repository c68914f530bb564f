// The step of a round that counts the words in every bucket of the segments that are not held.
// Knowing all the sizes before any word moves lets each bucket be placed where its keys belong in
// the result.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/estimate.cuh"
#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/outliers.cuh"

namespace gs::partition {

// Adds a span's keys to their segment's counters. Warps meet at barriers only to move an exact
// histogram's outliers. Each bucket's counter has several replicas, one for each lane if there is
// room, so that lanes do not collide in a bank. An extra bucket takes the padding.
template <typename Params, typename Word>
__device__ void count_buckets(const Params &params, const Span<Word> &span) {
    const Tile<Word> &tile = span.tile;
    const size_t &end = span.end;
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
        const bool is_exact = !Params::has_indices && tile.method == Method::exact_histogram;
        share.accept(params, part);
        uint32_t buckets[Share<Word>::count] = {};
        if (is_exact) {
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
        if (is_exact) {
            move_outliers(params, span, share, buckets);
        }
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
    const auto first_tile_of = [&](uint32_t block) {
        const uint32_t tile_count = round.planned.counted.tiles();
        const uint32_t blocks = block_count();
        return block * (tile_count / blocks) + lesser(block, tile_count % blocks);
    };
    // All state but `i` is in shared memory or found anew, since the keys leave no registers for
    // it.
    auto &fixed = Shared<Word>::fixed();
    for (uint32_t i =
             segment_of_tile(segments, round.planned.counted.segments(), first_tile_of(blockIdx.x));
         i < round.planned.counted.segments(); i++) {
        const Segment<Word> segment = segments[i];
        const uint32_t begin = greater(segment.first_tile, first_tile_of(blockIdx.x));
        const uint32_t end =
            lesser(segment.first_tile + segment.tile_count, first_tile_of(blockIdx.x + 1));
        if (begin >= end) {
            return;
        }
        for (uint32_t number = begin + thread_index(); number < end; number += thread_count()) {
            params.tiles[round.planned.held.tiles() + number] = tile_of(segment, number);
        }
        __syncthreads();
        if (thread_index() == 0) {
            fixed.span = {tile_of(segment, begin), tile_of(segment, end).first,
                          segment.first + segment.size};
        }
        __syncthreads();
        if constexpr (!Params::has_indices) {
            if (fixed.span.tile.method == Method::dictionary) {
                count_values(params, fixed.span);
                continue;
            }
        }
        if (round.planned.annex_size > 0) {
            estimate_buckets(params, fixed.span);
        } else {
            count_buckets(params, fixed.span);
        }
    }
}

// Turns a segment's counts into the bounds of its buckets. The counts pass through the arena a part
// at a time, so that their loads and stores are coalesced and in flight together.
template <typename Word>
__device__ void scan_counters(Counter *counters, int bucket_count, size_t segment_first) {
    constexpr int per_thread = 15; // An odd number keeps the threads' strips in different banks.
    static_assert(per_thread * sizeof(Counter) <=
                  Shared<Word>::arena_words_per_thread * sizeof(Word));
    Counter *staged = Shared<Word>::template arena<Counter>();
    Counter part_start = segment_first;
    for (int left = bucket_count + 1; left > 0; left -= per_thread * thread_count()) {
        const auto striped = [](int k) { return k * thread_count() + thread_index(); };
        Counter own[per_thread];
        unrolled<per_thread>([&](int k) { own[k] = striped(k) < left ? counters[striped(k)] : 0; });
        unrolled<per_thread>([&](int k) { staged[striped(k)] = own[k]; });
        __syncthreads();
        Counter *strip = staged + ptrdiff_t{thread_index()} * per_thread;
        Counter sum = 0;
        unrolled<per_thread>([&](int k) { sum += own[k] = strip[k]; });
        Counter end = part_start + block_exclusive_sum(sum, Shared<Word>::fixed().wide_warp_sums);
        unrolled<per_thread>([&](int k) {
            strip[k] = end;
            end += own[k];
        });
        if (thread_index() == thread_count() - 1) {
            Shared<Word>::fixed().scanned_end = end;
        }
        __syncthreads();
        unrolled<per_thread>([&](int k) {
            if (striped(k) < left) {
                counters[striped(k)] = staged[striped(k)];
            }
        });
        counters += ptrdiff_t{per_thread} * thread_count();
        part_start = Shared<Word>::fixed().scanned_end;
    }
    __syncthreads();
}

template <typename Params>
__device__ void scan_segments(const Params &params, const Round &round) {
    for (uint32_t i = blockIdx.x; i < round.planned.counted.segments(); i += block_count()) {
        using Word = typename Params::Word;
        const Segment<Word> &segment = params.counted_segments[i];
        Counter *counters = params.counters_at(segment.first);
        if constexpr (!Params::has_indices) {
            const auto table = Dictionary<Word>::at(counters, segment.bucket_count);
            // After an overflow all the buckets stay empty, so that nothing is written.
            if (segment.method == Method::dictionary && !table.has_overflowed()) {
                order_dictionary(table, counters);
            }
        }
        scan_counters<Word>(counters, segment.bucket_count, segment.first);
    }
}

} // namespace gs::partition
