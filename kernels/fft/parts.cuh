// What the FFT kernels share: dispatch on the types of parts and results, the levels that are
// subtracted from samples, and the addresses of frames.
//
// Kernels are compiled for each type of result, but not for each type of part. They branch on that
// around their loads, which all threads do the same way.
#pragma once

#include <cuda_fp16.h>

#include "kernels/fft/synthesis.h"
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

struct Float16 {
    __half value;

    // NOLINTNEXTLINE(misc-explicit-constructor): it must convert like any other part.
    __device__ operator float() const {
        return __half2float(value);
    }
};

// Calls visit(parts), where `parts` is `data` as a pointer to the type of the parts. These are the
// types that the fused kernels take.
template <typename Visit>
__device__ __forceinline__ void with_common_parts(gs_part_type type, const char *data,
                                                  Visit visit) {
    if (type == GS_INT16) {
        visit(reinterpret_cast<const int16_t *>(data));
    } else if (type == GS_UINT16) {
        visit(reinterpret_cast<const uint16_t *>(data));
    } else if (type == GS_INT8) {
        visit(reinterpret_cast<const int8_t *>(data));
    } else if (type == GS_UINT8) {
        visit(reinterpret_cast<const uint8_t *>(data));
    } else {
        visit(reinterpret_cast<const float *>(data));
    }
}

// Likewise, for every type that can be converted to a Real.
template <typename Real, typename Visit>
__device__ __forceinline__ void with_parts(gs_part_type type, const char *data, Visit visit) {
    if constexpr (sizeof(Real) == sizeof(double)) {
        switch (type) {
        case GS_INT32:
            return visit(reinterpret_cast<const int32_t *>(data));
        case GS_UINT32:
            return visit(reinterpret_cast<const uint32_t *>(data));
        case GS_INT64:
            return visit(reinterpret_cast<const int64_t *>(data));
        case GS_UINT64:
            return visit(reinterpret_cast<const uint64_t *>(data));
        case GS_FLOAT64:
            return visit(reinterpret_cast<const double *>(data));
        default:
            break;
        }
    }
    switch (type) {
    case GS_BOOL:
        return visit(reinterpret_cast<const NumpyBool *>(data));
    case GS_FLOAT16:
        return visit(reinterpret_cast<const Float16 *>(data));
    case GS_BFLOAT16:
        return visit(reinterpret_cast<const BFloat16 *>(data));
    default:
        return with_common_parts(type, data, visit);
    }
}

__device__ inline float decibels_of(float power) {
    return 3.01029996F * __log2f(power); // Its error is at most 2^-22, or 2 ulp if that is more.
}

__device__ inline double decibels_of(double power) {
    return 10 * log10(power);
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

__device__ inline const char *row_at(const gs_frames &frames, size_t row) {
    return frames.data + static_cast<ptrdiff_t>(row) * frames.row_stride_bytes;
}

template <typename Real>
__device__ Real *row_at(const gs_signal &signal, size_t row) {
    return reinterpret_cast<Real *>(signal.data +
                                    static_cast<ptrdiff_t>(row) * signal.row_stride_bytes);
}

// Returns the part at any position of an extended row, less `level`. Few frames need it.
template <typename Real>
__device__ __noinline__ Real extended_part(const gs_frames &frames, const char *row,
                                           ptrdiff_t position, Real level) {
    const gs_front_end &front = frames.front;
    const int shift = front.is_complex ? 1 : 0;
    const auto kind = static_cast<int>(position & shift);
    const ptrdiff_t sample = position >> shift;
    const ptrdiff_t nearest =
        lesser(greater<ptrdiff_t>(sample, 0), static_cast<ptrdiff_t>(frames.row_length) - 1);
    const auto distance = static_cast<size_t>(greater(sample - nearest, nearest - sample));
    if (distance > (front.extension == GS_ZEROS ? 0 : front.extension_length)) {
        return static_cast<Real>(front.offsets[kind] - level);
    }
    const ptrdiff_t image = front.extension == GS_CONSTANT ? nearest : 2 * nearest - sample;
    Real result = 0;
    with_parts<Real>(front.type, row, [&](const auto *parts) {
        result = static_cast<Real>(parts[(image << shift) + kind]) - level;
        if (distance > 0 && front.extension == GS_ODD_MIRROR) {
            result = 2 * (static_cast<Real>(parts[(nearest << shift) + kind]) - level) - result;
        }
    });
    return result;
}

// Where a frame lies. `start` counts parts from the start of the row.
struct Frame {
    const char *row;
    ptrdiff_t start;

    // Whether the frame's parts from `first` up to `end` are all the row's own.
    __device__ bool has(const gs_frames &frames, size_t first, size_t end) const {
        return start + static_cast<ptrdiff_t>(first) >= 0 &&
               start + end <= frames.row_length * gs_part_count(&frames.front);
    }

    template <typename Real>
    __device__ Real part(const gs_frames &frames, size_t position, Real level) const {
        return extended_part(frames, row, start + static_cast<ptrdiff_t>(position), level);
    }
};

__device__ inline Frame frame_at(const gs_frames &frames, size_t row, size_t place) {
    const ptrdiff_t sample = frames.start + static_cast<ptrdiff_t>(place * frames.hop);
    return {row_at(frames, row), frames.front.is_complex ? 2 * sample : sample};
}

// Finds a frame from its number. Frames are numbered through all the rows.
struct FrameFinder {
    gs_frames frames;
    Divisor frames_per_row;

    explicit FrameFinder(const gs_frames &all) : frames(all), frames_per_row(all.frames_per_row) {}

    __host__ __device__ size_t count() const {
        return frames.row_count * frames.frames_per_row;
    }

    __device__ Frame operator[](size_t frame) const {
        const auto [row, place] = frames_per_row.divide(frame);
        return frame_at(frames, row, place);
    }
};

} // namespace gs
