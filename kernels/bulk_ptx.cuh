// The instructions for bulk copies and their barriers, which cards have from Hopper on. libcu++
// wraps them only after CUDA 12.4. The tests replace this file to run the kernels on a CPU.
#pragma once

#include "kernels/common.cuh"

namespace gs::ptx {

__device__ inline uint32_t in_shared(const void *address) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(address));
}

// Each of these two orders ordinary accesses to one kind of memory with those of bulk copies.

__device__ inline void fence_shared() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void fence_global() {
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

// Stores, from shared memory to global. A thread can await only those that it has committed.

__device__ inline void start_store(void *to, const void *from, uint32_t bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 :
                 : "l"(__cvta_generic_to_global(to)), "r"(in_shared(from)), "r"(bytes)
                 : "memory");
}

__device__ inline void commit_stores() {
    asm volatile("cp.async.bulk.commit_group;");
}

__device__ inline void await_store_reads() {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

__device__ inline void await_store_writes() {
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

// Loads, from global memory to shared. A barrier's phase ends once it has had all its arrivals, and
// all the bytes that those have told it to expect.

__device__ inline void start_load(void *to, const void *from, uint32_t bytes, uint64_t *barrier) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"(in_shared(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes),
          "r"(in_shared(barrier))
        : "memory");
}

__device__ inline void open_barrier(uint64_t *barrier, uint32_t arrival_count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;"
                 :
                 : "r"(in_shared(barrier)), "r"(arrival_count)
                 : "memory");
}

__device__ inline void arrive(uint64_t *barrier) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(in_shared(barrier)) : "memory");
}

__device__ inline void arrive_expecting(uint64_t *barrier, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(in_shared(barrier)), "r"(bytes)
                 : "memory");
}

// It may wait a little before it returns false.
__device__ inline bool has_phase_ended(const uint64_t *barrier, uint32_t parity) {
    uint32_t has_ended = 0;
    asm volatile("{.reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;"
                 "selp.b32 %0, 1, 0, ended;}"
                 : "=r"(has_ended)
                 : "r"(in_shared(barrier)), "r"(parity)
                 : "memory");
    return has_ended != 0;
}

} // namespace gs::ptx
