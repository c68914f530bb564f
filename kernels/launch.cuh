// Every kernel is launched through launch_kernel. Unlike the triple chevrons it is plain C++, so
// the tests can compile the kernels for the CPU as well.
#pragma once

#include "kernels/common.cuh"

namespace gs {

struct Grid {
    dim3 blocks;
    dim3 threads;
    // Dynamic shared memory. Over 48 KiB, call Gpu::allow_shared_bytes first.
    size_t shared_bytes = 0;
    bool is_cooperative = false; // All blocks run at once, so they may wait for each other.
};

template <typename... Parameters, typename... Arguments>
cudaError_t launch_kernel(void (*kernel)(Parameters...), const Grid &grid, cudaStream_t stream,
                          const Arguments &...arguments) {
    cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative, {}, {}};
    cooperative.val.cooperative = 1;
    const cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes,
                                    stream,      &cooperative, grid.is_cooperative ? 1U : 0U};
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

} // namespace gs
