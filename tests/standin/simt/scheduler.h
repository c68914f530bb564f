// Runs a grid of CUDA threads on one CPU thread, as fibers that switch only where they must wait.
//
// The order is as unkind as CUDA allows. A lane runs alone until it needs its warp, and a warp
// until it needs its block, so code that lacks a barrier meets stale data. Who goes first is drawn
// from a seed. Blocks run one after another in a shuffled order, unless the launch is cooperative.
#pragma once

#include <vector_types.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdint>
#include <source_location>

// Those of the running thread.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace simt {

constexpr unsigned warp_lanes = 32;

// Where in a kernel a thread waits. Threads meet only if they wait at the same place.
using Place = std::source_location;

struct Launch {
    const void *kernel;
    dim3 blocks, threads;
    size_t dynamic_shared_bytes;
    bool is_cooperative;
};

// Calls run_thread(context) as every thread. If they cannot all finish, it says why and aborts.
// Only one grid may run at a time.
void run_grid(const Launch &launch, void (*run_thread)(const void *), const void *context);

// The rest is for the running thread. As in CUDA, a warp or a block does not wait for threads that
// have exited, but a grid does wait for every block.

enum class Exchange : uint8_t {
    shuffle, // Gives the value of lane `source`, or poison if that lane takes no part.
    unite,   // Gives the OR of all the values.
    match,   // Gives a bit for each lane that has the same value.
};

struct Votes {
    unsigned yes, no;
};

// Each wait has two halves, so that the first can end in a switch of fibers. See fibers.h.
using Handover = boost::context::detail::transfer_t;
Handover wait_for_warp(Exchange exchange, unsigned mask, uint64_t value, unsigned source,
                       Place place);
Handover wait_for_block(bool vote, bool is_for_grid, Place place);
Handover wait_for_others(Place place);
uint64_t resume_with_result(Handover handover);
Votes resume_with_votes(Handover handover);

[[gnu::always_inline]] inline uint64_t meet_warp(Exchange exchange, unsigned mask, uint64_t value,
                                                 unsigned source, Place place) {
    return resume_with_result(wait_for_warp(exchange, mask, value, source, place));
}

[[gnu::always_inline]] inline Votes meet_block(bool vote, Place place) {
    return resume_with_votes(wait_for_block(vote, false, place));
}

inline void meet_grid(Place place) {
    resume_with_votes(wait_for_block(false, true, place));
}

// Lets all others run, for a thread that may be spinning until one of them writes.
inline void poll(Place place) {
    resume_with_result(wait_for_others(place));
}

// Of the running thread in its block, counted through all three dimensions.
inline unsigned thread_number;

inline unsigned lane_number() {
    return thread_number % warp_lanes;
}

} // namespace simt
