#include "kernels/groups/heads.h"

#include "kernels/groups/marks.cuh"

namespace gs {
namespace {

// The scan runs in a single block, so that block is as large as CUDA allows.
constexpr int scan_threads = 1024;

template <typename Key>
struct KeysDiffer {
    const Key *keys;
    gs_codec codec;
    bool missing_tie;

    static constexpr int words_at_once = marked_words_at_once;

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

    static constexpr int words_at_once = marked_words_at_once;

    __device__ bool operator()(size_t i) const {
        return gs_is_head(&heads, i);
    }
};

// The first key of each row is a head too.
template <typename Differs>
struct IsHead {
    Differs differs;
    size_t count;
    Divisor row_length;

    static constexpr int words_at_once = Differs::words_at_once;

    __device__ bool operator()(size_t i) const {
        const size_t column = count == row_length.value ? i : row_length.divide(i).remainder;
        return differs(i, i - column) || column == 0;
    }
};

__global__ void __launch_bounds__(scan_threads) scan_counts(uint64_t *counts, size_t tile_count) {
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
cudaError_t mark_heads(const gs_heads &heads, const Differs &differs, cudaStream_t stream) {
    return mark(heads, IsHead<Differs>{differs, heads.count, Divisor(heads.row_length)}, stream);
}

} // namespace

cudaError_t sum_tiles(uint64_t *counts, size_t tile_count, cudaStream_t stream) {
    return launch_kernel(scan_counts, {1, scan_threads}, stream, counts, tile_count);
}

} // namespace gs

cudaError_t gs_launch_mark_heads(const gs_heads *heads, const gs_codec *codec,
                                 const void *sorted_keys, bool missing_tie, cudaStream_t stream) {
    if (codec->kind == GS_KEY_COMPLEX) {
        return gs::mark_heads(*heads, gs::ComplexKeysDiffer{sorted_keys, *codec, missing_tie},
                              stream);
    }
    return gs::with_word<8>(codec->key_bytes, [&](auto key) {
        using Key = decltype(key);
        return gs::mark_heads(
            *heads, gs::KeysDiffer<Key>{static_cast<const Key *>(sorted_keys), *codec, missing_tie},
            stream);
    });
}

cudaError_t gs_launch_recount_heads(const gs_heads *heads, cudaStream_t stream) {
    return gs::mark(*heads, gs::IsMarked{*heads}, stream);
}
