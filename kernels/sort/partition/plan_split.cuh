// Chooses the buckets of a segment that is to be split: how many, and whether they are linear,
// follow a table or follow the byte model.
#pragma once

#include "kernels/sort/partition/byte_model.cuh"
#include "kernels/sort/partition/histogram.cuh"

namespace gs::partition {

// The last thread's bucket takes the padding, and each other bucket takes two counters.
template <typename Word>
__device__ int max_fan_out(const Segment<Word> &segment) {
    return static_cast<int>(
        lesser<size_t>(thread_count() - 1, (segment.size / GS_PARTITION_KEYS_PER_COUNTER - 1) / 2));
}

template <typename Word>
__device__ float leaves_in(const Segment<Word> &segment) {
    return static_cast<float>(segment.size) / static_cast<float>(tile_capacity<Word>());
}

// The fewest rounds that divide this many leaves' worth of keys.
struct Rounds {
    float later_count;
    // Of the first round. Earlier rounds scatter over more memory, so they get fewer buckets.
    float fan_out;

    static __device__ Rounds of(float leaves) {
        const auto most = static_cast<float>(thread_count() - 1);
        const float later = floorf(__log2f(leaves * min_buckets_per_leaf) / __log2f(most));
        return {later, leaves * buckets_per_leaf / __powf(most * planned_fan_out_share, later)};
    }
};

// Returns the *fan-out*, the number of buckets, that finishes the segment in the fewest rounds.
//
// The blocks of a held segment wait for each other, so the next round wastes fewest blocks if a
// whole number of buckets fills `held_share` of the grid.
template <typename Word>
__device__ int choose_fan_out(const Segment<Word> &segment, float held_share) {
    const float leaves = leaves_in(segment);
    const auto most = static_cast<float>(thread_count() - 1);
    const Rounds rounds = Rounds::of(leaves);
    float wanted = rounds.fan_out;
    if (rounds.later_count == 0) {
        // A leaf should take a whole number of buckets, and be nearly full.
        const float singly = segment.is_even ? leaves * even_buckets_per_leaf : wanted / 2;
        wanted = singly * fmaxf(ceilf(min_fan_out / singly), segment.is_even ? 1 : 2);
    } else {
        const float per_held_bucket = leaves / (held_share * static_cast<float>(block_count()));
        const float aligned =
            per_held_bucket *
            fmaxf(ceilf(min_aligned_share * fmaxf(wanted, min_fan_out) / per_held_bucket),
                  min_held_segments);
        wanted = aligned <= most ? aligned : wanted;
    }
    return lesser(static_cast<int>(fminf(fmaxf(wanted, min_fan_out), most)), max_fan_out(segment));
}

// Returns the fan-out that the densest part of the range calls for, or 0 if no part stands out.
// Below the first round, further buckets repay their cost only if they can finish the segment.
template <typename Word>
__device__ int fan_out_for_crowd(const Segment<Word> &segment, Word word, Range<Word> range) {
    auto *counts = Shared<Word>::template table<uint32_t>();
    counts[thread_index()] = 0;
    __syncthreads();
    const uint32_t bucket = LinearBuckets<Word>::around(range, min_fan_out).bucket_of(word);
    const uint32_t earlier = atomicAdd(&counts[bucket], 1);
    if (!__syncthreads_or(earlier * min_fan_out >= min_crowding * thread_count())) {
        return 0;
    }
    auto *warp_ranges = reinterpret_cast<Range<uint32_t> *>(Shared<Word>::fixed().warp_ranges);
    const uint32_t most = block_range(Range<uint32_t>{earlier, earlier}, warp_ranges).high + 1;
    const float crowding = share_of_block(static_cast<int>(most)) * min_fan_out;
    const Rounds rounds = Rounds::of(leaves_in(segment) * crowding);
    if (segment.place != Place::input && rounds.later_count > 0) {
        return 0;
    }
    return lesser(static_cast<int>(rounds.fan_out), max_fan_out(segment));
}

// A word that gets the place of a staged value must stay in its bucket. A range of whole ranks is
// so wide that no bucket depends on those bits.
template <typename Params, typename Word>
__device__ Range<Word> with_margins(const Params &params, Place place, Range<Word> sampled) {
    const Range<Word> range = widened<Word>(sampled, (sampled.high - sampled.low) / margin_divisor);
    const Word below_rank =
        params.stages_values() && place == Place::input ? (Word{1} << Params::rank_shift) - 1 : 0;
    return {range.low & ~below_rank, range.high | below_rank};
}

// What the cells of a table show of a large sample.
struct Survey {
    bool is_uneven;
    // The share of the keys in cells that are several buckets' worth. A table takes the keys of a
    // cell to be evenly spread, and cannot divide them well if they are close together.
    float crowded_share;
};

// Buckets of a few tiles take one more round whatever their exact sizes, so their sample is small.
template <typename Word>
__device__ int survey_per_thread(const Segment<Word> &segment) {
    const float leaves_per_bucket = leaves_in(segment) / static_cast<float>(segment.bucket_count);
    return leaves_per_bucket > 1 && leaves_per_bucket <= max_rough_leaves_per_bucket
               ? rough_samples_per_thread
               : large_sample_per_thread(segment);
}

template <typename Word>
__device__ Histogram<Word, counters_per_thread> cell_histogram() {
    return {{Shared<Word>::template arena<uint32_t>()}, thread_count() * cells_per_thread + 1};
}

// Leaves in the cell histogram how much of a large sample comes before each cell. The segment's
// linear buckets must be the cells.
template <typename Params, typename Word>
__device__ Survey survey_cells(const Params &params, const Segment<Word> &segment) {
    const auto histogram = cell_histogram<Word>();
    const int per_thread = survey_per_thread(segment);
    const int sample_count = per_thread * thread_count();
    __syncthreads();
    histogram.clear();
    __syncthreads();
    for_large_sample(params, segment, per_thread, [&](Word word) {
        atomicAdd(&histogram.counters[segment.linear_buckets.bucket_of(word)], 1);
    });
    histogram.scan();

    const uint32_t max_samples = max_buckets_per_cell * sample_count / segment.bucket_count;
    uint32_t crowded = 0;
#pragma unroll 1
    for (int cell = thread_index(); cell + 1 < histogram.count; cell += thread_count()) {
        const uint32_t samples = histogram.counters[cell + 1] - histogram.counters[cell];
        crowded += samples > max_samples ? samples : 0;
    }
    const auto below = static_cast<int>(histogram.counters[thread_index() * cells_per_thread]);
    return {__syncthreads_or(abs(below - thread_index() * per_thread) > sample_count / 8) != 0,
            static_cast<float>(sum_over_block<Word>(crowded)) / static_cast<float>(sample_count)};
}

// Turns the cell histogram into the segment's table.
template <typename Params, typename Word>
__device__ void write_table(const Params &params, const Segment<Word> &segment) {
    const auto histogram = cell_histogram<Word>();
    const uint32_t end = (segment.bucket_count << Table::fraction_bits) - 1;
    const uint32_t even_part = buckets_for_gaps << Table::fraction_bits;
    const uint32_t per_sample = ((end - even_part) << 16) / histogram.counters[histogram.count - 1];
    const uint32_t per_cell = (even_part << 16) / (histogram.count - 1);
    const auto start_of = [&](int cell) {
        return (histogram.counters[cell] * per_sample + cell * per_cell) >> 16;
    };
#pragma unroll 1
    for (int cell = thread_index(); cell + 1 < histogram.count; cell += thread_count()) {
        params.control->cells[cell] = start_of(cell) << 16 | (start_of(cell + 1) - start_of(cell));
    }
}

template <typename Word>
__device__ bool has_even_quartiles(Word word, Range<Word> range) {
    const uint32_t quarter = LinearBuckets<Word>::around(range, 4).bucket_of(word);
    bool are_even = true;
    for (uint32_t i = 1; i < 4; i++) {
        const float below = share_of_block(__syncthreads_count(quarter < i));
        are_even &= fabsf(below - static_cast<float>(i) / 4) <= max_quartile_error;
    }
    return are_even;
}

// Returns how many narrow buckets of the range the small sample opens, as a share of the sample.
template <typename Word>
__device__ float spread_of_sample(Word word, Range<Word> range) {
    const auto buckets =
        LinearBuckets<Word>::around(range, trial_buckets_per_thread * thread_count());
    return distinct_share<Word>(buckets.bucket_of(word));
}

template <typename Word>
struct ModelTrial {
    bool helps_split;
    bool helps_leaves;
    Range<Word> quantiles;
};

// Tries the byte model on the small sample, since bytes that depend on each other can defeat it.
template <typename Params, typename Word>
__device__ ModelTrial<Word> try_byte_model(Word word, Range<Word> range, size_t key_count) {
    const Word stand_in = ByteModel<Params>{}.stand_in_for(word);
    const Range<Word> quantiles = range_of_sample(stand_in);
    if (!LinearBuckets<Word>::spans_many_heads(quantiles)) {
        return {};
    }
    const float plain_spread = spread_of_sample(word, range);
    const float spread = spread_of_sample(stand_in, quantiles);
    const bool helps_split = spread >= plain_spread + min_model_gain;
    // A sample is too coarse to show what leaves would gain, so it is enough that the model fits.
    const bool wastes_bits = wasted_bits<Params>(range, key_count) >= min_wasted_bits;
    return {helps_split, helps_split || (wastes_bits && spread >= even_spread), quantiles};
}

// Chooses buckets that the words will be moved to. Only a round's sole segment can get a table,
// since most distributions are nearly flat within one bucket of the first round.
template <typename Params, typename Word>
__device__ void plan_split(const Params &params, Segment<Word> &segment, Word word,
                           Range<Word> range, bool is_sole) {
    ModelTrial<Word> model{};
    if (Shared<Word>::fixed().has_byte_model) {
        model = try_byte_model<Params>(word, range, segment.size);
    }
    segment.has_modelled_leaves = model.helps_leaves;
    segment.bucket_count = choose_fan_out(segment, sampled_held_share);
    if (is_sole && (model.helps_split || !has_even_quartiles(word, range))) {
        segment.linear_buckets = LinearBuckets<Word>::around(
            with_margins(params, segment.place, range), thread_count() * cells_per_thread);
        const Survey survey = survey_cells(params, segment);
        const bool is_crowded = survey.crowded_share > max_crowded_share<Word>;
        if (model.helps_split ? !is_crowded : survey.is_uneven) {
            // Crowded cells give uneven buckets, and the next round has little room to spare for
            // those if the fan-out is well above the least.
            if (survey.crowded_share > max_crowded_table_share &&
                segment.bucket_count > min_fan_out + min_fan_out / 2) {
                segment.bucket_count = thread_count() - 1;
            }
            segment.method = Method::table;
            write_table(params, segment);
            return;
        }
    }
    if (!model.helps_split) {
        segment.bucket_count = choose_fan_out(segment, even_held_share);
        if (!is_sole) {
            segment.bucket_count =
                greater<int>(segment.bucket_count, fan_out_for_crowd(segment, word, range));
        }
    }
    segment.method = model.helps_split ? Method::modelled : Method::linear;
    segment.linear_buckets = LinearBuckets<Word>::around(
        with_margins(params, segment.place, model.helps_split ? model.quantiles : range),
        segment.bucket_count);
}

} // namespace gs::partition
