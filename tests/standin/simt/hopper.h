// Hopper's own instructions, one function each. On a card that lacks them, they abort.
#pragma once

#include <cstdint>

namespace simt {

// From shared to global memory. A store must find its source unchanged until its reads have been
// awaited, and writes nothing until its writes have. Only committed stores are awaited.
void begin_bulk_store(void *to, const void *from, uint32_t bytes);
void commit_bulk_stores();
void await_bulk_reads();
void await_bulk_writes();
bool has_stores_in_flight();

// From global to shared memory, at once.
void bulk_load(void *to, const void *from, uint32_t bytes, uint64_t *barrier);

// An mbarrier. A phase ends once all its arrivals have come, and all the bytes that they expect.
void open_barrier(uint64_t *barrier, uint32_t arrivals);
void arrive(uint64_t *barrier, uint32_t expected_bytes);
bool has_phase_ended(const uint64_t *barrier, uint32_t parity);

// This thread's 64 sums of wgmma's m64n128k16 on halves, given the descriptors of the operands.
void multiply_halves(float *sums, uint64_t a, uint64_t b, bool adds);

} // namespace simt
