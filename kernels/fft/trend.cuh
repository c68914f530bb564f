// Fits a constant or a line to each frame. Warps sum stretches of a frame, so that a few long
// frames fill the GPU too, and a second kernel adds those sums in a fixed order.
#pragma once

#include "kernels/block.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {

template <typename Real>
struct Trend {
    Level<Real> level; // At the centre of the frame.
    Real slope[2];     // The change from one sample to the next.
};

// The sums that a least-squares fit needs, for the real and the imaginary parts. `sum` adds each
// part less the pivot, and `lever` weights those terms by their distance from the frame's centre.
struct Moments {
    double sum[2], lever[2];
};

static_assert(sizeof(Trend<double>) == 6 * sizeof(double) && sizeof(Moments) == 4 * sizeof(double),
              "gs_framing_scratch_bytes must agree");

// Sums `value` over the warp. For complex samples, even lanes hold real parts and odd lanes
// imaginary parts, and each lane gets the sum of its own kind.
__device__ inline double sum_by_part(double value, bool is_complex) {
    for (int distance = is_complex ? 2 : 1; distance < warp_lanes; distance *= 2) {
        value += __shfl_xor_sync(all_lanes, value, distance);
    }
    return value;
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    sum_stretches(Moments *moments, const __grid_constant__ FrameFinder finder, Divisor stretches) {
    const gs_frames &frames = finder.frames;
    const size_t warp = grid_thread() / warp_lanes;
    const auto [number, stretch] = stretches.divide(warp);
    if (number >= finder.count()) {
        return;
    }
    const int shift = frames.front.is_complex ? 1 : 0;
    const int lane = lane_index();
    const size_t first = stretch * GS_TREND_STRETCH_PARTS;
    const auto count =
        static_cast<int>(lesser<size_t>((frames.length << shift) - first, GS_TREND_STRETCH_PARTS));
    const Frame frame = finder[number];
    const size_t pivot_at = pivot_position(frames) + (lane & shift);

    Real sum = 0;
    // The lever is taken about the middle of the stretch, which keeps it small.
    Real lever = 0;
    const int middle = count / 2 >> shift;
    const auto add = [&](int i, Real value) {
        sum += value;
        lever += value * static_cast<Real>((i >> shift) - middle);
    };
    if (frame.has(frames, 0, frames.length << shift)) {
        with_parts<Real>(frames.front.type, frame.row, [&](const auto *row) {
            const auto *parts = row + frame.start;
            const auto pivot = static_cast<Real>(parts[pivot_at]);
#pragma unroll 8
            for (int i = lane; i < count; i += warp_lanes) {
                add(i, static_cast<Real>(parts[first + i]) - pivot);
            }
        });
    } else {
        const Real pivot = frame.part<Real>(frames, pivot_at, 0);
        for (int i = lane; i < count; i += warp_lanes) {
            add(i, frame.part(frames, first + i, pivot));
        }
    }
    const double whole_sum = sum_by_part(sum, shift);
    const double whole_lever = sum_by_part(lever, shift);
    if (lane < 2) {
        const double from_centre = static_cast<double>((first >> shift) + middle) -
                                   0.5 * static_cast<double>(frames.length - 1);
        moments[warp].sum[lane] = whole_sum;
        moments[warp].lever[lane] = whole_lever + whole_sum * from_centre;
    }
}

// Adds up the moments of a frame's stretches and solves for its trend, with one warp for each
// frame.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    fit_trends(Trend<Real> *trends, const Moments *moments,
               const __grid_constant__ FrameFinder finder) {
    const gs_frames &frames = finder.frames;
    const size_t frame = grid_thread() / warp_lanes;
    if (frame >= finder.count()) {
        return;
    }
    const size_t stretch_count = gs_trend_stretch_count(&frames);
    const int part = lane_index() % 2;
    double sum = 0;
    double lever = 0;
    for (size_t i = lane_index() / 2; i < stretch_count; i += warp_lanes / 2) {
        sum += moments[frame * stretch_count + i].sum[part];
        lever += moments[frame * stretch_count + i].lever[part];
    }
    sum = sum_by_part(sum, true);
    lever = sum_by_part(lever, true);
    if (lane_index() < 2) {
        const auto length = static_cast<double>(frames.length);
        const bool has_slope = frames.front.detrend == GS_REMOVE_LINE && frames.length > 1;
        const size_t pivot = pivot_position(frames) + (frames.front.is_complex ? part : 0);
        trends[frame].level.coarse[part] = finder[frame].part<Real>(frames, pivot, 0);
        trends[frame].level.fine[part] = static_cast<Real>(sum / length);
        trends[frame].slope[part] =
            has_slope ? static_cast<Real>(12 * lever / (length * (length * length - 1))) : 0;
    }
}

// Leaves a trend for each frame at the start of `scratch`.
template <typename Real>
cudaError_t find_trends(const FrameFinder &finder, void *scratch, cudaStream_t stream) {
    const size_t stretch_count = gs_trend_stretch_count(&finder.frames);
    const size_t lanes = finder.count() * warp_lanes;
    auto *trends = static_cast<Trend<Real> *>(scratch);
    auto *moments = reinterpret_cast<Moments *>(trends + finder.count());
    GS_CUDA_TRY(launch_threads(sum_stretches<Real>, lanes * stretch_count, stream, moments, finder,
                               Divisor(stretch_count)));
    return launch_threads(fit_trends<Real>, lanes, stream, trends, moments, finder);
}

} // namespace gs
