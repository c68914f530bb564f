// Copies from shared to global memory that the hardware makes by itself, from Hopper on. They take
// no registers and leave the load-store unit free. Where they are not available, nothing here acts.
#pragma once

#include <cuda/ptx>

#include "kernels/common.cuh"

namespace gs {

struct BulkCopies {
#if __CUDA_ARCH__ >= 900
    static constexpr bool are_compiled = true;
#else
    static constexpr bool are_compiled = false;
#endif

    bool are_allowed;

    __device__ bool are_available() const {
        return are_compiled && are_allowed;
    }

    // Each thread that has written what will be copied calls this, and then meets a barrier.
    __device__ void release_shared() const {
        if (are_compiled && are_allowed) {
            cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
        }
    }

    // Both ends of both ranges are aligned to 16 bytes.
    template <typename T>
    __device__ void store(T *to, const T *from, int count) const {
        if (are_compiled && are_allowed) {
            if (count > 0) {
                cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, to, from,
                                         static_cast<uint32_t>(count * sizeof(T)));
            }
            cuda::ptx::cp_async_bulk_commit_group();
        }
    }

    // Until the sources of this thread's copies may be overwritten.
    __device__ void await_reads() const {
        if (are_compiled && are_allowed) {
            cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<0>{});
        }
    }

    // Until they count as this thread's own stores.
    __device__ void await_writes() const {
        if (are_compiled && are_allowed) {
            cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>{});
            cuda::ptx::fence_proxy_async(cuda::ptx::space_global);
        }
    }
};

} // namespace gs
