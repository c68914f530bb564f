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
};

// `as_turing` holds a newer card to the oldest that is supported, so that its path can be tested.
inline cudaError_t describe_gpu(bool as_turing, Gpu &gpu) {
    int device = 0;
    GS_CUDA_TRY(cudaGetDevice(&device));
    const auto read = [&](int &value, cudaDeviceAttr attribute) {
        return cudaDeviceGetAttribute(&value, attribute, device);
    };
    GS_CUDA_TRY(read(gpu.multiprocessors, cudaDevAttrMultiProcessorCount));
    GS_CUDA_TRY(
        read(gpu.shared_bytes_per_multiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor));
    GS_CUDA_TRY(read(gpu.shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin));
    GS_CUDA_TRY(read(gpu.capability_major, cudaDevAttrComputeCapabilityMajor));
    if (as_turing) {
        gpu = {gpu.multiprocessors, turing_shared_bytes, turing_shared_bytes, 7};
    }
    return cudaSuccess;
}

} // namespace gs
