// The first step of a round: a block samples a segment and chooses how to divide it into buckets.
// Each segment gets a sample of its own, so the buckets adapt to clusters from round to round.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/histogram.cuh"

namespace gs::partition {

// Returns the *fan-out*, the number of buckets, that finishes the segment in the fewest rounds.
// Earlier rounds scatter over more memory, so they get fewer buckets.
//
// The blocks of a held segment wait for each other, so the next round wastes fewest blocks if a
// whole number of buckets fills `held_share` of the grid.
template <typename Word>
__device__ int choose_fan_out(const Segment<Word> &segment, float held_share) {
    const float leaves =
        static_cast<float>(segment.size) / static_cast<float>(tile_capacity<Word>());
    const auto most = static_cast<float>(thread_count() - 1);
    const float later_rounds = floorf(__log2f(leaves * min_buckets_per_leaf) / __log2f(most));
    float wanted = leaves * buckets_per_leaf / __powf(most * planned_fan_out_share, later_rounds);
    if (later_rounds == 0) { // A leaf should take a whole number of buckets, and be nearly full.
        const float singly = segment.is_even ? leaves * even_buckets_per_leaf : wanted / 2;
        wanted = singly * fmaxf(ceilf(min_fan_out / singly), segment.is_even ? 1 : 2);
    } else {
        const float per_held_bucket = leaves / (held_share * static_cast<float>(block_count()));
        const float aligned =
            per_held_bucket *
            fmaxf(ceilf(0.95F * fmaxf(wanted, min_fan_out) / per_held_bucket), min_held_segments);
        wanted = aligned <= most ? aligned : wanted;
    }
    const auto max_buckets =
        static_cast<float>((segment.size / GS_PARTITION_KEYS_PER_COUNTER - 1) / 2);
    return static_cast<int>(fminf(fmaxf(wanted, min_fan_out), fminf(most, max_buckets)));
}

template <typename Word>
__device__ Range<Word> with_margins(Range<Word> sampled) {
    return widened<Word>(sampled, (sampled.high - sampled.low) / margin_divisor);
}

// What the cells of a table show of a large sample.
struct Survey {
    bool is_uneven;
    // The share of the keys in cells so full that they would need a further round. No table can
    // divide a cell's keys if they are close together.
    float crowded_share;
};

// Builds a table from a large sample. `cell_buckets` divides the segment's range into its cells.
template <typename Params, typename Word>
__device__ Survey build_table(const Params &params, const Segment<Word> &segment,
                              const LinearBuckets<Word> &cell_buckets) {
    const int cell_count = thread_count() * cells_per_thread;
    const Histogram<Word, counters_per_thread> histogram{{Shared<Word>::template arena<uint32_t>()},
                                                         cell_count + 1};
    const int per_thread = large_sample_per_thread(segment);
    const int sample_count = per_thread * thread_count();
    __syncthreads();
    histogram.clear();
    __syncthreads();
    for_large_sample(params, segment, per_thread, [&](Word word) {
        atomicAdd(&histogram.counters[cell_buckets.bucket_of(word)], 1);
    });
    histogram.scan();

    const uint32_t end = (segment.bucket_count << Table::fraction_bits) - 1;
    const uint32_t scale = (end << 16) / sample_count;
    const auto start_of = [&](int cell) { return histogram.counters[cell] * scale >> 16; };
    const uint32_t max_samples = max_buckets_per_cell * sample_count / segment.bucket_count;
    uint32_t crowded = 0;
    for (int cell = thread_index(); cell < cell_count; cell += thread_count()) {
        params.control->cells[cell] = start_of(cell) << 16 | (start_of(cell + 1) - start_of(cell));
        const uint32_t samples = histogram.counters[cell + 1] - histogram.counters[cell];
        crowded += samples > max_samples ? samples : 0;
    }
    const auto below = static_cast<int>(histogram.counters[thread_index() * cells_per_thread]);
    return {__syncthreads_or(abs(below - thread_index() * per_thread) > sample_count / 8) != 0,
            static_cast<float>(sum_over_block<Word>(crowded)) / static_cast<float>(sample_count)};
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
        segment.linear_buckets =
            LinearBuckets<Word>::around(with_margins(range), thread_count() * cells_per_thread);
        const Survey survey = build_table(params, segment, segment.linear_buckets);
        const bool is_crowded = survey.crowded_share > max_crowded_share<Word>;
        if (model.helps_split ? !is_crowded : survey.is_uneven) {
            segment.method = Method::table;
            return;
        }
    }
    if (!model.helps_split) {
        segment.bucket_count = choose_fan_out(segment, even_held_share);
    }
    segment.method = model.helps_split ? Method::modelled : Method::linear;
    segment.linear_buckets = LinearBuckets<Word>::around(
        with_margins(model.helps_split ? model.quantiles : range), segment.bucket_count);
}

// Chooses a dictionary or the frequent values, if either suits the segment. `word` is this thread's
// of the small sample. The function overwrites the arena.
template <typename Params, typename Word>
__device__ bool plan_dictionary(const Params &params, Segment<Word> &segment, Word word,
                                bool is_lone_row) {
    const bool may_leave_outliers =
        is_lone_row && segment.size >= block_count() * min_frequent_keys_per_block;
    if (segment.size < min_dictionary_keys || (segment.has_many_values && !may_leave_outliers) ||
        distinct_share<Word>(hashed_index(word, 32 * thread_count())) > max_distinct_share) {
        return false;
    }
    const int capacity = may_leave_outliers ? frequent_capacity(params)
                                            : Dictionary<Word>::capacity_for(segment.size);
    const Census census = take_census(params, segment, capacity);
    const bool fits = census.value_count < max_dictionary_load * static_cast<float>(capacity);
    const float max_outliers =
        census.growth < long_tail_growth ? max_short_tail_share : max_long_tail_share;
    if (fits && !segment.has_many_values) {
        segment.method = Method::dictionary;
    } else if (may_leave_outliers && census.unseen_share <= max_outliers) {
        segment.method = Method::frequent;
    } else {
        return false;
    }
    segment.bucket_count = capacity + 2;
    return true;
}

// Chooses a segment's method and buckets.
template <typename Params, typename Word>
__device__ void plan_segment(const Params &params, const Round &round, Segment<Word> &segment) {
    const bool is_lone_row = params.row_count == 1 && segment.place == Place::input;
    const Word word = small_sample(params, segment);
    __syncthreads();
    Shared<Word>::arena()[thread_index()] = word;
    const Range<Word> sampled =
        block_range(Range<Word>{word, word}, Shared<Word>::fixed().warp_ranges);
    if (is_lone_row && round.number == 0) {
        const Order order = order_of_sample<Word>();
        if (thread_index() == 0) {
            params.agenda(0).planned.sampled_order = order;
        }
    }

    const bool has_rare_values = Shared<Word>::fixed().owes_frequent_values;
    Range<Word> crowd{};
    const float outliers =
        Params::has_indices ? 1 : find_crowd(sampled, max_histogram_values(segment), crowd);
    if (outliers > max_histogram_outliers) {
        const Range<Word> core = is_lone_row ? sampled : without_outliers(sampled);
        if constexpr (!Params::has_indices) {
            if (!has_rare_values && plan_dictionary(params, segment, word, is_lone_row)) {
                return;
            }
        }
        if (2 * outliers >= 1) {
            plan_split(params, segment, word, core,
                       is_lone_row || (has_rare_values && round.listed.segment_count == 1));
            return;
        }
    }
    segment.method = Method::exact_histogram;
    segment.linear_buckets.range = crowd;
    segment.bucket_count = ExactHistogram<Word>{crowd}.bucket_count();
}

template <typename Params, typename Word>
__device__ void clear_counters(const Params &params, const Segment<Word> &segment) {
    Counter *counters = segment.method == Method::frequent ? params.frequent_counters
                                                           : params.counters_at(segment.first);
    // Each bucket of a split has a cursor, and so do an exact histogram's two of outliers.
    const int cursor_count = counts_values(segment.method) ? 2 : segment.bucket_count;
    const bool has_hash_table = segment.method >= Method::dictionary;
    const int count = has_hash_table ? Dictionary<Word>::counter_count(segment.bucket_count - 2)
                                     : segment.bucket_count + 1 + cursor_count;
    for (int i = thread_index(); i < count; i += thread_count()) {
        counters[i] = 0;
    }
}

// Hands the sample's values, which the census has left in the arena, to the other blocks.
template <typename Params>
__device__ void publish_frequent_values(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    const auto own = BlockDictionary<Word>::of(frequent_capacity(params));
    const auto shared = Dictionary<Word>::at(params.frequent_counters, own.capacity + 2);
    __syncthreads();
    own.for_each_counted([&](uint32_t i) { shared.words[i] = own.words[i]; });
    if (thread_index() == 0) {
        params.control->outlier_count = 0;
        params.agenda(round.number).planned.has_frequent_values = true;
    }
}

// A warp puts a planned segment on the list of held segments or of counted ones. It lists the tiles
// of a held segment too, and leaves the many tiles of a counted one to the whole grid.
template <typename Params, typename Word>
__device__ void submit(const Params &params, const Round &round, Segment<Word> segment) {
    Planned &planned = params.agenda(round.number).planned;
    const auto tile_count =
        static_cast<uint32_t>(ceil_div<size_t>(segment.size, tile_capacity<Word>()));
    segment.tile_count = tile_count;
    const bool is_planned = round.number == 0 || params.row_count == 1;
    const uint32_t at_once = lesser(round.listed.segment_count,
                                    is_planned ? min_held_segments : min_uneven_held_segments);
    const bool is_held = !counts_values(segment.method) && tile_count * at_once <= block_count();
    if (lane_index() == 0) {
        const ListSize before = (is_held ? planned.held : planned.counted).add_segment(tile_count);
        segment.first_tile = before.tiles();
        (is_held ? params.held_segments : params.counted_segments)[before.segments()] = segment;
        if (segment.method == Method::table) {
            planned.has_table = true;
        }
        if (params.may_estimate && segment.place == Place::input &&
            !counts_values(segment.method) && !segment.is_misjudged &&
            tile_count >= greater(min_estimated_tiles_per_block * block_count(),
                                  min_estimated_tiles_per_bucket * segment.bucket_count)) {
            planned.annex_size = segment.size / (2 * segment.bucket_count);
        }
    }
    segment.first_tile = __shfl_sync(all_lanes, segment.first_tile, 0);
    for (uint32_t i = lane_index(); is_held && i < tile_count; i += warp_lanes) {
        Tile<Word> tile = tile_of(segment, segment.first_tile + i);
        tile.held_tiles = static_cast<uint16_t>(tile_count);
        params.tiles[segment.first_tile + i] = tile;
    }
}

template <typename Params>
__device__ void plan_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    for (uint32_t i = blockIdx.x; i < round.listed.segment_count; i += block_count()) {
        const Segment<Word> row{i * params.row_length, params.row_length, Place::input};
        Segment<Word> segment = round.number == 0 ? row : params.listed_segments[i];
        plan_segment(params, round, segment);
        clear_counters(params, segment);
        if constexpr (!Params::has_indices) {
            if (segment.method == Method::frequent) {
                publish_frequent_values(params, round);
                return;
            }
        }
        if (warp_index() == 0) {
            submit(params, round, segment);
        }
    }
}

} // namespace gs::partition
