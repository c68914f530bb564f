#include "kernels/fft/times.h"

#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

// Several times for each thread spread the cost of starting a block.
constexpr int times_per_thread = 8;

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    write_times(Real *to, size_t count, gs_clock clock) {
    const size_t first = size_t{blockIdx.x} * block_threads * times_per_thread + threadIdx.x;
    unrolled<times_per_thread>([&](int k) {
        if (const size_t index = first + size_t{block_threads} * k; index < count) {
            to[index] = static_cast<Real>(gs_time_at(&clock, static_cast<double>(index)));
        }
    });
}

} // namespace
} // namespace gs

cudaError_t gs_launch_times(void *to, bool is_double, size_t count, const gs_clock *clock,
                            cudaStream_t stream) {
    using namespace gs;
    const size_t blocks = ceil_div(count, size_t{block_threads} * times_per_thread);
    return with_real(is_double, [&](auto real) {
        return launch_threads(write_times<decltype(real)>, blocks * block_threads, stream,
                              static_cast<decltype(real) *>(to), count, *clock);
    });
}
