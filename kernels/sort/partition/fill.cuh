// What takes the place of a split for a segment with an exact histogram or a dictionary. The counts
// describe the keys completely, so those are written straight from the counts rather than moved.
// A *streak* is all the copies of one value in the result.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/split.cuh"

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

// Writes the result at the tile's positions. Like split_tile, it leaves `share` requested for the
// next tile.
template <typename Params, typename Word>
__device__ void fill_tile(const Params &params, const Queue<Word> &queue, Share<Word> &share) {
    const Tile<Word> &tile = queue.current();
    const Counter *starts = params.counters_at(tile.segment_first) + 1;
    const int value_count = tile.bucket_count - 2;
    const size_t range_begin = starts[0];
    const size_t range_end = starts[value_count];
    __syncthreads();

    const auto lookup = queue.begin_lookup();
    const size_t warp_begin = tile.first + warp_index() * share.per_warp;
    const size_t begin = greater(warp_begin, range_begin);
    const size_t end =
        lesser(lesser(warp_begin + share.per_warp, tile.first + tile.size), range_end);
    if (begin < end) {
        const auto table =
            Dictionary<Word>::at(params.counters_at(tile.segment_first), tile.bucket_count);
        const auto word_of = [&](int value) {
            return tile.method == Method::dictionary ? static_cast<Word>(table.words[value])
                                                     : tile.linear_buckets.range.low + value;
        };
        params.with_result(destination_of(params), [&](auto *result, auto convert) {
            fill_streaks(result + begin, begin, static_cast<int>(end - begin), starts, value_count,
                         [&](int value) { return convert(word_of(value)); });
        });
    }
    queue.end_lookup(lookup);
    share = request_for_split<Sizing::counted>(params, queue.next());
}

} // namespace gs::partition
