// Takes the place of the file of the same name in kernels/.
#pragma once

#include "tests/standin/simt/dialect.h"
#include "tests/standin/simt/hopper.h"
#include "tests/standin/simt/shared_memory.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
inline size_t __cvta_generic_to_shared(const void *address) {
    return static_cast<const char *>(address) - simt::running_dynamic_shared.data();
}

namespace gs::ptx {

inline void fence_shared() {}

inline void fence_global() {}

inline void start_store(void *to, const void *from, uint32_t bytes) {
    simt::begin_bulk_store(to, from, bytes);
}

inline void commit_stores() {
    simt::commit_bulk_stores();
}

inline void await_store_reads() {
    simt::await_bulk_reads();
}

inline void await_store_writes() {
    simt::await_bulk_writes();
}

inline void start_load(void *to, const void *from, uint32_t bytes, uint64_t *barrier) {
    simt::bulk_load(to, from, bytes, barrier);
}

inline void open_barrier(uint64_t *barrier, uint32_t arrival_count) {
    simt::open_barrier(barrier, arrival_count);
}

inline void arrive(uint64_t *barrier) {
    simt::arrive(barrier, 0);
}

inline void arrive_expecting(uint64_t *barrier, uint32_t bytes) {
    simt::arrive(barrier, bytes);
}

inline bool has_phase_ended(const uint64_t *barrier, uint32_t parity, SIMT_HERE) {
    if (!simt::has_phase_ended(barrier, parity)) {
        simt::poll(place);
    }
    return simt::has_phase_ended(barrier, parity);
}

} // namespace gs::ptx
