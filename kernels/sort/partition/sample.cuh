// Samples of a segment's words, and what a block can quickly learn from them. A *small sample* has
// one word for each thread, and a *large sample* has up to large_samples_per_thread.
#pragma once

#include "kernels/sort/partition/shared.cuh"

namespace gs::partition {

// Hashes a word to a number below `count`. Ids and text differ in few bits, so one multiplication
// alone would leave them in clusters.
template <typename Word>
__device__ uint32_t hashed_index(Word word, uint32_t count) {
    constexpr auto golden_ratio = static_cast<Word>(0x9E3779B97F4A7C15 >> (64 - 8 * sizeof(Word)));
    const uint32_t mixed = LinearBuckets<Word>::head(word * golden_ratio);
    return __umulhi((mixed ^ mixed >> 15) * 0x2C1B3C6DU, count);
}

// Returns an index in part number `stratum` of a segment's equal parts. The offset within the part
// is hashed, so that periodic keys look no different from shuffled keys.
template <typename Word>
__device__ size_t sample_index(const Segment<Word> &segment, uint32_t stratum_size,
                               uint32_t stratum) {
    const auto seed = static_cast<uint32_t>(segment.first + segment.size);
    return size_t{stratum} * stratum_size + hashed_index(seed + stratum, stratum_size);
}

// Returns this thread's word of the small sample.
template <typename Params, typename Word>
__device__ Word small_sample(const Params &params, const Segment<Word> &segment) {
    const size_t index = sample_index(segment, segment.size / thread_count(), thread_index());
    return segment.place == Place::input ? params.word_of(params.keys[segment.first + index], index)
                                         : params.buffer(segment.place)[segment.first + index];
}

template <typename Word>
__device__ int large_sample_per_thread(const Segment<Word> &segment) {
    return static_cast<int>(
        lesser<size_t>(large_samples_per_thread, segment.size / tile_capacity<Word>()));
}

// Visits this thread's words of a large sample. An argsort takes one only of its input.
template <typename Params, typename Word, typename Visit>
__device__ void for_large_sample(const Params &params, const Segment<Word> &segment, int per_thread,
                                 Visit visit) {
    using Key = typename Params::Key;
    // The loads in flight for each thread. A segment of wider words takes more registers itself.
    constexpr int batch = (Params::has_indices ? 32 : 64) / sizeof(Key);
    const bool is_input = Params::has_indices || segment.place == Place::input;
    const Key *keys =
        (is_input ? params.keys : reinterpret_cast<const Key *>(params.buffer(segment.place))) +
        segment.first;
    const uint32_t threads = thread_count();
    const uint32_t thread = thread_index();
    const auto stratum_size = static_cast<uint32_t>(segment.size / (per_thread * threads));
    const auto index_of = [&](int i) {
        return sample_index(segment, stratum_size, i * threads + thread);
    };
#pragma unroll 1
    for (int first = 0; first < per_thread; first += batch) {
        Key loaded[batch];
        unrolled<batch>(
            [&](int k) { loaded[k] = first + k < per_thread ? keys[index_of(first + k)] : 0; });
        // This code runs once, so its length sets its time. Shifting the keys along keeps them in
        // registers with a single copy of `visit`.
#pragma unroll 1
        for (int i = first; i < lesser(first + batch, per_thread); i++) {
            visit(is_input ? params.word_of(loaded[0], index_of(i)) : loaded[0]);
            unrolled<batch - 1>([&](int k) { loaded[k] = loaded[k + 1]; });
        }
    }
}

__device__ inline float share_of_block(int threads) {
    return static_cast<float>(threads) / static_cast<float>(thread_count());
}

// Returns the sum of every thread's `value` to them all. The function contains barriers.
template <typename Word>
__device__ uint32_t sum_over_block(uint32_t value) {
    uint32_t &total = Shared<Word>::fixed().total;
    const uint32_t before = block_exclusive_sum(value, Shared<Word>::fixed().warp_sums);
    if (thread_index() == thread_count() - 1) {
        total = before + value;
    }
    __syncthreads();
    return total;
}

// Returns how many different cells the threads name, as a share of the threads. There are 32 cells
// for each thread.
template <typename Word>
__device__ float distinct_share(uint32_t cell) {
    auto *bits = Shared<Word>::template table<uint32_t>();
    const uint32_t bit = 1U << cell % 32;
    bits[thread_index()] = 0;
    __syncthreads();
    return share_of_block(__syncthreads_count((atomicOr(&bits[cell / 32], bit) & bit) == 0));
}

template <typename Word>
__device__ Range<Word> range_of_sample(Word word) {
    __syncthreads();
    return block_range(Range<Word>{word, word}, Shared<Word>::fixed().warp_ranges);
}

// The remaining functions read a small sample from the arena.

// If most of the sample lies close together, the median of three samples is likely to lie there
// too.
template <typename Word>
__device__ Word median_of_three() {
    const Word *samples = Shared<Word>::arena();
    const Word a = samples[0];
    const Word b = samples[thread_count() / 2];
    const Word c = samples[thread_count() - 1];
    return greater(lesser(a, b), lesser(greater(a, b), c));
}

template <typename Word>
__device__ Range<Word> widened(Range<Word> range, Word margin) {
    return {range.low - lesser(margin, range.low), range.high + lesser<Word>(margin, ~range.high)};
}

// Beside a counter for each value, an exact histogram needs three more: two buckets
// for the outliers, and the last bucket's end.
template <typename Word>
__device__ int max_histogram_values(const Segment<Word> &segment) {
    return static_cast<int>(lesser<size_t>(segment.size / GS_PARTITION_KEYS_PER_COUNTER,
                                           thread_count() * counters_per_thread)) -
           3;
}

// Looks for a range of up to `max_values` neighbouring values that holds most of the sample.
// Returns the share of the sample that lies outside `crowd`.
template <typename Word>
__device__ float find_crowd(Range<Word> sampled, int max_values, Range<Word> &crowd) {
    const Word max_span = max_values - 1;
    const Word span = sampled.high - sampled.low;
    if (span <= max_span) {
        crowd = widened<Word>(sampled, lesser<Word>(span / 8 + 8, (max_span - span) / 2));
        return 0;
    }
    const Word median = median_of_three<Word>();
    crowd.low =
        lesser(median - lesser(max_span / 2, median - sampled.low), sampled.high - max_span);
    crowd.high = crowd.low + max_span;
    return share_of_block(
        __syncthreads_count(Shared<Word>::arena()[thread_index()] - crowd.low > max_span));
}

// Outliers can stretch the range until most of the sample would share a bucket, round after round.
// This function narrows the range, which leaves the outliers to the outermost buckets. The narrowed
// range is still wide enough to be divided.
template <typename Word>
__device__ Range<Word> without_outliers(Range<Word> range) {
    const Word word = Shared<Word>::arena()[thread_index()];
    const Word median = median_of_three<Word>();
    const Word distance = greater(word, median) - lesser(word, median);
    for (;;) {
        const bool is_near = distance <= (range.high - range.low) / min_fan_out;
        const int near_count = __syncthreads_count(is_near);
        if (2 * near_count <= thread_count()) {
            return range;
        }
        // A loose crowd gets several buckets as it is. To leave out many words for its sake would
        // only put those off, and each later round would peel off another crowd.
        const bool is_tight = distance <= (range.high - range.low) / tight_crowd_divisor;
        if (share_of_block(near_count) <= min_loose_crowd_share &&
            2 * __syncthreads_count(is_tight) <= thread_count()) {
            return range;
        }
        const Word kept = is_near ? word : median;
        const Range<Word> near =
            block_range(Range<Word>{kept, kept}, Shared<Word>::fixed().warp_ranges);
        if (near.high - near.low < min_fan_out) {
            return range;
        }
        range = near;
    }
}

template <typename Word>
__device__ Order order_of_sample() {
    const Word word = Shared<Word>::arena()[thread_index()];
    const Word next = Shared<Word>::arena()[lesser(thread_index() + 1, thread_count() - 1)];
    if (__syncthreads_and(word <= next)) {
        return Order::ascending;
    }
    return __syncthreads_and(word >= next) ? Order::descending : Order::unknown;
}

} // namespace gs::partition
