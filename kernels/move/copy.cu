// Copies between strided layouts. If the source and the destination have the same fastest
// dimension, each thread moves its own words. Otherwise one side would waste most of every memory
// sector, so a block reads a tile along one dimension, transposes the tile in shared memory, and
// writes it along the other.
#include "kernels/move/launch.h"

#include <algorithm>

#include "kernels/launch.cuh"

namespace {

constexpr unsigned log_threads = 8;
constexpr unsigned threads = 1U << log_threads;
constexpr unsigned log_banks = 5;

// Enough loads in flight, per thread, to reach the memory's bandwidth with 4-byte words.
constexpr unsigned words_per_thread = 4;

template <typename Word>
__device__ Word load(const char *address) {
    return *reinterpret_cast<const Word *>(address);
}

template <typename Word>
__device__ void store(char *address, Word word) {
    *reinterpret_cast<Word *>(address) = word;
}

template <typename Word>
__global__ void __launch_bounds__(threads)
    copy_kernel(const __grid_constant__ gs_copy copy, size_t count) {
    const size_t first = size_t{blockIdx.x} * threads * words_per_thread + threadIdx.x;
    Word words[words_per_thread] = {};
    ptrdiff_t destinations[words_per_thread] = {};
#pragma unroll
    for (size_t k = 0; k < words_per_thread; k++) {
        if (first + k * threads < count) {
            const gs_copy_offsets offsets = gs_copy_locate(&copy, copy.ndim, first + k * threads);
            words[k] = load<Word>(copy.from + offsets.from);
            destinations[k] = offsets.to;
        }
    }
#pragma unroll
    for (size_t k = 0; k < words_per_thread; k++) {
        if (first + k * threads < count) {
            store(copy.to + destinations[k], words[k]);
        }
    }
}

// A tile takes at most 16 KiB before padding, so that a multiprocessor of any card holds several.
constexpr unsigned log_tile_words(size_t word_bytes) {
    if (word_bytes <= 4) {
        return 12;
    }
    return word_bytes == 8 ? 11 : 10;
}

// A tile is read down its columns and written along its rows. Its sides are powers of two.
struct Tiling {
    gs_copy_dim down;
    gs_copy_dim along;
    unsigned log_height;
    unsigned log_width;
    unsigned tiles_down;
    unsigned tiles_along;
    // The words between columns in shared memory, padded so that reading a row has no bank
    // conflicts.
    unsigned column_pitch;
};

// One thread's path through a tile, with neighbouring threads side by side in the `fast` dimension.
// The path is a straight line, so each step costs one addition.
struct Walk {
    unsigned fast;
    unsigned slow;
    unsigned fast_step;
    unsigned slow_step;
    unsigned steps; // The steps before the path leaves the array.

    __device__ Walk(unsigned log_fast, unsigned log_slow, unsigned fast_end, unsigned slow_end) {
        const bool is_spanned = log_fast <= log_threads;
        const unsigned log_span = is_spanned ? log_fast : log_threads - log_slow;
        fast = threadIdx.x & ((1U << log_span) - 1);
        slow = threadIdx.x >> log_span;
        fast_step = is_spanned ? 0 : 1U << log_span;
        slow_step = is_spanned ? threads >> log_span : 0;
        const unsigned last_step = is_spanned ? (slow_end - 1 - slow) >> (log_threads - log_span)
                                              : (fast_end - 1 - fast) >> log_span;
        steps = fast < fast_end && slow < slow_end ? last_step + 1 : 0;
    }

    template <typename Stride>
    __device__ Stride start(Stride fast_stride, Stride slow_stride) const {
        return fast * fast_stride + slow * slow_stride;
    }

    template <typename Stride>
    __device__ Stride step(Stride fast_stride, Stride slow_stride) const {
        return fast_step * fast_stride + slow_step * slow_stride;
    }
};

// `planes` is the copy without the two dimensions that are tiled.
template <typename Word, unsigned tile_words>
__global__ void __launch_bounds__(threads)
    transpose_kernel(const __grid_constant__ gs_copy planes, const Tiling tiling) {
    constexpr unsigned steps = tile_words / threads;
    // Columns of two words need the most padding.
    __shared__ Word tile[tile_words + tile_words / 2];

    const unsigned band = blockIdx.x / tiling.tiles_along;
    const size_t left = size_t{blockIdx.x % tiling.tiles_along} << tiling.log_width;
    const size_t top = size_t{band % tiling.tiles_down} << tiling.log_height;
    const auto height =
        static_cast<unsigned>(gs::lesser(tiling.down.length - top, size_t{1} << tiling.log_height));
    const auto width = static_cast<unsigned>(
        gs::lesser(tiling.along.length - left, size_t{1} << tiling.log_width));
    const gs_copy_offsets plane = gs_copy_locate(&planes, planes.ndim, band / tiling.tiles_down);
    const char *from = planes.from + plane.from +
                       static_cast<ptrdiff_t>(top) * tiling.down.from_stride +
                       static_cast<ptrdiff_t>(left) * tiling.along.from_stride;
    char *to = planes.to + plane.to + static_cast<ptrdiff_t>(top) * tiling.down.to_stride +
               static_cast<ptrdiff_t>(left) * tiling.along.to_stride;

    const Walk in(tiling.log_height, tiling.log_width, height, width);
    from += in.start(tiling.down.from_stride, tiling.along.from_stride);
    Word words[steps] = {};
#pragma unroll
    for (unsigned i = 0; i < steps; i++) {
        if (i < in.steps) {
            words[i] = load<Word>(from);
        }
        from += in.step(tiling.down.from_stride, tiling.along.from_stride);
    }
#pragma unroll
    for (unsigned i = 0; i < steps; i++) {
        tile[in.start(1U, tiling.column_pitch) + i * in.step(1U, tiling.column_pitch)] = words[i];
    }
    __syncthreads();

    const Walk out(tiling.log_width, tiling.log_height, width, height);
    to += out.start(tiling.along.to_stride, tiling.down.to_stride);
#pragma unroll
    for (unsigned i = 0; i < steps; i++) {
        words[i] = tile[out.start(tiling.column_pitch, 1U) + i * out.step(tiling.column_pitch, 1U)];
    }
#pragma unroll
    for (unsigned i = 0; i < steps; i++) {
        if (i < out.steps) {
            store(to, words[i]);
        }
        to += out.step(tiling.along.to_stride, tiling.down.to_stride);
    }
}

unsigned ceil_log2(size_t length) {
    return 64 - static_cast<unsigned>(__builtin_clzll(length - 1));
}

// Chooses a square tile, unless one dimension is too short. The other dimension then gets the rest
// of the tile's words.
Tiling tile_dims(gs_copy_dim down, gs_copy_dim along, unsigned log_words) {
    const unsigned log_least_width = std::min(ceil_log2(along.length), log_words / 2);
    const unsigned log_height = std::min(ceil_log2(down.length), log_words - log_least_width);
    const unsigned log_width = log_words - log_height;
    return {
        down,
        along,
        log_height,
        log_width,
        static_cast<unsigned>(gs::ceil_div(down.length, size_t{1} << log_height)),
        static_cast<unsigned>(gs::ceil_div(along.length, size_t{1} << log_width)),
        (1U << log_height) + (1U << (log_banks - std::min(log_width, log_banks))),
    };
}

// Returns the dimension with the smallest source stride. A broadcast dimension is read from the
// cache in any order, so it is chosen only when it is the last dimension.
int fastest_source_dim(const gs_copy &copy) {
    int fastest = copy.ndim - 1;
    for (int i = 0; i < copy.ndim - 1; i++) {
        const size_t stride = gs_magnitude(copy.dims[i].from_stride);
        if (stride != 0 && stride < gs_magnitude(copy.dims[fastest].from_stride)) {
            fastest = i;
        }
    }
    return fastest;
}

template <typename Word>
cudaError_t copy_words(gs_copy copy, cudaStream_t stream) {
    constexpr unsigned log_words = log_tile_words(sizeof(Word));
    // A smaller plane would leave most of a tile's threads idle, and is small enough for the cache
    // to absorb the strided accesses of the plain kernel.
    constexpr size_t min_plane_words = size_t{1} << (log_words - 2);
    const int last = copy.ndim - 1;
    const int down = fastest_source_dim(copy);
    if (down == last || copy.dims[down].length * copy.dims[last].length < min_plane_words) {
        const size_t count = gs_copy_size(&copy, copy.ndim);
        const size_t blocks = gs::ceil_div(count, size_t{threads} * words_per_thread);
        return gs::launch_kernel(copy_kernel<Word>, {static_cast<unsigned>(blocks), threads},
                                 stream, copy, count);
    }

    const Tiling tiling = tile_dims(copy.dims[down], copy.dims[last], log_words);
    std::copy(copy.dims + down + 1, copy.dims + last, copy.dims + down);
    copy.ndim -= 2;
    const size_t blocks = gs_copy_size(&copy, copy.ndim) * tiling.tiles_down * tiling.tiles_along;
    return gs::launch_kernel(transpose_kernel<Word, 1U << log_words>,
                             {static_cast<unsigned>(blocks), threads}, stream, copy, tiling);
}

} // namespace

cudaError_t gs_launch_copy(const gs_copy *copy, cudaStream_t stream) {
    gs_copy words = *copy;
    gs_copy_simplify(&words);
    return gs::with_word(words.element_bytes,
                         [&](auto word) { return copy_words<decltype(word)>(words, stream); });
}
