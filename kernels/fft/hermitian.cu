// Changes to half spectra, in place, before an inverse real transform or after a forward one.
#include "kernels/fft/frames.h"

#include "kernels/fft/parts.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

template <typename Real>
struct ConjugatePart {
    const Real *parts;

    __device__ Real operator()(size_t i) const {
        return i % 2 == 0 ? parts[i] : -parts[i];
    }
};

// One thread reads and writes both elements of each mirrored pair.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    make_hermitian(gs_half_spectra spectra, size_t bin, Real half_factor) {
    const size_t own = grid_thread();
    const size_t column = own % spectra.width;
    const size_t line = own / spectra.width % spectra.height;
    const size_t plane = own / spectra.width / spectra.height;
    const size_t mirror =
        (plane * spectra.height + (spectra.height - line) % spectra.height) * spectra.width +
        (spectra.width - column) % spectra.width;
    if (plane >= spectra.count || mirror < own) {
        return;
    }
    Complex<Real> *values = static_cast<Complex<Real> *>(spectra.data) + bin;
    const Complex<Real> a = values[own * spectra.pitch];
    const Complex<Real> b = values[mirror * spectra.pitch];
    const Real real = half_factor * a.at[0] + half_factor * b.at[0];
    const Real imaginary = mirror == own ? 0 : half_factor * a.at[1] - half_factor * b.at[1];
    values[mirror * spectra.pitch] = {{real, -imaginary}};
    values[own * spectra.pitch] = {{real, imaginary}};
}

} // namespace
} // namespace gs

cudaError_t gs_launch_make_hermitian(const gs_half_spectra *spectra, size_t bin, double factor,
                                     cudaStream_t stream) {
    return gs::with_real(spectra->is_double, [&](auto real) {
        using Real = decltype(real);
        return gs::launch_threads(gs::make_hermitian<Real>,
                                  spectra->count * spectra->height * spectra->width, stream,
                                  *spectra, bin, static_cast<Real>(factor / 2));
    });
}

cudaError_t gs_launch_conjugate(void *data, bool is_double, size_t count, cudaStream_t stream) {
    return gs::with_real(is_double, [&](auto real) {
        auto *parts = static_cast<decltype(real) *>(data);
        return gs::transform(parts, 2 * count, gs::ConjugatePart<decltype(real)>{parts}, stream);
    });
}
