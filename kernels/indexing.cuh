// Helpers that take a thread to its data: flat grids, fast division by a divisor that is fixed at
// launch, and vector loads and stores that accept any alignment.
#pragma once

#include "kernels/launch.cuh"

namespace gs {

// Whole blocks of this size fill a multiprocessor of every card.
constexpr unsigned block_threads = 256;

__device__ inline size_t grid_thread() {
    return size_t{blockIdx.x} * block_threads + threadIdx.x;
}

// Launches at least `count` threads, which grid_thread numbers.
template <typename... Parameters, typename... Arguments>
cudaError_t launch_threads(void (*kernel)(Parameters...), size_t count, cudaStream_t stream,
                           const Arguments &...arguments) {
    const auto blocks = static_cast<unsigned>(ceil_div(count, size_t{block_threads}));
    return launch_kernel(kernel, {blocks, block_threads}, stream, arguments...);
}

struct Division {
    size_t quotient, remainder;
};

// Divides by multiplying with a reciprocal that the host computes. That takes a dozen instructions,
// where a 64-bit division takes up to a hundred.
struct Divisor {
    size_t value, reciprocal;

    explicit Divisor(size_t divisor)
        : value(divisor), reciprocal(SIZE_MAX / greater<size_t>(divisor, 1)) {}

    __device__ Division divide(size_t dividend) const {
        // The estimate is either exact or one too small.
        const size_t quotient = __umul64hi(dividend, reciprocal);
        const size_t remainder = dividend - quotient * value;
        return remainder < value ? Division{quotient, remainder}
                                 : Division{quotient + 1, remainder - value};
    }
};

// Neighbouring elements that are loaded or stored together, in accesses of up to 16 bytes.
template <typename T, int count>
struct alignas(lesser(count * sizeof(T), size_t{16})) Vector {
    T at[count];

    __device__ static bool fits(const void *address) {
        return reinterpret_cast<uintptr_t>(address) % alignof(Vector) == 0;
    }

    // `load` and `store` take any address that is aligned to a T. They go element by element where
    // the address is not aligned to a whole vector.

    __device__ static Vector load(const T *from) {
        if (fits(from)) {
            return *reinterpret_cast<const Vector *>(from);
        }
        Vector loaded;
        unrolled<count>([&](int k) { loaded.at[k] = from[k]; });
        return loaded;
    }

    __device__ void store(T *to) const {
        if (fits(to)) {
            *reinterpret_cast<Vector *>(to) = *this;
        } else {
            unrolled<count>([&](int k) { to[k] = at[k]; });
        }
    }
};

} // namespace gs
