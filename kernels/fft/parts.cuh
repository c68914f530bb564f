// What the FFT kernels share: dispatch on the types of parts and results, the levels that are
// subtracted from samples, and the addresses of frames.
#pragma once

#include <cuda_fp16.h>

#include "kernels/fft/frames.h"
#include "kernels/indexing.cuh"

namespace gs {

template <typename Launch>
cudaError_t with_real(bool is_double, Launch launch) {
    return is_double ? launch(double{}) : launch(float{});
}

// NumPy's bool, in which any byte but 0 is true.
struct NumpyBool {
    uint8_t byte;

    // NOLINTNEXTLINE(misc-explicit-constructor): a bool must convert like an integer part.
    __device__ operator int() const {
        return byte != 0;
    }
};

struct BFloat16 {
    uint16_t bits;

    // NOLINTNEXTLINE(misc-explicit-constructor): it must convert like any other part.
    __device__ operator float() const {
        return __uint_as_float(uint32_t{bits} << 16);
    }
};

// Calls launch(real, part), whose arguments have the type of the result and the type of the parts.
template <typename Launch>
cudaError_t with_types(const gs_front_end &front, Launch launch) {
    switch (front.type) {
    case GS_BOOL:
        return front.is_double ? launch(double{}, NumpyBool{}) : launch(float{}, NumpyBool{});
    case GS_INT8:
        return launch(float{}, int8_t{});
    case GS_UINT8:
        return launch(float{}, uint8_t{});
    case GS_INT16:
        return launch(float{}, int16_t{});
    case GS_UINT16:
        return launch(float{}, uint16_t{});
    case GS_FLOAT16:
        return launch(float{}, __half{});
    case GS_BFLOAT16:
        return launch(float{}, BFloat16{});
    case GS_FLOAT32:
        return launch(float{}, float{});
    case GS_INT32:
        return launch(double{}, int32_t{});
    case GS_UINT32:
        return launch(double{}, uint32_t{});
    case GS_INT64:
        return launch(double{}, int64_t{});
    case GS_UINT64:
        return launch(double{}, uint64_t{});
    default:
        return launch(double{}, double{});
    }
}

template <typename Real>
using Complex = Vector<Real, 2>;

// The level that is subtracted from the real parts and from the imaginary parts, as a coarse term
// and a fine term. A single number would be rounded, and on a large offset that error can outweigh
// a small signal.
template <typename Real>
struct Level {
    Real coarse[2], fine[2];

    static Level of_offsets(const gs_front_end &front) {
        Level level = {};
        for (int part = 0; part < 2; part++) {
            const double offset = front.offsets[front.is_complex ? part : 0];
            // GCC's vectoriser would otherwise drop the rounding, and leave nothing for `fine`.
            const volatile auto coarse = static_cast<Real>(offset);
            level.coarse[part] = coarse;
            level.fine[part] = static_cast<Real>(offset - coarse);
        }
        return level;
    }
};

// Returns the position of the first part of the *pivot*, the middle sample of a frame. Trends are
// summed relative to the pivot, which keeps the sums small. An extreme pivot would make them large,
// but a window weights the middle most, so such a sample dominates the spectrum anyway.
__host__ __device__ inline size_t pivot_position(const gs_frames &frames) {
    return frames.length / 2 * gs_part_count(&frames.front);
}

// Finds the samples of a frame from its number. Frames are numbered through all the rows.
template <typename Part>
struct FrameFinder {
    const char *data;
    ptrdiff_t row_stride_bytes;
    size_t hop_parts;
    Divisor frames_per_row;

    explicit FrameFinder(const gs_frames &frames)
        : data(frames.data), row_stride_bytes(frames.row_stride_bytes),
          hop_parts(frames.hop * gs_part_count(&frames.front)),
          frames_per_row(frames.frames_per_row) {}

    __device__ const Part *operator[](size_t frame) const {
        const auto [row, place] = frames_per_row.divide(frame);
        const char *start = data + static_cast<ptrdiff_t>(row) * row_stride_bytes;
        return reinterpret_cast<const Part *>(start) + place * hop_parts;
    }
};

} // namespace gs
