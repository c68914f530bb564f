// The first step of a round: a block samples a segment and chooses how to divide it into buckets.
// Each segment gets a sample of its own, so the buckets adapt to clusters from round to round.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/histogram.cuh"

namespace gs::partition {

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

template <typename Word>
__device__ Range<Word> with_margins(Range<Word> sampled) {
    return widened<Word>(sampled, (sampled.high - sampled.low) / margin_divisor);
}

// Builds a lone row's table from a large sample. `linear_buckets` divides the row's range into the
// table's cells. Returns whether the sample is uneven enough to need the table.
template <typename Params, typename Word>
__device__ bool build_table(const Params &params, const Segment<Word> &row,
                            const LinearBuckets<Word> &linear_buckets) {
    const int cell_count = thread_count() * cells_per_thread;
    const Histogram<Word, counters_per_thread> histogram{{Shared<Word>::template arena<uint32_t>()},
                                                         cell_count + 1};
    __syncthreads();
    histogram.clear();
    __syncthreads();
    for_large_sample(params, row, [&](Word word) {
        atomicAdd(&histogram.counters[linear_buckets.bucket_of(word)], 1);
    });
    histogram.scan();

    const int per_thread = large_sample_per_thread(row);
    const int sample_count = per_thread * thread_count();
    const uint32_t end = (row.bucket_count << Table::fraction_bits) - 1;
    const uint32_t scale = (end << 16) / sample_count;
    const auto start_of = [&](int cell) { return histogram.counters[cell] * scale >> 16; };
    for (int cell = thread_index(); cell < cell_count; cell += thread_count()) {
        params.control->cells[cell] = start_of(cell) << 16 | (start_of(cell + 1) - start_of(cell));
    }
    const auto below = static_cast<int>(histogram.counters[thread_index() * cells_per_thread]);
    return __syncthreads_or(abs(below - thread_index() * per_thread) > sample_count / 8);
}

// Returns the share of the small sample that has a narrow bucket of the range to itself.
template <typename Word>
__device__ float spread_of_sample(Word word, Range<Word> range) {
    const auto buckets = LinearBuckets<Word>::around(range, trial_buckets_per_thread * thread_count());
    return static_cast<float>(count_distinct<Word>(buckets.bucket_of(word))) /
           static_cast<float>(thread_count());
}

// Tries the byte model on the small sample, since bytes that depend on each other can defeat it. If
// the model is to be used, this function changes `range` to the range of the quantiles.
template <typename Params, typename Word>
__device__ bool suits_byte_model(Word word, size_t key_count, Range<Word> &range) {
    const Word stand_in = ByteModel<Params>{}.stand_in_for(word);
    const Range<Word> quantiles = range_of_sample(stand_in);
    if (!LinearBuckets<Word>::spans_many_heads(quantiles)) {
        return false;
    }
    // What the model gains may show only within the leaves. It is then enough that it does no harm.
    const bool helps_later = wasted_bits<Params>(range, key_count) >= min_wasted_bits;
    const float needed = fminf(spread_of_sample(word, range) + min_model_gain, helps_later ? even_spread : 1);
    if (spread_of_sample(stand_in, quantiles) < needed) {
        return false;
    }
    range = quantiles;
    return true;
}

// Chooses buckets that the words will be moved to. Only a lone row can get a table, since most
// distributions are nearly flat within one bucket of the first round.
template <typename Params, typename Word>
__device__ void plan_split(const Params &params, Segment<Word> &segment, Word word,
                           Range<Word> range, bool is_lone_row) {
    const bool is_modelled =
        Shared<Word>::fixed().has_byte_model && suits_byte_model<Params>(word, segment.size, range);
    range = with_margins(range);
    const auto cell_buckets = LinearBuckets<Word>::around(range, thread_count() * cells_per_thread);
    if (is_lone_row && !is_modelled && build_table(params, segment, cell_buckets)) {
        segment.method = Method::table;
        segment.linear_buckets = cell_buckets;
    } else {
        segment.method = is_modelled ? Method::modelled : Method::linear;
        segment.linear_buckets = LinearBuckets<Word>::around(range, segment.bucket_count);
    }
}

// Chooses a segment's method and buckets. Returns how many counters those need.
template <typename Params, typename Word>
__device__ int plan_segment(const Params &params, Segment<Word> &segment, Planned &planned) {
    const bool is_lone_row = params.row_count == 1 && segment.place == Place::input;
    const Word word = small_sample(params, segment);
    __syncthreads();
    Shared<Word>::arena()[thread_index()] = word;
    const Range<Word> sampled =
        block_range(Range<Word>{word, word}, Shared<Word>::fixed().warp_ranges);
    if (is_lone_row && !segment.has_many_values) {
        const Order order = order_of_sample<Word>();
        if (thread_index() == 0) {
            planned.sampled_order = order;
        }
    }

    const auto room = static_cast<int>(
        lesser<size_t>(segment.size / GS_PARTITION_KEYS_PER_COUNTER, INT32_MAX));
    if constexpr (!Params::has_indices) {
        // Beside a counter for each value, an exact histogram needs five more: two buckets and two
        // cursors for the outliers, and the last bucket's end.
        const int max_values = lesser(room, thread_count() * counters_per_thread) - 5;
        if (find_crowd(sampled, max_values, segment.linear_buckets.range)) {
            segment.method = Method::exact_histogram;
            segment.bucket_count = ExactHistogram<Word>{segment.linear_buckets.range}.bucket_count();
            return segment.bucket_count + 3;
        }
    }
    const Range<Word> core = is_lone_row ? sampled : without_outliers(sampled);
    if constexpr (!Params::has_indices) {
        using Table = Dictionary<Word>;
        const int capacity = lesser((room - Table::other_counters) / Table::counters_per_entry,
                                    BlockDictionary<Word>::max_capacity());
        if (!segment.has_many_values && segment.size >= min_dictionary_keys &&
            suits_dictionary(params, segment, word, capacity)) {
            segment.method = Method::dictionary;
            segment.bucket_count = capacity + 2;
            return capacity * Table::counters_per_entry + Table::other_counters;
        }
    }
    segment.bucket_count = lesser(choose_fan_out(segment), (room - 1) / 2);
    plan_split(params, segment, word, core, is_lone_row);
    if (segment.method == Method::table && thread_index() == 0) {
        planned.has_table = true;
    }
    return 2 * segment.bucket_count + 1;
}

// A warp puts a planned segment on the list of held segments or of counted ones. It lists the tiles
// of a held segment too, and leaves the many tiles of a counted one to the whole grid.
template <typename Params, typename Word>
__device__ void submit(const Params &params, Segment<Word> segment, Planned &planned) {
    const uint32_t tile_count = tile_count_of(segment);
    const bool is_held = !counts_values(segment.method) && tile_count <= HELD_LIMIT;
    if (lane_index() == 0) {
        const ListSize before = (is_held ? planned.held : planned.counted).add_segment(tile_count);
        segment.first_tile = before.tiles();
        (is_held ? params.held_segments : params.counted_segments)[before.segments()] = segment;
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
    for (uint32_t i = blockIdx.x; i < round.listed.segment_count; i += gridDim.x) {
        const Segment<Word> row{i * params.row_length, params.row_length, Place::input};
        Segment<Word> segment = round.number == 0 ? row : params.listed_segments[i];
        Planned &planned = params.agenda(round.number).planned;
        const int counter_count = plan_segment(params, segment, planned);
        for (int k = thread_index(); k < counter_count; k += thread_count()) {
            params.counters_at(segment.first)[k] = 0;
        }
        if (warp_index() == 0) {
            submit(params, segment, planned);
        }
    }
}

} // namespace gs::partition
