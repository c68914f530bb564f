// The first step of a round: a block samples a segment and chooses how to divide it into buckets.
// Each segment gets a sample of its own, so the buckets adapt to clusters from round to round.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/plan_split.cuh"

namespace gs::partition {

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

    // The outliers of frequent values are rare ones, which no dictionary would hold.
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
    const int cursor_count = counts_values(segment.method) ? 0 : segment.bucket_count;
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

template <typename Params, typename Word>
__device__ bool can_be_held(const Params &params, const Round &round, const Segment<Word> &segment,
                            uint32_t tile_count) {
    const bool may_be_uneven = round.number > 0 && params.row_count > 1;
    const uint32_t at_once = lesser(round.listed.segment_count,
                                    may_be_uneven ? min_uneven_held_segments : min_held_segments);
    return !counts_values(segment.method) && size_t{tile_count} * at_once <= block_count();
}

template <typename Params, typename Word>
__device__ bool can_be_estimated(const Params &params, const Segment<Word> &segment,
                                 uint32_t tile_count) {
    return params.may_estimate && segment.place == Place::input && !counts_values(segment.method) &&
           !segment.is_misjudged &&
           tile_count >= greater(min_estimated_tiles_per_block * block_count(),
                                 min_estimated_tiles_per_bucket * segment.bucket_count);
}

// A warp puts a planned segment on the list of held segments or of counted ones. It lists the tiles
// of a held segment too, and leaves the many tiles of a counted one to the whole grid.
template <typename Params, typename Word>
__device__ void submit(const Params &params, const Round &round, Segment<Word> segment) {
    Planned &planned = params.agenda(round.number).planned;
    const auto tile_count =
        static_cast<uint32_t>(ceil_div<size_t>(segment.size, tile_capacity<Word>()));
    const bool is_held = can_be_held(params, round, segment, tile_count);
    if (lane_index() == 0) {
        if (!is_held && !counts_values(segment.method)) {
            segment.first_split_tile = atomicAdd(&planned.split_tiles, tile_count);
        }
        const ListSize before = (is_held ? planned.held : planned.counted).add_segment(tile_count);
        segment.first_tile = before.tiles();
        (is_held ? params.held_segments : params.counted_segments)[before.segments()] = segment;
        if (segment.method == Method::table) {
            planned.has_table = true;
        }
        if (can_be_estimated(params, segment, tile_count)) {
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
