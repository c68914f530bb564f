// Marks the heads of groups in two kernels. In the first, each block marks and counts the heads in
// one tile. In the second, a single block scans the tiles' counts, which is fast enough because a
// tile of thousands of keys has only one count.
#include "kernels/groups/heads.h"

#include "kernels/block.cuh"
#include "kernels/indexing.cuh"

namespace gs {
namespace {

// A block has one thread for each gs_head_word of its tile.
constexpr int threads = GS_HEAD_TILE_KEYS / warp_lanes;
// The scan runs in a single block, so that block is as large as CUDA allows.
constexpr int scan_threads = 1024;
// Enough loads in flight to reach the memory's bandwidth.
constexpr int words_per_step = 8;

template <typename Key>
struct KeysDiffer {
    const Key *keys;
    gs_codec codec;
    bool missing_tie;

    static constexpr int words_at_once = words_per_step;

    __device__ bool operator()(size_t i, size_t /*row_start*/) const {
        // The local copy tells the compiler the keys' width, and that the keys are not complex.
        gs_codec known = codec;
        known.key_bytes = sizeof(Key);
        __builtin_assume(known.kind != GS_KEY_COMPLEX);
        const size_t previous = greater<size_t>(i, 1) - 1;
        return gs_starts_group(&known, missing_tie,
                               {gs_rank(&known, keys[previous], sizeof(Key)), 0},
                               {gs_rank(&known, keys[i], sizeof(Key)), 0});
    }
};

struct ComplexKeysDiffer {
    const void *keys;
    gs_codec codec;
    bool missing_tie;

    static constexpr int words_at_once = 1;

    __device__ bool operator()(size_t i, size_t row_start) const {
        return i > row_start &&
               gs_starts_group(&codec, missing_tie, gs_rank_at(&codec, keys, i - 1),
                               gs_rank_at(&codec, keys, i));
    }
};

struct IsMarked {
    gs_heads heads;

    static constexpr int words_at_once = words_per_step;

    __device__ bool operator()(size_t i, size_t /*row_start*/) const {
        return gs_is_head(&heads, i);
    }
};

// Each warp computes 32 words of head bits by ballot, and each lane keeps one of the words.
template <typename Differs>
__global__ void __launch_bounds__(threads)
    mark_heads(const __grid_constant__ gs_heads heads, Divisor row_length,
               const __grid_constant__ Differs differs) {
    __shared__ uint32_t per_warp[threads / warp_lanes];
    const size_t word = size_t{blockIdx.x} * threads + threadIdx.x;
    const int lane = lane_index();
    const size_t first = (word - lane) * warp_lanes + lane;
    uint32_t bits = 0;
#pragma unroll 1
    for (int step = 0; step < warp_lanes; step += Differs::words_at_once) {
        bool is_head[Differs::words_at_once];
        unrolled<Differs::words_at_once>([&](int k) {
            const size_t wanted = first + static_cast<size_t>(step + k) * warp_lanes;
            const size_t i = lesser(wanted, heads.count - 1);
            const size_t column =
                heads.count == row_length.value ? i : row_length.divide(i).remainder;
            is_head[k] = (differs(i, i - column) || column == 0) && i == wanted;
        });
        unrolled<Differs::words_at_once>([&](int k) {
            const uint32_t votes = __ballot_sync(all_lanes, is_head[k]);
            bits = lane == step + k ? votes : bits;
        });
    }
    const uint32_t count = __popc(bits);
    const uint32_t before = block_exclusive_sum(count, per_warp);
    heads.words[word] = {bits, before};
    if (threadIdx.x == threads - 1) {
        heads.before_tile[blockIdx.x] = before + count;
    }
}

// Turns each tile's count into the sum of the earlier tiles' counts, and appends the total.
__global__ void __launch_bounds__(scan_threads) sum_tiles(uint64_t *counts, size_t tile_count) {
    __shared__ uint64_t per_warp[scan_threads / warp_lanes];
    const size_t share = ceil_div<size_t>(tile_count, scan_threads);
    const size_t first = threadIdx.x * share;
    const size_t end = lesser(first + share, tile_count);
    uint64_t sum = 0;
    for (size_t tile = first; tile < end; tile++) {
        sum += counts[tile];
    }
    sum = block_exclusive_sum(sum, per_warp);
    for (size_t tile = first; tile < end; tile++) {
        const uint64_t count = counts[tile];
        counts[tile] = sum;
        sum += count;
    }
    if (threadIdx.x == scan_threads - 1) {
        counts[tile_count] = sum;
    }
}

template <typename Differs>
cudaError_t mark(const gs_heads &heads, const Differs &differs, cudaStream_t stream) {
    const size_t tile_count = gs_head_tile_count(heads.count);
    GS_CUDA_TRY(launch_kernel(mark_heads<Differs>, {static_cast<unsigned>(tile_count), threads},
                              stream, heads, Divisor(heads.row_length), differs));
    return launch_kernel(sum_tiles, {1, scan_threads}, stream, heads.before_tile, tile_count);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_mark_heads(const gs_heads *heads, const gs_codec *codec,
                                 const void *sorted_keys, bool missing_tie, cudaStream_t stream) {
    if (codec->kind == GS_KEY_COMPLEX) {
        return gs::mark(*heads, gs::ComplexKeysDiffer{sorted_keys, *codec, missing_tie}, stream);
    }
    return gs::with_word<8>(codec->key_bytes, [&](auto key) {
        using Key = decltype(key);
        return gs::mark(
            *heads, gs::KeysDiffer<Key>{static_cast<const Key *>(sorted_keys), *codec, missing_tie},
            stream);
    });
}

cudaError_t gs_launch_recount_heads(const gs_heads *heads, cudaStream_t stream) {
    return gs::mark(*heads, gs::IsMarked{*heads}, stream);
}
