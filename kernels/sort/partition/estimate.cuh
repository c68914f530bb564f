// A long lone row's first split does without a count. The sizes of its buckets are estimated from a
// sixteenth of the keys, and the few words that then land in the wrong place are moved afterwards.
//
// A bucket's bodies go to its estimated range in the front buffer. Its tails, and any bodies that
// do not fit, go to its *annex* in the back buffer. Once the true bounds are known, the words that
// lie beyond them are *evicted* to the annex too, and then the annex fills the gaps in the true
// range.
//
//     front   . . . [ bodies ............... )      . . .      the estimated range
//     back    . . . [   late bodies, evicted ->  <- tails )    the annex
//     front   . . .    [ kept .............. | from the annex )    the true range
//
// If an annex is too small, the input is still intact, and the next round counts it.
#pragma once

#include "kernels/sort/partition/fragment.cuh"
#include "kernels/sort/partition/write_span.cuh"

namespace gs::partition {

// Adds estimates of a span's counts to the row's counters. A warp reads 32 neighbouring keys from
// each stratum, at a hashed offset.
template <typename Params, typename Word>
__device__ void estimate_buckets(const Params &params, const Span<Word> &span) {
    constexpr int batch = 32 / sizeof(typename Params::Key);
    constexpr size_t stratum_size = size_t{warp_lanes} * keys_per_estimate_sample;
    static_assert(keys_per_estimate_sample % words_per_sector<Word> == 0,
                  "ranges are whole sectors");
    const Tile<Word> &tile = span.tile;
    uint32_t *counts = Shared<Word>::template arena<uint32_t>();
    counts[thread_index()] = 0;
    __syncthreads();

    // A span takes the strata that start in it.
    const size_t end = lesser(ceil_div(span.end, stratum_size), params.row_length / stratum_size);
    const int warp_count = thread_count() / warp_lanes;
    for (size_t first = ceil_div(tile.first, stratum_size) + warp_index(); first < end;
         first += size_t{batch} * warp_count) {
        const auto stratum_of = [&](int k) { return first + static_cast<size_t>(k) * warp_count; };
        Word words[batch];
        unrolled<batch>([&](int k) {
            const size_t stratum = lesser(stratum_of(k), end - 1);
            const uint32_t part =
                hashed_index(static_cast<uint32_t>(stratum), keys_per_estimate_sample);
            const size_t index = stratum * stratum_size + (part * warp_lanes + lane_index());
            words[k] = params.word_of(params.keys[index], index);
        });
        uint32_t buckets[batch];
        find_buckets<Params>(tile.linear_buckets, tile.method, words, buckets);
        unrolled<batch>([&](int k) {
            if (stratum_of(k) < end) {
                atomicAdd(&counts[buckets[k]], 1);
            }
        });
    }
    __syncthreads();
    if (const uint32_t count = counts[thread_index()]; count > 0) {
        atomicAdd(&params.counters[thread_index()], Counter{count} * keys_per_estimate_sample);
    }
}

// Where an estimated bucket's words go.
template <typename Word>
struct Estimate {
    Range<size_t> range; // Neither range includes its high end.
    Range<size_t> annex;

    // Half of the back buffer is shared out by the buckets' sizes. The other half is shared
    // equally, since a sample can miss a small bucket, or misplace all of
    // it.
    static __device__ Estimate of(int bucket, size_t begin, size_t end) {
        const size_t equal_part = Shared<Word>::fixed().round.planned.annex_size;
        const auto annex_at = [&](int number, size_t position) {
            return (position / 2 + number * equal_part) & ~size_t{words_per_sector<Word> - 1};
        };
        return {{begin, end}, {annex_at(bucket, begin), annex_at(bucket + 1, end)}};
    }

    __device__ size_t room() const {
        return range.high - range.low;
    }

    // Returns the position in the annex of a late body, from its number in the bucket. The first
    // late body starts up to a tile before the end of the room.
    __device__ size_t late_position(size_t number) const {
        return annex.low + tile_capacity<Word>() + number - room();
    }

    // Returns where the late bodies end in the annex.
    __device__ size_t late_end(size_t body_words) const {
        return late_position(greater(body_words, room()));
    }

    // Returns the counter in which the first late body leaves its number.
    static __device__ Counter &first_late(Counter *counters, int bucket_count, int bucket) {
        return counters[2 * bucket_count + 1 + bucket];
    }
};

// Gives a fragment its ring in an estimated bucket. Returns whether its body is late.
template <typename Params, typename Word>
__device__ bool place_by_estimate(const Params &params, const Tile<Word> &tile,
                                  Estimate<Word> estimate, Fragment<Word> &fragment) {
    const size_t number = fragment.body_number();
    const size_t end = number + fragment.body_size();
    const bool is_late = end > estimate.room();
    if (is_late && number <= estimate.room()) {
        estimate.first_late(params.counters, tile.bucket_count, thread_index()) = number;
    }
    if (estimate.late_end(end) + fragment.cursor.tail_words() + fragment.tail_size() >
        estimate.annex.high) {
        fragment.size = 0;
    }
    const size_t first = is_late ? estimate.late_position(0) : estimate.range.low;
    fragment.ring = {first, estimate.annex.high - first, 0, false};
    return is_late;
}

// Where an estimated bucket's words lie after the split, and where they belong.
template <typename Word>
struct Correction {
    Range<size_t> written; // The bodies in the front buffer.
    Range<size_t> late;    // In the annex. The evicted words follow.
    Range<size_t> tails;
    Range<size_t> target;

    // Returns the cursor of a bucket, or an empty one for a number past them all.
    static __device__ Cursor<Word> cursor_of(Counter *counters, int bucket_count, int bucket) {
        return {bucket < bucket_count ? counters[bucket_count + 1 + bucket] : 0};
    }

    static __device__ Correction of(Counter *counters, int bucket_count, int bucket, size_t start) {
        const auto estimate = Estimate<Word>::of(bucket, counters[bucket], counters[bucket + 1]);
        const Cursor<Word> cursor = cursor_of(counters, bucket_count, bucket);
        const size_t bodies = cursor.body_words();
        const size_t early =
            bodies > estimate.room() ? estimate.first_late(counters, bucket_count, bucket) : bodies;
        const size_t late_end = estimate.late_end(bodies);
        return {{estimate.range.low, estimate.range.low + early},
                {late_end - (bodies - early), late_end},
                {estimate.annex.high - cursor.tail_words(), estimate.annex.high},
                {start, start + cursor.words()}};
    }

    __device__ Range<size_t> kept() const {
        const auto clamped = [&](size_t position) {
            return lesser(greater(position, target.low), target.high);
        };
        return {clamped(written.low), clamped(written.high)};
    }

    __device__ size_t evicted_end() const {
        return late.high + (written.high - written.low) - (kept().high - kept().low);
    }

    __device__ bool fits() const {
        return evicted_end() + (tails.high - tails.low) <= tails.high;
    }

    __device__ void evict(const Word *front, Word *back) const {
        const Range<size_t> stays = kept();
        write_span(back, late.high, evicted_end(), Team::block(), [&](size_t i) {
            const size_t from = written.low + (i - late.high);
            return front[from < stays.low ? from : from + (stays.high - stays.low)];
        });
    }

    __device__ void fill_gaps(Word *front, const Word *back) const {
        const Range<size_t> stays = kept();
        const size_t end = evicted_end();
#pragma unroll 1
        for (int side = 0; side < 2; side++) {
            const size_t shift = late.low - target.low - (side == 0 ? 0 : stays.high - stays.low);
            write_span(front, side == 0 ? target.low : stays.high,
                       side == 0 ? stays.low : target.high, Team::block(), [&](size_t i) {
                           return back[i + shift < end ? i + shift : i + shift + (tails.low - end)];
                       });
        }
    }
};

// Every block finds the true starts of all the buckets, and leaves them in its arena. Returns
// whether every annex has been, and will be, large enough.
template <typename Params>
__device__ bool find_true_starts(const Params &params) {
    using Word = typename Params::Word;
    const int bucket_count = params.counted_segments->bucket_count;
    const int bucket = thread_index();
    const Counter size = Correction<Word>::cursor_of(params.counters, bucket_count, bucket).words();
    const Counter start = block_exclusive_sum(size, Shared<Word>::fixed().wide_warp_sums);
    Shared<Word>::template arena<Counter>()[bucket] = start;
    return __syncthreads_and(
        bucket >= bucket_count ||
        Correction<Word>::of(params.counters, bucket_count, bucket, start).fits());
}

// Visits the corrections of this block's buckets. Each bucket has few words to move, however large
// it is.
template <typename Params, typename Visit>
__device__ void for_own_corrections(const Params &params, Visit visit) {
    using Word = typename Params::Word;
    const int bucket_count = params.counted_segments->bucket_count;
    for (auto bucket = static_cast<int>(blockIdx.x); bucket < bucket_count;
         bucket += static_cast<int>(block_count())) {
        visit(Correction<Word>::of(params.counters, bucket_count, bucket,
                                   Shared<Word>::template arena<Counter>()[bucket]));
    }
}

} // namespace gs::partition
