// Moves an exact histogram's outliers while its keys are being counted, so that nothing has to read
// the keys again. The two buckets of outliers lie at the ends of the segment, and so can be filled
// from those ends inwards before their sizes are known.
#pragma once

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// `tile` is any tile of the segment that `share` comes from. The function contains barriers.
template <typename Params, typename Word>
__device__ void move_outliers(const Params &params, const Tile<Word> &tile, Share<Word> &share) {
    const Range<Word> range = tile.linear_buckets.range;
    share.set_padding(share.words, range.low);
    bool has_outliers = false;
    share.for_each([&](int k) { has_outliers |= share.words[k] - range.low > range.high - range.low; });
    if (!__syncthreads_or(has_outliers)) {
        return;
    }

    const auto is_below = [&](int k) { return share.words[k] < range.low; };
    const auto is_above = [&](int k) { return share.words[k] > range.high; };
    constexpr uint32_t one_above = 1 << 16; // One word counts the outliers on both sides.
    uint32_t outliers = 0;
    share.for_each(
        [&](int k) { outliers += (is_below(k) ? 1 : 0) + (is_above(k) ? one_above : 0); });
    auto &fixed = Shared<Word>::fixed();
    const uint32_t before = block_exclusive_sum(outliers, fixed.warp_sums);
    if (thread_index() == thread_count() - 1) {
        Counter *cursors = params.counters_at(tile.segment_first) + tile.bucket_count + 1;
        const uint32_t above = (before + outliers) / one_above;
        const Counter earlier_below = atomicAdd(&cursors[0], (before + outliers) % one_above);
        const Counter earlier_above = atomicAdd(&cursors[1], above);
        fixed.outlier_positions[0] = tile.segment_first + earlier_below;
        fixed.outlier_positions[1] = fixed.counted_segment_end - earlier_above - above;
    }
    __syncthreads();

    const uint32_t before_warp = __shfl_sync(all_lanes, before, 0);
    const auto append = [&](size_t position, uint32_t own_count, auto is_wanted) {
        if (__any_sync(all_lanes, own_count > 0)) {
            Word *to = params.buffer(place_after(tile.place)) + position;
            share.for_each([&](int k) { to += warp_append(to, share.words[k], is_wanted(k)); });
        }
    };
    append(fixed.outlier_positions[0] + before_warp % one_above, outliers % one_above, is_below);
    append(fixed.outlier_positions[1] + before_warp / one_above, outliers / one_above, is_above);
}

} // namespace gs::partition
