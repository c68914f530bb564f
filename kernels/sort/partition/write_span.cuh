// A plain copy or fill by any number of threads, for the steps that move words without ordering
// them.
#pragma once

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// Threads that work together, and this thread's number among them.
struct Team {
    size_t member;
    size_t size;

    static __device__ Team warp() {
        return {static_cast<size_t>(lane_index()), warp_lanes};
    }

    static __device__ Team block() {
        return {static_cast<size_t>(thread_index()), blockDim.x};
    }

    static __device__ Team grid() {
        return {size_t{blockIdx.x} * thread_count() + thread_index(),
                size_t{block_count()} * blockDim.x};
    }
};

// Sets to[i] = element_at(i) from `begin` to `end`. Each warp's stores fill aligned lines, and each
// thread has several loads in flight.
template <typename Element, typename ElementAt>
__device__ void write_span(Element *to, size_t begin, size_t end, Team team, ElementAt element_at) {
    constexpr int batch = sizeof(Element) == 16 ? 4 : 8;
    const size_t misalignment = reinterpret_cast<size_t>(to + begin) % line_bytes / sizeof(Element);
    const size_t size = end - begin;
#pragma unroll 1
    for (size_t first = team.member; first < size + misalignment; first += batch * team.size) {
        // An offset before `begin` wraps round to a huge number.
        const auto offset_of = [&](int k) { return first + k * team.size - misalignment; };
        Element elements[batch];
        unrolled<batch>([&](int k) {
            elements[k] = offset_of(k) < size ? element_at(begin + offset_of(k)) : 0;
        });
        unrolled<batch>([&](int k) {
            if (offset_of(k) < size) {
                to[begin + offset_of(k)] = elements[k];
            }
        });
    }
}

} // namespace gs::partition
