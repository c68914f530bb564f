// Shares out the tiles of a round's counted segments, so that each block has consecutive ones.
#pragma once

#include "kernels/sort/partition/work.cuh"

namespace gs::partition {

template <typename Word>
__device__ uint32_t segment_of_tile(const Segment<Word> *segments, uint32_t count, uint32_t tile) {
    uint32_t low = 0;
    for (uint32_t high = count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        (segments[middle].first_tile <= tile ? low : high) = middle;
    }
    return low;
}

// Calls visit(segment, begin, end) for each segment of which the block has tiles. Those are
// numbered from `begin`, up to `end` or to the segment's last.
template <typename Params, typename Visit>
__device__ __forceinline__ void for_own_spans(const Params &params, const Round &round,
                                              Visit visit) {
    const auto *segments = params.counted_segments;
    // This is found anew each time, since `visit` may leave no registers for it.
    const auto first_tile_of = [&](uint32_t block) {
        const uint32_t tile_count = round.planned.counted.tiles();
        const uint32_t blocks = block_count();
        return block * (tile_count / blocks) + lesser(block, tile_count % blocks);
    };
    for (uint32_t i =
             segment_of_tile(segments, round.planned.counted.segments(), first_tile_of(blockIdx.x));
         i < round.planned.counted.segments(); i++) {
        const auto segment = segments[i];
        const uint32_t begin = greater(segment.first_tile, first_tile_of(blockIdx.x));
        const uint32_t end = first_tile_of(blockIdx.x + 1);
        if (begin >= end) {
            return;
        }
        visit(segment, begin, end);
    }
}

} // namespace gs::partition
