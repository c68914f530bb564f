// The first step of a round: a block samples a segment and chooses how to divide it into buckets.
// Each segment gets a sample of its own, so the buckets adapt to clusters from round to round.
#pragma once

#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// Returns an index in part number `stratum` of a segment's equal parts. The offset within the part
// is hashed, so that periodic keys look no different from shuffled keys.
template <typename Word>
__device__ size_t sample_index(const Segment<Word> &segment, size_t stratum_size, int stratum) {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const size_t first = stratum * stratum_size;
    const uint64_t mixed = (segment.first + segment.size + first) * golden_ratio;
    return first + __umul64hi((mixed ^ mixed >> 32) * golden_ratio, stratum_size);
}

template <typename Word>
__device__ Range<Word> widened(Range<Word> range, Word margin) {
    return {range.low - lesser(margin, range.low), range.high + lesser<Word>(margin, ~range.high)};
}

// Returns the *fan-out*, the number of buckets, that finishes the segment in the fewest rounds.
// Earlier rounds scatter over more memory, so they get fewer buckets.
template <typename Word>
__device__ int choose_fan_out(const Segment<Word> &segment) {
    const float leaves =
        static_cast<float>(segment.size) / static_cast<float>(tile_capacity<Word>());
    const auto most = static_cast<float>(thread_count() - 1);
    const float later_rounds = floorf(__log2f(leaves * min_buckets_per_leaf) / __log2f(most));
    float wanted = leaves * buckets_per_leaf / __powf(most * planned_fan_out_share, later_rounds);
    if (later_rounds == 0) { // A leaf should take a whole number of buckets, and be nearly full.
        const float singly = segment.is_even ? leaves * even_buckets_per_leaf : wanted / 2;
        wanted = singly * fmaxf(ceilf(min_fan_out / singly), segment.is_even ? 1 : 2);
    }
    return static_cast<int>(fminf(fmaxf(wanted, min_fan_out), most));
}

// The next four functions read the sample, which is in the arena with one word for each thread.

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

// Looks for a range of up to `max_values` neighbouring values that holds most of the sample.
// Returns whether `crowd` is such a range.
template <typename Word>
__device__ bool find_crowd(Range<Word> sampled, int max_values, Range<Word> &crowd) {
    const Word max_span = max_values - 1;
    const Word span = sampled.high - sampled.low;
    if (span <= max_span) {
        crowd = widened<Word>(sampled, lesser<Word>(span / 8 + 8, (max_span - span) / 2));
        return true;
    }
    const Word median = median_of_three<Word>();
    crowd.low =
        lesser(median - lesser(max_span / 2, median - sampled.low), sampled.high - max_span);
    crowd.high = crowd.low + max_span;
    return 2 * __syncthreads_count(Shared<Word>::arena()[thread_index()] - crowd.low <= max_span) >
           thread_count();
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
        if (2 * __syncthreads_count(is_near) <= thread_count()) {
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

// Builds a lone row's table from a larger sample. `linear_buckets` divides the row's range into the
// table's cells. Returns whether the sample is uneven enough to need the table.
template <typename Params, typename Word>
__device__ bool build_table(const Params &params, const Segment<Word> &row,
                            const LinearBuckets<Word> &linear_buckets) {
    const int cell_count = thread_count() * cells_per_thread;
    const Histogram<Word, counters_per_thread> histogram{{Shared<Word>::template arena<uint32_t>()},
                                                         cell_count + 1};
    const auto per_thread = static_cast<int>(
        lesser<size_t>(table_samples_per_thread, row.size / tile_capacity<Word>()));
    const int sample_count = per_thread * thread_count();
    const size_t stratum_size = row.size / sample_count;
    __syncthreads();
    histogram.clear();
    __syncthreads();

    constexpr int batch = 8; // The loads in flight for each thread.
#pragma unroll 1
    for (int first = 0; first < per_thread; first += batch) {
        Word words[batch];
        uint32_t cells[batch];
        unrolled<batch>([&](int k) {
            const int stratum = lesser(first + k, per_thread - 1) * thread_count() + thread_index();
            const size_t index = sample_index(row, stratum_size, stratum);
            words[k] = params.word_of(params.keys[index], index);
        });
        find_buckets(linear_buckets, Method::linear, words, cells);
        unrolled<batch>([&](int k) {
            if (first + k < per_thread) {
                atomicAdd(&histogram.counters[cells[k]], 1);
            }
        });
    }
    histogram.scan();

    const uint32_t end = (row.bucket_count << Table::fraction_bits) - 1;
    const uint32_t scale = (end << 16) / sample_count;
    const auto start_of = [&](int cell) { return histogram.counters[cell] * scale >> 16; };
    for (int cell = thread_index(); cell < cell_count; cell += thread_count()) {
        params.control->cells[cell] = start_of(cell) << 16 | (start_of(cell + 1) - start_of(cell));
    }
    const auto below = static_cast<int>(histogram.counters[thread_index() * cells_per_thread]);
    return __syncthreads_or(abs(below - thread_index() * per_thread) > sample_count / 8);
}

// Chooses a segment's method and buckets, and clears its counters. Only a lone row can get a table,
// since most distributions are nearly flat within one bucket of the first round.
template <typename Params, typename Word>
__device__ void plan_segment(const Params &params, Segment<Word> &segment, bool is_lone_row) {
    const size_t index = sample_index(segment, segment.size / thread_count(), thread_index());
    const Word word = segment.place == Place::input
                          ? params.word_of(params.keys[segment.first + index], index)
                          : params.buffer(segment.place)[segment.first + index];
    __syncthreads();
    Shared<Word>::arena()[thread_index()] = word;
    const Range<Word> sampled =
        block_range(Range<Word>{word, word}, Shared<Word>::fixed().warp_ranges);
    if (is_lone_row) {
        const Order order = order_of_sample<Word>();
        if (thread_index() == 0) {
            params.control->sampled_order = order;
            params.control->is_out_of_order = 0;
        }
    }

    // Beside a counter for each value, an exact histogram needs five more: two buckets and two
    // cursors for the outliers, and the last bucket's end.
    const auto counter_count = static_cast<int>(lesser<size_t>(
        segment.size / GS_PARTITION_KEYS_PER_COUNTER, thread_count() * counters_per_thread));
    int cursor_count = 2;
    if (!Params::has_indices &&
        find_crowd(sampled, counter_count - 5, segment.linear_buckets.range)) {
        segment.method = Method::exact_histogram;
        segment.bucket_count = ExactHistogram<Word>{segment.linear_buckets.range}.bucket_count();
    } else {
        const Range<Word> core = is_lone_row ? sampled : without_outliers(sampled);
        const Range<Word> range = widened<Word>(core, (core.high - core.low) / margin_divisor);
        const auto cell_buckets =
            LinearBuckets<Word>::around(range, thread_count() * cells_per_thread);
        cursor_count = lesser(choose_fan_out(segment), (counter_count - 1) / 2);
        segment.bucket_count = cursor_count;
        const bool is_skewed = is_lone_row && build_table(params, segment, cell_buckets);
        segment.method = is_skewed ? Method::table : Method::linear;
        segment.linear_buckets =
            is_skewed ? cell_buckets : LinearBuckets<Word>::around(range, segment.bucket_count);
    }
    for (int i = thread_index(); i <= segment.bucket_count + cursor_count; i += thread_count()) {
        params.counters_at(segment.first)[i] = 0;
    }
}

template <typename Params>
__device__ void plan_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    Segment<Word> *segments = params.segments(round.number);
    for (uint32_t i = blockIdx.x; i < round.segment_count; i += gridDim.x) {
        const uint32_t first_tile_of_row = i * (round.tile_count / round.segment_count);
        const Segment<Word> row{{}, i * params.row_length, params.row_length, first_tile_of_row,
                                0,  Place::input,          Method::none,      false};
        Segment<Word> segment = round.number == 0 ? row : segments[i];
        if (round.number == 0 && thread_index() == 0) {
            segments[i] = row;
        }
        plan_segment(params, segment, round.number == 0 && params.row_count == 1);
        if (thread_index() == 0) { // To store the other fields too would keep them in registers.
            segments[i].linear_buckets = segment.linear_buckets;
            segments[i].bucket_count = segment.bucket_count;
            segments[i].method = segment.method;
        }
    }
}

} // namespace gs::partition
