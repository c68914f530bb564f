// What all kernels share: unsigned types chosen by width, small arithmetic helpers, and a macro
// that passes CUDA errors on to the caller.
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

// CUDA's 64-bit atomics take unsigned long long, which is a different type from uint64_t.
using Counter = unsigned long long;

// The unsigned type in which kernels work on a T. It has at least 32 bits, as a register does.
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

// Calls visit(0) to visit(count - 1) in an unrolled loop. The arguments are then constants, so the
// arrays that `visit` indexes with them stay in registers.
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

} // namespace gs
