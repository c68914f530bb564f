// What C++ cannot say: inline PTX, and dynamic shared memory. Kernels reach both only through here
// and through gemm/wgmma.cuh, because the tests replace these two files to run kernels on a CPU.
#pragma once

#include "kernels/common.cuh"

// Declares the shared memory that the launch asked for, as an array. It is a macro because a
// function in its place changed how addresses are worked out, and cost the network sort 7%.
#define GS_DYNAMIC_SHARED(Type, name)                                                              \
    extern __shared__ Type name[] // NOLINT(bugprone-macro-parentheses)

namespace gs {

// threadIdx.x, read afresh each time. Otherwise the compiler hoists every address that depends on
// it out of a persistent kernel's loops, and spills them all.
__device__ inline int thread_index() {
    int index = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    __builtin_assume(index >= 0 && index < 1024);
    return index;
}

// Hides from the compiler that a value is the same on each turn of a loop. It would otherwise keep
// all that follows from it in registers, and spill.
__device__ inline float2 hide_from_compiler(float2 value) {
    asm volatile("" : "+f"(value.x), "+f"(value.y));
    return value;
}

__device__ inline void prefetch_into_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

// Compares two numbers of 96 bits, whose lowest words are `x`. It takes the borrow out of their
// difference, which needs fewer instructions than any comparison in C++.
__device__ inline bool is_less(uint3 a, uint3 b) {
    uint32_t borrow = 0;
    asm("{.reg .u32 unused; sub.cc.u32 unused, %1, %4; subc.cc.u32 unused, %2, %5;"
        "subc.cc.u32 unused, %3, %6; subc.u32 %0, 0, 0;}"
        : "=r"(borrow)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(b.x), "r"(b.y), "r"(b.z));
    return borrow != 0;
}

} // namespace gs
