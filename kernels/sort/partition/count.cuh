// The step of a round that counts the words in every bucket of the segments that are not held.
// Knowing all the sizes before any word moves lets each bucket be placed where its keys belong in
// the result.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/estimate.cuh"
#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/outliers.cuh"
#include "kernels/sort/partition/spans.cuh"

namespace gs::partition {

// Adds a span's keys to their segment's counters. Warps stream through the keys without barriers.
// Each bucket's counter has several replicas, one for each lane if there is room, so that lanes do
// not collide in a bank. An extra bucket takes the padding, and an exact histogram's outliers.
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

    Outliers<Word> outliers;
    const auto write = [&](const Word *words, int count) {
        write_outliers(params, span, words, count);
    };
    for (size_t first = tile.first; first < end; first += tile_capacity<Word>()) {
        const Tile<Word> part = part_of(tile, first, end);
        // Only the narrowest buckets can depend on the bits of a carried value.
        auto share = Share<Word>::request(params, part, !tile.linear_buckets.is_coarse());
        share.accept(params, part);
        uint32_t buckets[Share<Word>::count] = {};
        if (!Params::has_indices && tile.method == Method::exact_histogram) {
            const ExactHistogram<Word> exact{tile.linear_buckets.range};
            uint32_t outside = 0;
            share.for_each(
                [&](int k) { outside |= exact.is_outlier(share.words[k]) ? 1U << k : 0; });
            outliers.add(share, outside & share.real_bits(), write);
            share.for_each([&](int k) { buckets[k] = exact.bucket_of(share.words[k]); });
        } else {
            find_buckets<Params>(tile.linear_buckets, tile.method, share.words, buckets);
        }
        share.set_padding(buckets, uint32_t{tile.bucket_count});
        const Slot own_slot = slot_of(lane_index() & (replicas - 1));
        share.for_each(
            [&](int k) { atomicAdd(&histogram.at(buckets[k] * slot_of(replicas) + own_slot), 1); });
    }
    outliers.flush(write);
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

// A block counts consecutive tiles, so that it seldom changes segment and has to add its counts to
// global memory. The block also lists the tiles that will be split, after the held ones.
template <typename Params>
__device__ void count_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    for_own_spans(params, round, [&](const Segment<Word> &segment, uint32_t begin, uint32_t end) {
        for (uint32_t number = begin + thread_index();
             number < end && !counts_values(segment.method); number += thread_count()) {
            const Tile<Word> tile = tile_of(segment, number);
            if (tile.size == 0) {
                break;
            }
            params.tiles[round.planned.held.tiles() + segment.first_split_tile +
                         (number - segment.first_tile)] = tile;
        }
        // The span is in shared memory, since the keys leave no registers for it.
        Span<Word> &span = Shared<Word>::fixed().span;
        __syncthreads();
        if (thread_index() == 0) {
            span = {tile_of(segment, begin), tile_of(segment, end).first,
                    segment.first + segment.size};
        }
        __syncthreads();
        if constexpr (!Params::has_indices) {
            if (span.tile.method == Method::dictionary) {
                count_values(params, span);
                return;
            }
        }
        if (round.planned.annex_size > 0) {
            estimate_buckets(params, span);
        } else {
            count_buckets(params, span);
        }
    });
}

// Turns the counts of a segment's values into their bounds. The counts pass through the arena a
// part at a time, so that their loads and stores are coalesced and in flight together.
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
        if (!counts_values(segment.method)) { // A split has a thread for each counter.
            const bool has_counter = thread_index() <= segment.bucket_count;
            const Counter start =
                segment.first + block_exclusive_sum(has_counter ? counters[thread_index()] : 0,
                                                    Shared<Word>::fixed().wide_warp_sums);
            if (has_counter) {
                counters[thread_index()] = start;
            }
            __syncthreads();
        } else if constexpr (!Params::has_indices) {
            const auto table = Dictionary<Word>::at(counters, segment.bucket_count);
            // After an overflow all the buckets stay empty, so that nothing is written.
            if (segment.method == Method::dictionary && !table.has_overflowed()) {
                order_dictionary(table, counters);
            }
            scan_counters<Word>(counters, segment.bucket_count, segment.first);
        }
    }
}

} // namespace gs::partition
