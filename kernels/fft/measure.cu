// Turns cuFFT's spectra into powers, magnitudes or angles in one pass. The pass also sums the
// powers of neighbouring frames, so that a mean has less to read afterwards.
#include "kernels/fft/measure.h"

#include "kernels/block.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

// Each thread computes one element of `to`.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    measure_spectra(gs_measures to, gs_spectra from, gs_measure measure, size_t frames_per_sum,
                    Divisor bins, Divisor sums_per_row) {
    const auto [line, bin] = bins.divide(grid_thread());
    const auto [row, sum_number] = sums_per_row.divide(line);
    if (row >= to.row_count) {
        return;
    }
    const size_t first = sum_number * frames_per_sum;
    const Complex<Real> *values = static_cast<const Complex<Real> *>(from.data) +
                                  (row * from.frames_per_row + first) * from.pitch + bin;
    const bool is_own_mirror = from.real_length > 0 && (bin == 0 || 2 * bin == from.real_length);
    const bool is_one_sided = from.real_length > 0 && to.bin_count == from.real_length / 2 + 1;

    Real result = 0;
    if (measure == GS_POWER) {
        const auto count = static_cast<int>(lesser(frames_per_sum, from.frames_per_row - first));
#pragma unroll 4
        for (int frame = 0; frame < count; frame++) {
            const Complex<Real> value = values[frame * from.pitch];
            result += value.at[0] * value.at[0] + value.at[1] * value.at[1];
        }
        result *= is_one_sided && !is_own_mirror ? 2 : 1;
    } else {
        // The imaginary part of a bin that is its own mirror image must be zero, and rounding noise
        // there would decide between angles of pi and -pi. SciPy gives pi in a one-sided spectrum
        // and -pi in a two-sided spectrum, so the zero gets the sign that does the same.
        const Real zero = !is_one_sided && values->at[0] < 0 ? -Real{0} : Real{0};
        const Real imaginary = is_own_mirror ? zero : values->at[1];
        result = measure == GS_MAGNITUDE ? hypot(values->at[0], imaginary)
                                         : atan2(imaginary, values->at[0]);
    }
    static_cast<Real *>(to.data)[grid_thread()] = result;
}

// Unwraps angles into phases, with one warp for each frame. The warp counts whole turns, so no
// rounding error builds up along the bins.
template <typename Real>
__global__ void __launch_bounds__(block_threads) unwrap(gs_measures phases) {
    constexpr auto pi = static_cast<Real>(3.14159265358979323846);
    const size_t frame = grid_thread() / warp_lanes;
    if (frame >= phases.row_count * phases.frames_per_row) {
        return;
    }
    Real *angles = static_cast<Real *>(phases.data) + frame * phases.bin_count;
    Real last_angle = angles[0];
    Real turns = 0;
    __syncwarp();
    for (size_t first = 0; first < phases.bin_count; first += warp_lanes) {
        const size_t bin = first + lane_index();
        const Real angle = bin < phases.bin_count ? angles[bin] : 0;
        const Real before = __shfl_up_sync(all_lanes, angle, 1);
        const Real step = angle - (lane_index() == 0 ? last_angle : before);
        turns += warp_inclusive_sum(static_cast<Real>((step < -pi) - (step > pi)));
        if (bin < phases.bin_count) {
            angles[bin] = angle + 2 * pi * turns;
        }
        last_angle = __shfl_sync(all_lanes, angle, warp_lanes - 1);
        turns = __shfl_sync(all_lanes, turns, warp_lanes - 1);
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_measure(const gs_measures *to, const gs_spectra *from, gs_measure measure,
                              size_t frames_per_sum, cudaStream_t stream) {
    using namespace gs;
    return with_real(to->is_double, [&](auto real) {
        using Real = decltype(real);
        const size_t frame_count = to->row_count * to->frames_per_row;
        GS_CUDA_TRY(launch_threads(measure_spectra<Real>, frame_count * to->bin_count, stream, *to,
                                   *from, measure, frames_per_sum, Divisor(to->bin_count),
                                   Divisor(to->frames_per_row)));
        return measure == GS_PHASE
                   ? launch_threads(unwrap<Real>, frame_count * warp_lanes, stream, *to)
                   : cudaSuccess;
    });
}
