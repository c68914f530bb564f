// A multiplicative hash of a series of words, for tables whose size is a power of two.
#pragma once

#include "kernels/common.cuh"

namespace gs {

// A product carries each bit only upwards, so the shift first brings the upper bits down.
__device__ inline uint64_t hash_with(uint64_t hash, uint64_t word) {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return (hash ^ hash >> 32 ^ word) * golden_ratio;
}

// One more round keeps words in even steps from falling into clusters.
__device__ inline size_t slot_of(uint64_t hash, unsigned log_slot_count) {
    return hash_with(hash, 0) >> (64 - log_slot_count);
}

} // namespace gs
