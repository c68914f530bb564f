// CUDA C++ as plain C++. The build puts this before each file of kernels/, and puts include/ before
// all other headers. Where CUDA leaves a result undefined, this gives poison or aborts.
#pragma once

// NVIDIA's own headers come first, while they can still see that this is host code.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <math.h>   // NOLINT(*-deprecated-headers): CUDA has these overloads outside `std`.
#include <stdlib.h> // NOLINT(*-deprecated-headers)

#include <bit>
#include <cstring>
#include <numbers>
#include <utility>

#include "tests/standin/simt/launch.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are CUDA's.

// Kernels are compiled as for Hopper. That code also serves the other cards, since launchers choose
// between its instructions and the plain ones at run time.
#define __CUDA_ARCH__ 900
#define __CUDA_ARCH_LIST__ 900
#define __CUDA_ARCH_FEAT_SM90_ALL 1

// AddressSanitizer fences the static variables of a template only if that has internal linkage.
#undef __global__
#define __global__ static
#undef __shared__
#define __shared__ static

#undef __forceinline__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __builtin_assume(condition) ((condition) ? void() : __builtin_unreachable())
#define cudaLaunchKernelEx simt::launch_kernel

// Barriers.

#define SIMT_HERE simt::Place place = simt::Place::current()

inline void __syncthreads(SIMT_HERE) {
    simt::meet_block(false, place);
}

inline int __syncthreads_count(int vote, SIMT_HERE) {
    return static_cast<int>(simt::meet_block(vote != 0, place).yes);
}

inline int __syncthreads_or(int vote, SIMT_HERE) {
    return simt::meet_block(vote != 0, place).yes > 0;
}

inline int __syncthreads_and(int vote, SIMT_HERE) {
    return simt::meet_block(vote != 0, place).no == 0;
}

inline void __nanosleep(unsigned /*nanoseconds*/) {}

// Votes and shuffles.

inline unsigned __reduce_or_sync(unsigned mask, unsigned value, SIMT_HERE) {
    return static_cast<unsigned>(simt::meet_warp(simt::Exchange::unite, mask, value, 0, place));
}

inline void __syncwarp(unsigned mask = ~0U, SIMT_HERE) {
    __reduce_or_sync(mask, 0, place);
}

inline unsigned __ballot_sync(unsigned mask, int vote, SIMT_HERE) {
    return __reduce_or_sync(mask, vote ? 1U << simt::lane_number() : 0, place);
}

inline int __any_sync(unsigned mask, int vote, SIMT_HERE) {
    return __reduce_or_sync(mask, vote != 0, place) != 0;
}

inline int __all_sync(unsigned mask, int vote, SIMT_HERE) {
    return __reduce_or_sync(mask, vote == 0, place) == 0;
}

inline unsigned __match_any_sync(unsigned mask, uint64_t value, SIMT_HERE) {
    return static_cast<unsigned>(simt::meet_warp(simt::Exchange::match, mask, value, 0, place));
}

template <typename T>
T __shfl_sync(unsigned mask, T value, unsigned source, SIMT_HERE) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const uint64_t bits = simt::meet_warp(simt::Exchange::shuffle, mask, std::bit_cast<Bits>(value),
                                          source % simt::warp_lanes, place);
    return std::bit_cast<T>(static_cast<Bits>(bits));
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flipped, SIMT_HERE) {
    return __shfl_sync(mask, value, simt::lane_number() ^ flipped, place);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, SIMT_HERE) {
    const unsigned lane = simt::lane_number();
    return __shfl_sync(mask, value, lane < distance ? lane : lane - distance, place);
}

// Memory. No other thread runs between a read and a write, so atomics are plain.

template <typename T>
T atomicAdd(T *address, std::type_identity_t<T> value) {
    return std::exchange(*address, *address + value);
}

template <typename T>
T atomicOr(T *address, std::type_identity_t<T> value) {
    return std::exchange(*address, *address | value);
}

template <typename T>
T atomicCAS(T *address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
    return std::exchange(*address, *address == expected ? value : *address);
}

template <typename T>
T atomicMax(T *address, std::type_identity_t<T> value) {
    return std::exchange(*address, *address < value ? value : *address);
}

template <typename T>
T atomicMin(T *address, std::type_identity_t<T> value) {
    return std::exchange(*address, value < *address ? value : *address);
}

template <typename T>
T __ldg(const T *address) {
    return *address;
}

template <typename T>
T __ldcg(const T *address) {
    return *address;
}

template <typename T>
void __stcg(T *address, std::type_identity_t<T> value) {
    *address = value;
}

// Arithmetic.

inline unsigned min(unsigned a, unsigned b) {
    return b < a ? b : a;
}

inline unsigned max(unsigned a, unsigned b) {
    return a < b ? b : a;
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return static_cast<unsigned>(uint64_t{a} * b >> 32);
}

inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
    return static_cast<uint64_t>(__uint128_t{a} * b >> 64);
}

template <typename Real>
void sincospi(Real half_turns, Real *sine, Real *cosine) {
    // Whole quarter turns are taken out first, so that they give exact zeros and ones.
    const double quarters = rint(2.0 * half_turns);
    const double angle = (half_turns - quarters / 2) * std::numbers::pi;
    const double values[] = {sin(angle), cos(angle), 0 - sin(angle), 0 - cos(angle)};
    *sine = static_cast<Real>(values[static_cast<int>(quarters) & 3]);
    *cosine = static_cast<Real>(values[(static_cast<int>(quarters) + 1) & 3]);
}

#define sincospif sincospi<float>
#define __popc(bits) std::popcount<uint32_t>(bits)
#define __clz(bits) std::countl_zero<uint32_t>(bits)
#define __clzll(bits) std::countl_zero<uint64_t>(bits)
#define __ffs __builtin_ffs
#define __int_as_float std::bit_cast<float, int>
#define __uint_as_float std::bit_cast<float, unsigned>
#define __float_as_uint std::bit_cast<unsigned, float>
#define __log2f log2f
#define __powf powf
#define __fdividef(a, b) (float{a} / float{b})
#define __frcp_rn(a) (1 / float{a})
#define __dmul_rn(a, b) (double{a} * double{b})

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
