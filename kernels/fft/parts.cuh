// The types of parts and of results, the levels that are subtracted, and where frames lie.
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

    // NOLINTNEXTLINE(misc-explicit-constructor): it stands wherever an integer part does.
    __device__ operator int() const {
        return byte != 0;
    }
};

// Calls `launch` with a value of the result's type, and one of the parts' type.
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

// What is subtracted from the real parts and from the imaginary ones, in two steps. One number
// would be rounded, and on a large offset that error can outweigh a small signal.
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

// The first part of the sample that trends are measured from, which keeps their sums small. An
// outlier there would not, but the middle of a window lets it dominate the spectrum anyway.
__host__ __device__ inline size_t pivot_position(const gs_frames &frames) {
    return frames.length / 2 * gs_part_count(&frames.front);
}

// Finds frames by their numbers, which run through all the rows.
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
