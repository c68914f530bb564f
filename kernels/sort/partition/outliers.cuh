// Moves *outliers*, the words that a count of values has no counter for, while the others are being
// counted. So nothing has to read the keys again.
#pragma once

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// Writes out the words of `share` whose bits are set in `wanted`. One thread calls claim(count) for
// the whole block, which returns where to write that many words. The function contains barriers.
template <typename Word, typename Claim>
__device__ void append_words(const Share<Word> &share, uint32_t wanted, Word *buffer, Claim claim) {
    if (!__syncthreads_or(wanted != 0)) {
        return;
    }
    auto &fixed = Shared<Word>::fixed();
    const uint32_t own_count = __popc(wanted);
    const uint32_t before = block_exclusive_sum(own_count, fixed.warp_sums);
    if (thread_index() == thread_count() - 1) {
        fixed.outlier_count = before + own_count;
        fixed.outlier_position = claim(before + own_count);
    }
    __syncthreads();
    if (fixed.outlier_count <
        static_cast<uint32_t>(tile_capacity<Word>() / words_per_sparse_outlier)) {
        Word *to = buffer + fixed.outlier_position + before;
        share.for_each([&](int k) {
            if (wanted >> k & 1) {
                *to++ = share.words[k];
            }
        });
        return;
    }
    Word *to = buffer + fixed.outlier_position + __shfl_sync(all_lanes, before, 0);
    int written = 0;
    share.for_each(
        [&](int k) { written += warp_append(to + written, share.words[k], wanted >> k & 1); });
}

// An exact histogram's two buckets of outliers lie at the ends of the segment, so they can be
// filled from those ends inwards before their sizes are known.
template <typename Params, typename Word>
__device__ void move_outliers(const Params &params, const Span<Word> &span,
                              const Share<Word> &share,
                              const uint32_t (&buckets)[Share<Word>::count]) {
    const Tile<Word> &tile = span.tile;
    uint32_t furthest = 0; // Bucket 0 wraps round to the greatest.
    share.for_each([&](int k) { furthest = max(furthest, buckets[k] - 1); });
    if (!__syncthreads_or(furthest >= tile.bucket_count - 2U)) {
        return;
    }
    uint32_t below = 0;
    uint32_t above = 0;
    share.for_each([&](int k) {
        below |= buckets[k] == 0 ? 1U << k : 0;
        above |= buckets[k] + 1 == tile.bucket_count ? 1U << k : 0;
    });
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
        append_words(share, side == 0 ? below : above, params.buffer(place_after(tile.place)),
                     [&](uint32_t count) {
                         Counter *cursors =
                             params.counters_at(tile.segment_first) + tile.bucket_count + 1;
                         const size_t earlier = atomicAdd(&cursors[side], count);
                         return side == 0 ? tile.segment_first + earlier
                                          : span.segment_end - earlier - count;
                     });
    }
}

} // namespace gs::partition
