// What all launchers share: words by width, and the shape of an elementwise launch.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/indices.h"

#define GS_CUDA_TRY(expression)                                                                    \
    do {                                                                                           \
        const cudaError_t gs_tried = (expression);                                                 \
        if (gs_tried != cudaSuccess) {                                                             \
            return gs_tried;                                                                       \
        }                                                                                          \
    } while (0)

namespace gs {

using uint128_t = __uint128_t;

// The 64-bit type that atomics take, which uint64_t is not.
using Counter = unsigned long long;

// The unsigned word in which a value is worked on. Registers hold no less than 32 bits.
template <typename T>
using WordFor = std::conditional_t<sizeof(T) <= 4, uint32_t,
                                   std::conditional_t<sizeof(T) == 8, uint64_t, uint128_t>>;

constexpr int warp_lanes = 32;
constexpr unsigned all_lanes = ~0U;

template <typename T>
__host__ __device__ constexpr T ceil_div(T a, T b) {
    return (a + b - 1) / b;
}

template <typename T>
__host__ __device__ constexpr T lesser(T a, T b) {
    return b < a ? b : a;
}

template <typename T>
__host__ __device__ constexpr T greater(T a, T b) {
    return a < b ? b : a;
}

// Calls visit(0) to visit(count - 1) with constants, so that the arrays they index stay in
// registers.
template <int count, typename Visit>
__device__ __forceinline__ void unrolled(Visit visit) {
#pragma unroll
    for (int k = 0; k < count; k++) {
        visit(k);
    }
}

// Calls `launch` with an unsigned word of the given width, whose type selects the kernel.
template <size_t max_bytes = 16, typename Launch>
cudaError_t with_word(size_t bytes, Launch launch) {
    switch (bytes) {
    case 1:
        return launch(uint8_t{});
    case 2:
        return launch(uint16_t{});
    case 4:
        return launch(uint32_t{});
    case 8:
        return launch(uint64_t{});
    default:
        if constexpr (max_bytes == 16) {
            return launch(uint128_t{});
        } else {
            return cudaErrorInvalidValue;
        }
    }
}

constexpr unsigned transform_threads = 256;
// Enough loads in flight, per thread, to reach the memory's bandwidth with 4-byte elements.
constexpr unsigned transform_unroll = 4;

// to[i] = produce(i). All of a thread's loads come before its stores, so that they overlap even
// though `to` may be what `produce` reads.
template <typename Word, typename Produce>
__global__ void __launch_bounds__(transform_threads)
    transform_kernel(Word *to, size_t count, const __grid_constant__ Produce produce) {
    const size_t first = size_t{blockIdx.x} * transform_threads * transform_unroll + threadIdx.x;
    Word words[transform_unroll] = {};
#pragma unroll
    for (size_t k = 0; k < transform_unroll; k++) {
        if (first + k * transform_threads < count) {
            words[k] = produce(first + k * transform_threads);
        }
    }
#pragma unroll
    for (size_t k = 0; k < transform_unroll; k++) {
        if (first + k * transform_threads < count) {
            to[first + k * transform_threads] = words[k];
        }
    }
}

template <typename Word, typename Produce>
cudaError_t transform(Word *to, size_t count, const Produce &produce, cudaStream_t stream) {
    const size_t blocks = ceil_div(count, size_t{transform_threads} * transform_unroll);
    transform_kernel<<<static_cast<unsigned>(blocks), transform_threads, 0, stream>>>(to, count,
                                                                                      produce);
    return cudaGetLastError();
}

} // namespace gs
