// What takes the place of a split for a segment with an exact histogram or a dictionary. The counts
// describe the keys completely, so those are written straight from the counts rather than moved.
// A *streak* is all the copies of one value in the result.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/spans.cuh"

namespace gs::partition {

// Returns the streak that holds `position`: the last of the `count` starts that is not after that
// position. The whole warp searches together, 32 ways at a time.
__device__ inline int streak_at(const Counter *starts, int count, size_t position) {
    int step = 1;
    while (step * warp_lanes < count) {
        step *= warp_lanes;
    }
    int streak = 0;
    for (; step > 0; step /= warp_lanes) {
        const int probe = streak + lane_index() * step;
        const unsigned begun = __ballot_sync(all_lanes, probe < count && starts[probe] <= position);
        streak += (__popc(begun) - 1) * step;
    }
    return streak;
}

// A warp writes `count` copies of a key at `to`, which is aligned to a row.
template <typename Key>
__device__ void fill_rows(Key *to, int count, Key key) {
    constexpr int width = words_per_vector<Key>;
    Key keys[width];
    unrolled<width>([&](int k) { keys[k] = key; });
    uint4 vector;
    memcpy(&vector, keys, sizeof vector);
#pragma unroll 1
    for (int i = lane_index(); (i + 1) * width <= count; i += warp_lanes) {
        reinterpret_cast<uint4 *>(to)[i] = vector;
    }
    if (count > 0 && lane_index() < count % width) {
        to[count - 1 - lane_index()] = key;
    }
}

// A warp writes `size` keys at `to`, which is position `begin` of the result. The streak of value
// number v starts at starts[v]. The warp gathers short streaks into aligned rows of 32 keys, so
// that it writes whole sectors.
template <typename Key, typename KeyOf>
__device__ void fill_streaks(Key *to, size_t begin, int size, const Counter *starts,
                             int value_count, KeyOf key_of) {
    const int lane = lane_index();
    int row = -static_cast<int>(reinterpret_cast<size_t>(to) / sizeof(Key) % warp_lanes);
    Key own = 0;
    int filled = 0;
    for (int streak = streak_at(starts, value_count, begin); filled < size; streak += warp_lanes) {
        const Counter stop = starts[lesser(streak + lane + 1, value_count)];
        const auto streak_end = static_cast<int>(lesser<size_t>(stop - begin, size));
        const auto streak_key = static_cast<Key>(key_of(lesser(streak + lane, value_count - 1)));
        for (unsigned ahead = 0; (ahead = __ballot_sync(all_lanes, streak_end > filled)) != 0;) {
            const int nearest = __ffs(static_cast<int>(ahead)) - 1;
            const Key key = __shfl_sync(all_lanes, streak_key, nearest);
            own = row + lane >= filled ? key : own;
            filled = __shfl_sync(all_lanes, streak_end, nearest);
            const int last_row = filled < size ? filled - warp_lanes : size - 1;
            if (row <= last_row) {
                if (static_cast<unsigned>(row + lane) < static_cast<unsigned>(size)) {
                    to[row + lane] = own;
                }
                const int end = row + ((last_row - row) / warp_lanes + 1) * warp_lanes;
                fill_rows(to + (row + warp_lanes), lesser(end, size) - (row + warp_lanes), key);
                row = end;
                own = key;
            }
        }
    }
}

// Writes the result at positions [begin, end) of a segment, apart from the outliers'. A search
// among the streaks waits for several loads in turn, so each warp takes a long chunk.
template <typename Params, typename Word>
__device__ void fill_span(const Params &params, const Segment<Word> &segment, size_t begin,
                          size_t end) {
    Counter *counters = params.counters_at(segment.first);
    const Counter *starts = counters + 1;
    const int value_count = segment.bucket_count - 2;
    begin = greater<size_t>(begin, starts[0]);
    end = lesser<size_t>(end, starts[value_count]);
    if (begin >= end) {
        return;
    }
    const auto table = Dictionary<Word>::at(counters, segment.bucket_count);
    const auto word_of = [&](int value) {
        return segment.method == Method::dictionary ? static_cast<Word>(table.words[value])
                                                    : segment.linear_buckets.range.low + value;
    };
    const uint32_t warp_count = thread_count() / warp_lanes;
#pragma unroll 1
    for (; begin < end; begin += max_fill_chunk_keys * warp_count) {
        const auto size =
            static_cast<uint32_t>(lesser(end - begin, max_fill_chunk_keys * warp_count));
        const uint32_t chunk = ceil_div<uint32_t>(size, thread_count()) * warp_lanes;
        const uint32_t offset = warp_index() * chunk;
        if (offset < size) {
            params.with_result(
                destination_of(params), segment.place, [&](auto *result, auto convert) {
                    fill_streaks(result + begin + offset, begin + offset,
                                 static_cast<int>(lesser(chunk, size - offset)), starts,
                                 value_count, [&](int value) { return convert(word_of(value)); });
                });
        }
    }
}

template <typename Params>
__device__ void fill_segments(const Params &params, const Round &round) {
    for_own_spans(params, round, [&](const auto &segment, uint32_t begin, uint32_t end) {
        if (counts_values(segment.method)) {
            fill_span(params, segment, tile_of(segment, begin).first, tile_of(segment, end).first);
        }
    });
}

} // namespace gs::partition
