// Turns spectra into their measures in one pass. The pass also sums the powers or products of
// neighbouring frames, so that a mean has less to read afterwards.
#include "kernels/fft/measure.h"

#include "kernels/block.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

// A thread's share of the spectra: one bin, in the frames of one sum.
struct Share {
    size_t row, first_frame, bin;
    int frame_count;
    bool is_one_sided, is_own_mirror;

    template <typename Real>
    __device__ const Complex<Real> *values(const gs_spectra &from) const {
        return static_cast<const Complex<Real> *>(from.data) +
               (row * from.frames_per_row + first_frame) * from.pitch + bin;
    }

    __device__ int fold() const {
        return is_one_sided && !is_own_mirror ? 2 : 1;
    }
};

struct Shares {
    size_t frames_per_sum;
    Divisor bins, sums_per_row;

    __device__ Share of_thread(const gs_spectra &from) const {
        const auto [line, bin] = bins.divide(grid_thread());
        const auto [row, sum_number] = sums_per_row.divide(line);
        const size_t first = sum_number * frames_per_sum;
        const bool is_real = from.real_length > 0;
        return {row,
                first,
                bin,
                static_cast<int>(lesser(frames_per_sum, from.frames_per_row - first)),
                is_real && bins.value == from.real_length / 2 + 1,
                is_real && (bin == 0 || 2 * bin == from.real_length)};
    }
};

template <typename Real>
__device__ Real power_of(Complex<Real> value) {
    return value.at[0] * value.at[0] + value.at[1] * value.at[1];
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    measure_spectra(gs_measures to, gs_spectra from, gs_measure measure, bool in_decibels,
                    Shares shares) {
    const Share share = shares.of_thread(from);
    if (share.row >= to.row_count) {
        return;
    }
    const Complex<Real> *values = share.values<Real>(from);
    Real result = 0;
    if (measure == GS_POWER) {
#pragma unroll 4
        for (int frame = 0; frame < share.frame_count; frame++) {
            result += power_of(values[frame * from.pitch]);
        }
        result *= share.fold();
    } else {
        // The imaginary part of a bin that is its own mirror image must be zero, and rounding noise
        // there would decide between angles of pi and -pi. SciPy gives pi in a one-sided spectrum
        // and -pi in a two-sided spectrum, so the zero gets the sign that does the same.
        const Real zero = !share.is_one_sided && values->at[0] < 0 ? -Real{0} : Real{0};
        const Real imaginary = share.is_own_mirror ? zero : values->at[1];
        result = measure == GS_MAGNITUDE ? hypot(values->at[0], imaginary)
                                         : atan2(imaginary, values->at[0]);
    }
    if (in_decibels) {
        result = decibels_of(result) * (measure == GS_MAGNITUDE ? 2 : 1);
    }
    static_cast<Real *>(to.data)[grid_thread()] = result;
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    measure_pairs(gs_measures to, gs_spectrum_pairs from, bool has_powers, Shares shares) {
    const Share share = shares.of_thread(from.spectra[0]);
    if (share.row >= to.row_count) {
        return;
    }
    const Complex<Real> *firsts = share.values<Real>(from.spectra[0]);
    const Complex<Real> *seconds = share.values<Real>(from.spectra[1]);
    Vector<Real, 4> sums = {};
#pragma unroll 4
    for (int frame = 0; frame < share.frame_count; frame++) {
        const Complex<Real> a = firsts[frame * from.spectra[0].pitch];
        const Complex<Real> b = seconds[frame * from.spectra[1].pitch];
        sums.at[0] += a.at[0] * b.at[0] + a.at[1] * b.at[1];
        sums.at[1] += a.at[0] * b.at[1] - a.at[1] * b.at[0];
        sums.at[2] += share.first_frame + frame < from.powered_frames[0] ? power_of(a) : 0;
        sums.at[3] += share.first_frame + frame < from.powered_frames[1] ? power_of(b) : 0;
    }
    unrolled<4>([&](int k) { sums.at[k] *= share.fold(); });
    if (has_powers) {
        static_cast<Vector<Real, 4> *>(to.data)[grid_thread()] = sums;
    } else {
        static_cast<Complex<Real> *>(to.data)[grid_thread()] = {{sums.at[0], sums.at[1]}};
    }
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
                              bool in_decibels, size_t frames_per_sum, cudaStream_t stream) {
    using namespace gs;
    const Shares shares = {frames_per_sum, Divisor(to->bin_count), Divisor(to->frames_per_row)};
    return with_real(to->is_double, [&](auto real) {
        using Real = decltype(real);
        const size_t frame_count = to->row_count * to->frames_per_row;
        GS_CUDA_TRY(launch_threads(measure_spectra<Real>, frame_count * to->bin_count, stream, *to,
                                   *from, measure, in_decibels, shares));
        return measure == GS_PHASE
                   ? launch_threads(unwrap<Real>, frame_count * warp_lanes, stream, *to)
                   : cudaSuccess;
    });
}

cudaError_t gs_launch_cross_measure(const gs_measures *to, const gs_spectrum_pairs *from,
                                    gs_measure measure, size_t frames_per_sum,
                                    cudaStream_t stream) {
    using namespace gs;
    const size_t bin_count = to->bin_count / gs_numbers_per_bin(measure);
    const Shares shares = {frames_per_sum, Divisor(bin_count), Divisor(to->frames_per_row)};
    return with_real(to->is_double, [&](auto real) {
        return launch_threads(measure_pairs<decltype(real)>,
                              to->row_count * to->frames_per_row * bin_count, stream, *to, *from,
                              measure == GS_COHERENCE, shares);
    });
}
