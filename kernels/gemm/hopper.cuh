// Hopper's barriers, and the operands of its matrix instructions, as the split product uses them.
#pragma once

#include <cuda/ptx>

#include "kernels/gemm/slab.cuh"

namespace gs {

// Four warps, which multiply 64 rows together.
constexpr int warpgroup_threads = 4 * warp_lanes;
constexpr int warpgroup_rows = 64;
// What one instruction takes of k.
constexpr int instruction_depth = 16;

// A warp has 16 rows. A thread has two of them, 8 apart, and in each two of every 8 columns.
using Sums = float[GS_TILE_SIDE / 2];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

__device__ inline void await_phase(uint64_t *barrier, unsigned parity) {
    while (!cuda::ptx::mbarrier_try_wait_parity(barrier, parity)) {
    }
}

// Describes halves in shared memory that are laid out as in a slab, from a multiple of 8 rows on.
// An instruction takes two cores of each group of rows, which may lie any distance apart.
struct Halves {
    uint64_t descriptor;

    __device__ explicit Halves(const void *data)
        : descriptor(__cvta_generic_to_shared(data) / 16 % (1 << 14) |
                     uint64_t{row_group_bytes / 16} << 32) {}

    __device__ uint64_t cores_at(int offset_bytes, int distance_bytes) const {
        return descriptor + (offset_bytes / 16 + (distance_bytes / 16 << 16));
    }
};

#endif

} // namespace gs
