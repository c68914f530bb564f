// What kernels may assume of the current device. Launchers size their blocks and grids from it.
#pragma once

#include "kernels/common.cuh"

namespace gs {

constexpr int turing_shared_bytes = 64 << 10;

struct Gpu {
    int multiprocessors;
    int shared_bytes_per_multiprocessor;
    int shared_bytes_per_block; // For a kernel that opts in.
    int capability_major;       // 7 for Turing.

    // Lets a kernel have over 48 KiB of dynamic shared memory.
    template <typename... Parameters>
    cudaError_t allow_shared_bytes(void (*kernel)(Parameters...), int bytes) const {
        if (bytes > shared_bytes_per_block) { // CUDA would not know, if the card is pretended.
            return cudaErrorInvalidValue;
        }
        return cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                                    cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    }

    // How many blocks of a kernel the whole device runs at once. It fails if not even one fits.
    template <typename... Parameters>
    cudaError_t count_resident_blocks(void (*kernel)(Parameters...), int threads, int shared_bytes,
                                      int &count) const {
        return count_resident_blocks(reinterpret_cast<const void *>(kernel), threads, shared_bytes,
                                     count);
    }

  private:
    cudaError_t count_resident_blocks(const void *kernel, int threads, int shared_bytes,
                                      int &count) const;
};

cudaError_t describe_gpu(Gpu &gpu);

} // namespace gs
