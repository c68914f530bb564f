// How the fused kernels share out their work.
//
// A *group* of threads transforms one frame at a time, and works through a *sequence* of
// neighbouring frames. The group therefore computes its twiddles only once, finds overlapping
// samples in the cache, and can carry sums from one frame to the next.
//
// A real frame is taken as half as many complex values, so real and complex frames share a kernel.
// Kernels are compiled for each length. Other options are branches that all threads take alike.
#pragma once

#include "kernels/architectures.cuh"
#include "kernels/fft/fused.h"
#include "kernels/fft/group_fft.cuh"
#include "kernels/indexing.cuh"

namespace gs {

// Blocks are small so that few groups share a barrier, but keep a warp for each of a
// multiprocessor's four schedulers.
constexpr int min_threads_per_block = 128;

constexpr int threads_for(int length) {
    return greater(length / values_per_thread, min_threads_per_block);
}

constexpr int blocks_for(int threads) {
    return compiled_architecture.transform_threads / threads;
}

// A group prefetches its next frame, so that it need not wait for memory. No frame has more lines
// of the cache than its group has members.
constexpr int cache_line_bytes = 128;

// A thread's place among the groups. A rare path makes one for itself: the compiler then cannot
// compute that path's positions ahead of the loop over frames, where they would take registers.
template <int length>
struct Group {
    static constexpr int size = GroupFft<length>::group_size;
    static constexpr int threads_per_block = threads_for(length);
    static constexpr int per_block = threads_per_block / size;

    int index = thread_index() / size;  // Within the block.
    int member = thread_index() % size; // This thread's place within the group.

    __device__ size_t number() const {
        return size_t{blockIdx.x} * per_block + index;
    }

    // Returns where the first part of this thread's value k lies in a frame.
    __device__ int position(int k) const {
        return 2 * (member + k * size);
    }
};

// A group beyond the last sequence gets none of row 0's frames. It still takes its turns, so that
// it meets every barrier.
struct Sequence {
    size_t row, first;
    int count;
};

struct Sequences {
    size_t row_count, frames_per_row;
    int length; // The most frames in one.
    Divisor per_row;

    Sequences(size_t rows, size_t frames, size_t max_length)
        : row_count(rows), frames_per_row(frames),
          length(static_cast<int>(lesser(max_length, frames))),
          per_row(ceil_div(frames, max_length)) {}

    template <int pair_count>
    Grid grid() const {
        const size_t blocks =
            ceil_div<size_t>(row_count * per_row.value, Group<pair_count>::per_block);
        return {static_cast<unsigned>(blocks), Group<pair_count>::threads_per_block};
    }

    __device__ Sequence operator[](size_t number) const {
        const auto [row, place] = per_row.divide(number);
        const size_t first = place * length;
        const auto count = static_cast<int>(lesser<size_t>(frames_per_row - first, length));
        return row < row_count ? Sequence{row, first, count} : Sequence{};
    }
};

// Calls launch(constant), where the type of `constant` holds the power of two `pair_count`.
template <int max_length = GS_FUSED_MAX_PAIRS, int length = GS_FUSED_MIN_PAIRS, typename Launch>
cudaError_t with_length(size_t pair_count, Launch launch) {
    if constexpr (length < max_length) {
        if (pair_count > length) {
            return with_length<max_length, 2 * length>(pair_count, launch);
        }
    }
    return launch(std::integral_constant<int, length>{});
}

} // namespace gs
