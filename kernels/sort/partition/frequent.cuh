// The short cut for a lone row that is mostly a few thousand *frequent values*, with a long tail of
// others, as words, ids and sparse flags often are.
//
// The frequent values are those of the sample. One pass counts them in a dictionary that takes no
// more, and sets the outliers aside at the start of the row. The rounds that follow sort only
// those. In the end, the streaks of the frequent values are merged in.
#pragma once

#include "kernels/sort/partition/count.cuh"
#include "kernels/sort/partition/fill.cuh"
#include "kernels/sort/partition/schedule.cuh"

namespace gs::partition {

template <typename Params>
__device__ auto frequent_values(const Params &params) {
    using Word = typename Params::Word;
    return Dictionary<Word>::at(params.frequent_counters, frequent_capacity(params) + 2);
}

template <typename Params>
__device__ void count_frequent_values(const Params &params) {
    using Word = typename Params::Word;
    const auto shared = frequent_values(params);
    const auto own = BlockDictionary<Word>::cleared(shared.capacity);
#pragma unroll 8
    for (uint32_t i = thread_index(); i < shared.capacity; i += thread_count()) {
        own.words[i] = static_cast<Word>(shared.words[i]);
    }
    __syncthreads();

    Outliers<Word> outliers;
    const auto write = [&](const Word *words, int count) {
        Word *to =
            params.buffer(Place::front) + claim_for_warp(&params.control->outlier_count, count);
#pragma unroll 1
        for (int i = lane_index(); i < count; i += warp_lanes) {
            to[i] = words[i];
        }
    };
    const Tile<Word> row{{}, 0, 0, 0, 0, Place::input, Method::none};
    const size_t stride = size_t{block_count()} * tile_capacity<Word>();
    for (size_t first = size_t{blockIdx.x} * tile_capacity<Word>(); first < params.row_length;
         first += stride) {
        const Tile<Word> part = part_of(row, first, params.row_length);
        auto share = Share<Word>::request(params, part);
        share.accept(params, part);
        outliers.add(share, own.count_known(share), write);
    }
    outliers.flush(write);
    __syncthreads();
    own.for_each_counted([&](uint32_t i) { atomicAdd(&shared.counts[i], own.counts[i]); });
}

template <typename Params>
__device__ void list_outliers(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    if (blockIdx.x == 0 && thread_index() == 0) {
        list_range(params, round, Segment<Word>{0, params.control->outlier_count, Place::front});
    }
}

// One block puts the values in order, and finds where each streak would start without the outliers.
template <typename Params>
__device__ void order_frequent_values(const Params &params) {
    using Word = typename Params::Word;
    const auto table = frequent_values(params);
    order_dictionary(table, params.frequent_counters);
    scan_counters<Word>(params.frequent_counters, table.capacity + 2, 0);
}

// The sorted outliers are at the start of the back buffer. This function replaces the table's
// counts with the positions at which the streaks start among them.
template <typename Params>
__device__ void locate_streaks(const Params &params) {
    using Key = typename Params::Key;
    const auto table = frequent_values(params);
    const Counter *earlier_keys = params.frequent_counters + 1;
    const size_t outlier_count = params.control->outlier_count;
    const Key *outliers = params.buffer(Place::back);
    const Team grid = Team::grid();
    for (size_t value = grid.member; value <= table.capacity; value += grid.size) {
        // The empty streaks after the last value start at the row's end.
        size_t low = earlier_keys[value + 1] > earlier_keys[value] ? 0 : outlier_count;
        for (size_t high = outlier_count; low < high;) {
            const size_t middle = low + (high - low) / 2;
            if (params.word_of(outliers[middle], 0) < table.words[value]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        table.counts[value] = earlier_keys[value] + low;
    }
}

// Each warp takes a chunk of the result at a time, and writes outliers and streaks in turn.
template <typename Params>
__device__ void merge_streaks(const Params &params) {
    using Key = typename Params::Key;
    const auto table = frequent_values(params);
    const Counter *earlier_keys = params.frequent_counters + 1;
    const Counter *starts = table.counts;
    const Key *outliers = params.buffer(Place::back);
    auto *result = static_cast<Key *>(params.result);
    constexpr size_t chunk_keys = merge_chunk_bytes / sizeof(Key);
    const size_t stride = Team::grid().size / warp_lanes * chunk_keys;
    for (size_t first = Team::grid().member / warp_lanes * chunk_keys; first < params.row_length;
         first += stride) {
        const size_t end = lesser(first + chunk_keys, params.row_length);
        const auto clamped = [&](size_t position) { return lesser(greater(position, first), end); };
        int value =
            streak_at(starts, static_cast<int>(table.capacity), greater<size_t>(first, starts[0]));
        for (size_t written = first; written < end; value++) {
            const size_t shift = earlier_keys[value];
            const size_t streak = clamped(starts[value]);
            const size_t stop = clamped(starts[value] + earlier_keys[value + 1] - shift);
            const auto key =
                static_cast<Key>(gs_decode(&params.codec, table.words[value], sizeof(Key)));
            write_span(result, written, streak, Team::warp(),
                       [&](size_t i) { return outliers[i - shift]; });
            write_span(result, streak, stop, Team::warp(), [&](size_t /*i*/) { return key; });
            written = stop;
        }
    }
}

} // namespace gs::partition
