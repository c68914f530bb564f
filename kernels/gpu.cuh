// The limits of the current device. Launchers size their blocks and grids from these limits, so
// that the same kernels suit every card.
#pragma once

#include "kernels/architectures.cuh"
#include "kernels/common.cuh"

namespace gs {

constexpr int turing_shared_bytes = 64 << 10;

struct Gpu {
    int multiprocessors;
    int shared_bytes_per_multiprocessor;
    int shared_bytes_per_block; // A kernel must opt in to get this much.
    Architecture architecture;

    // Lets a kernel have over 48 KiB of dynamic shared memory.
    template <typename... Parameters>
    cudaError_t allow_shared_bytes(void (*kernel)(Parameters...), int bytes) const {
        // CUDA would not refuse the request if the limit is a test's override.
        if (bytes > shared_bytes_per_block) {
            return cudaErrorInvalidValue;
        }
        return cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                                    cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    }

    // Counts the blocks of `kernel` that the whole device can run at once. Fails if no block fits.
    template <typename... Parameters>
    cudaError_t count_resident_blocks(void (*kernel)(Parameters...), int threads, int shared_bytes,
                                      int &count) const {
        return count_resident_blocks(reinterpret_cast<const void *>(kernel), threads, shared_bytes,
                                     count);
    }

    // How many of those blocks a cooperative launch may take. See gs_spare_multiprocessors.
    int cooperative_share_of(int resident_blocks) const;

  private:
    cudaError_t count_resident_blocks(const void *kernel, int threads, int shared_bytes,
                                      int &count) const;
};

cudaError_t describe_gpu(Gpu &gpu);

} // namespace gs
