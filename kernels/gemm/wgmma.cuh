// Hopper's warpgroup matrix instructions (wgmma), which only inline PTX can reach. They have a file
// of their own so that the tests can replace it to run the split product on a CPU.
#pragma once

#include "kernels/gemm/hopper.cuh"

namespace gs {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define GS_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define GS_SUMS_16(i) GS_SUMS_4(i), GS_SUMS_4((i) + 4), GS_SUMS_4((i) + 8), GS_SUMS_4((i) + 12)
#define GS_SUMS GS_SUMS_16(0), GS_SUMS_16(16), GS_SUMS_16(32), GS_SUMS_16(48)

// Starts sums = a b^T, or sums += a b^T, for 64 rows of a and 128 of b.
__device__ __forceinline__ void start_product(Sums &sums, uint64_t a, uint64_t b, bool adds) {
    asm volatile("{.reg .pred adds; setp.ne.b32 adds, %66, 0;"
                 "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, "
                 "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, "
                 "%47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, "
                 "%62, %63}, "
                 "%64, %65, adds, 1, 1, 0, 0;}"
                 : GS_SUMS
                 : "l"(a), "l"(b), "r"(static_cast<int>(adds)));
}

// Calls `start`, which issues products with start_product, and waits for those products to finish.
template <typename Start>
__device__ __forceinline__ void run_products(Sums &sums, Start start) {
    asm volatile("wgmma.fence.sync.aligned;" : GS_SUMS::"memory");
    start();
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : GS_SUMS::"memory");
}

#undef GS_SUMS
#undef GS_SUMS_16
#undef GS_SUMS_4

#endif

} // namespace gs
