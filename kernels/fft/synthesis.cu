// The kernels on either side of cuFFT's inverse transform. Overlap-add gathers: a thread reads the
// few frames that cover its sample, so there are no atomics and the bits are the same every time.
#include "kernels/fft/synthesis.h"

#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

template <typename Real>
__device__ Complex<Real> product(Complex<Real> a, Complex<Real> b) {
    return {{a.at[0] * b.at[0] - a.at[1] * b.at[1], a.at[0] * b.at[1] + a.at[1] * b.at[0]}};
}

template <typename Real>
__device__ Complex<Real> conjugate(Complex<Real> a) {
    return {{a.at[0], -a.at[1]}};
}

// Turns bins b and n - b of a transform of n pairs into those of the real transform, doubled. With
// the conjugates of a real transform's bins, it gives the conjugates of the way back.
template <typename Real>
__device__ void mix(Complex<Real> &low, Complex<Real> &high, Complex<Real> twiddle) {
    const Real even[] = {low.at[0] + high.at[0], low.at[1] - high.at[1]};
    const Complex<Real> odd =
        product(twiddle, Complex<Real>{{low.at[1] + high.at[1], high.at[0] - low.at[0]}});
    low = {{even[0] + odd.at[0], even[1] + odd.at[1]}};
    high = {{even[0] - odd.at[0], odd.at[1] - even[1]}};
}

// A thread takes one bin of a complex frame, or a bin and its mirror image of a real frame.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    apply_response(Complex<Real> *spectra, size_t cell_count, gs_response response,
                   gs_signal signal, Divisor threads_per_frame, Divisor frames_per_row) {
    const auto [frame, bin] = threads_per_frame.divide(grid_thread());
    const size_t row = frames_per_row.divide(frame).quotient;
    if (row >= signal.row_count) {
        return;
    }
    const auto *factors = reinterpret_cast<const Complex<Real> *>(
        response.data + static_cast<ptrdiff_t>(row) * response.row_stride_bytes);
    Complex<Real> *cells = spectra + frame * cell_count;
    if (signal.is_complex) {
        cells[bin] = product(cells[bin], factors[bin]);
        return;
    }
    const size_t mirror = bin == 0 ? 0 : cell_count - bin;
    // The quotient is exact for a power of two, in any precision that can count the bins.
    const auto half_turns = static_cast<Real>(bin) / static_cast<Real>(cell_count);
    Complex<Real> twiddle;
    if constexpr (sizeof(Real) == sizeof(float)) {
        sincospif(-half_turns, &twiddle.at[1], &twiddle.at[0]);
    } else {
        sincospi(-half_turns, &twiddle.at[1], &twiddle.at[0]);
    }
    Complex<Real> low = cells[bin];
    Complex<Real> high = cells[mirror];
    mix(low, high, twiddle);
    low = conjugate(product(low, factors[bin]));
    high = conjugate(product(high, factors[cell_count - bin]));
    mix(low, high, twiddle);
    cells[mirror] = {{high.at[0] / 2, -high.at[1] / 2}};
    cells[bin] = {{low.at[0] / 2, -low.at[1] / 2}};
}

// Several parts for each thread keep enough loads in flight.
constexpr int parts_per_thread = 4;

struct OverlapParams {
    gs_signal to;
    gs_overlap overlap;
    size_t depth, pitch, cell_parts;
    Divisor parts_per_row, hop;
};

template <typename Real>
__device__ Real sum_of_frames(const Real *frames, const OverlapParams &params, size_t row,
                              size_t position) {
    const gs_overlap &overlap = params.overlap;
    const int shift = params.to.is_complex ? 1 : 0;
    const size_t kind = position & shift;
    const auto [hop_number, phase] = params.hop.divide(overlap.start + (position >> shift));
    const auto *weights = static_cast<const Real *>(overlap.weights);
    Real sum = 0;
    for (size_t frame = hop_number - lesser(hop_number, params.depth - 1);
         frame <= hop_number && frame < overlap.frame_count; frame++) {
        if (const size_t sample = (hop_number - frame) * overlap.hop + phase;
            sample < overlap.length) {
            const size_t cell =
                (row * overlap.frame_count + frame) * params.pitch + overlap.skip + sample;
            const Real value = frames[cell * params.cell_parts + kind];
            sum += weights ? value * weights[sample << shift] : value;
        }
    }
    const auto *gains = static_cast<const Real *>(overlap.gains);
    return gains
               ? sum * gains[(gs_gains_of_hop(&overlap, params.depth, hop_number) + phase) << shift]
               : sum;
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    add_overlaps(const Real *frames, const __grid_constant__ OverlapParams params) {
    const size_t first = size_t{blockIdx.x} * block_threads * parts_per_thread + threadIdx.x;
    unrolled<parts_per_thread>([&](int k) {
        const auto [row, position] = params.parts_per_row.divide(first + size_t{block_threads} * k);
        if (row < params.to.row_count) {
            row_at<Real>(params.to, row)[position] = sum_of_frames(frames, params, row, position);
        }
    });
}

} // namespace
} // namespace gs

cudaError_t gs_launch_response(void *spectra, size_t frames_per_row, size_t length,
                               const gs_response *response, const gs_signal *signal,
                               cudaStream_t stream) {
    using namespace gs;
    const size_t cell_count = signal->is_complex ? length : length / 2;
    const size_t threads_per_frame = signal->is_complex ? cell_count : cell_count / 2 + 1;
    return with_real(signal->is_double, [&](auto real) {
        using Real = decltype(real);
        return launch_threads(apply_response<Real>,
                              signal->row_count * frames_per_row * threads_per_frame, stream,
                              static_cast<Complex<Real> *>(spectra), cell_count, *response, *signal,
                              Divisor(threads_per_frame), Divisor(frames_per_row));
    });
}

cudaError_t gs_launch_overlap_add(const gs_signal *to, const void *frames, size_t pitch,
                                  size_t cell_parts, const gs_overlap *overlap,
                                  cudaStream_t stream) {
    using namespace gs;
    const size_t parts_per_row = to->row_length * (to->is_complex ? 2 : 1);
    const OverlapParams params = {*to,
                                  *overlap,
                                  gs_overlap_depth(overlap),
                                  pitch,
                                  cell_parts,
                                  Divisor(parts_per_row),
                                  Divisor(overlap->hop)};
    const size_t blocks =
        ceil_div(to->row_count * parts_per_row, size_t{block_threads} * parts_per_thread);
    return with_real(to->is_double, [&](auto real) {
        using Real = decltype(real);
        return launch_threads(add_overlaps<Real>, blocks * block_threads, stream,
                              static_cast<const Real *>(frames), params);
    });
}
