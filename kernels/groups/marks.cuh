// Sets the bits of a gs_heads, and the counts beside them, by any test of a position. That takes
// two kernels. In the first, each block marks and counts one tile. In the second, a single block
// scans the tiles' counts, which is fast enough because a tile of thousands has only one count.
#pragma once

#include "kernels/block.cuh"
#include "kernels/groups/heads.h"
#include "kernels/indexing.cuh"

namespace gs {

// A block has one thread for each gs_head_word of its tile.
constexpr int marking_threads = GS_HEAD_TILE_KEYS / warp_lanes;
// Enough loads in flight to reach the memory's bandwidth.
constexpr int marked_words_at_once = 8;

// Turns each tile's count into the sum of the earlier tiles' counts, and appends the total.
cudaError_t sum_tiles(uint64_t *counts, size_t tile_count, cudaStream_t stream);

// Each warp computes 32 words of bits by ballot, and each lane keeps one of the words.
template <typename Test>
__global__ void __launch_bounds__(marking_threads)
    mark_tiles(const __grid_constant__ gs_heads marks, const __grid_constant__ Test is_marked) {
    __shared__ uint32_t per_warp[marking_threads / warp_lanes];
    const size_t word = size_t{blockIdx.x} * marking_threads + threadIdx.x;
    const int lane = lane_index();
    const size_t first = (word - lane) * warp_lanes + lane;
    uint32_t bits = 0;
#pragma unroll 1
    for (int step = 0; step < warp_lanes; step += Test::words_at_once) {
        bool votes[Test::words_at_once];
        unrolled<Test::words_at_once>([&](int k) {
            const size_t wanted = first + static_cast<size_t>(step + k) * warp_lanes;
            votes[k] = is_marked(lesser(wanted, marks.count - 1)) && wanted < marks.count;
        });
        unrolled<Test::words_at_once>([&](int k) {
            const uint32_t ballot = __ballot_sync(all_lanes, votes[k]);
            bits = lane == step + k ? ballot : bits;
        });
    }
    const uint32_t count = __popc(bits);
    const uint32_t before = block_exclusive_sum(count, per_warp);
    marks.words[word] = {bits, before};
    if (threadIdx.x == marking_threads - 1) {
        marks.before_tile[blockIdx.x] = before + count;
    }
}

// A thread makes `Test::words_at_once` of the tests together.
template <typename Test>
cudaError_t mark(const gs_heads &marks, const Test &is_marked, cudaStream_t stream) {
    const size_t tile_count = gs_head_tile_count(marks.count);
    GS_CUDA_TRY(launch_kernel(mark_tiles<Test>,
                              {static_cast<unsigned>(tile_count), marking_threads}, stream, marks,
                              is_marked));
    return sum_tiles(marks.before_tile, tile_count, stream);
}

} // namespace gs
