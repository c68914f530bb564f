// Asynchronous bulk copies from shared to global memory, which cards have from Hopper on. The
// hardware makes these copies without using registers or the load-store unit. On older cards the
// methods do nothing, so callers check are_available() and keep a plain path.
#pragma once

#include "kernels/architectures.cuh"
#include "kernels/bulk_ptx.cuh"

namespace gs {

struct BulkCopies {
    static constexpr bool are_compiled = compiled_architecture.has_bulk_copies;

    bool are_allowed;

    __device__ bool are_available() const {
        return are_compiled && are_allowed;
    }

    // Makes this thread's writes to shared memory visible to bulk copies. Each thread that wrote
    // part of a copy's source calls this function and then meets a barrier, before the copy starts.
    __device__ void release_shared() const {
        if (are_compiled && are_allowed) {
            ptx::fence_shared();
        }
    }

    // Starts a copy. The source and the destination must both start and end at multiples of 16
    // bytes.
    template <typename T>
    __device__ void store(T *to, const T *from, int count) const {
        if (are_compiled && are_allowed) {
            if (count > 0) {
                ptx::start_store(to, from, static_cast<uint32_t>(count * sizeof(T)));
            }
            ptx::commit_stores();
        }
    }

    // Waits until this thread's copies have read their sources, which may then be overwritten.
    __device__ void await_reads() const {
        if (are_compiled && are_allowed) {
            ptx::await_store_reads();
        }
    }

    // Waits until this thread's copies are complete, and ordered like the thread's ordinary stores.
    __device__ void await_writes() const {
        if (are_compiled && are_allowed) {
            ptx::await_store_writes();
            ptx::fence_global();
        }
    }
};

} // namespace gs
