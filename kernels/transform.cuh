// Computes to[i] = produce(i), for any pass whose speed is limited by memory. A thread makes all
// its loads before any store, so the loads overlap even though `produce` may read from `to`.
#pragma once

#include "kernels/indexing.cuh"

namespace gs {

// Enough loads in flight, per thread, to reach the memory's bandwidth with 4-byte elements.
constexpr unsigned transformed_per_thread = 4;

template <typename Word, typename Produce>
__global__ void __launch_bounds__(block_threads)
    transform_kernel(Word *to, size_t count, const __grid_constant__ Produce produce) {
    const size_t first = size_t{blockIdx.x} * block_threads * transformed_per_thread + threadIdx.x;
    Word words[transformed_per_thread] = {};
#pragma unroll
    for (size_t k = 0; k < transformed_per_thread; k++) {
        if (first + k * block_threads < count) {
            words[k] = produce(first + k * block_threads);
        }
    }
#pragma unroll
    for (size_t k = 0; k < transformed_per_thread; k++) {
        if (first + k * block_threads < count) {
            to[first + k * block_threads] = words[k];
        }
    }
}

template <typename Word, typename Produce>
cudaError_t transform(Word *to, size_t count, const Produce &produce, cudaStream_t stream) {
    return launch_threads(transform_kernel<Word, Produce>,
                          ceil_div(count, size_t{transformed_per_thread}), stream, to, count,
                          produce);
}

} // namespace gs
