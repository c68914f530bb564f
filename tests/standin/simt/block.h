// The state of a block's threads, and the rules by which they meet. Sets of lanes and of warps are
// masks, so that finding who can run takes a few instructions.
#pragma once

#include <bit>

#include "tests/standin/simt/fibers.h"
#include "tests/standin/simt/scheduler.h"
#include "tests/standin/simt/shared_memory.h"

namespace simt {

// The lowest `count` bits, of up to 32.
inline uint32_t first_bits(unsigned count) {
    return static_cast<uint32_t>((uint64_t{1} << count) - 1);
}

template <typename Visit>
void for_each_bit(uint32_t bits, Visit visit) {
    for (; bits != 0; bits &= bits - 1) {
        visit(static_cast<unsigned>(std::countr_zero(bits)));
    }
}

inline bool is_same(Place a, Place b) {
    return a.line() == b.line() && a.column() == b.column();
}

struct Thread {
    Fiber *fiber; // NULL until it starts.
    Place place;

    // Its part in an exchange.
    uint64_t value, result;
    uint32_t mask;
    uint8_t source;
    Exchange exchange;
};

// A live lane is running, ready, exchanging, polling, or else at the block's barrier.
struct Warp {
    uint32_t live, ready, exchanging, polling;
    Thread *lanes;

    // Completes the exchange in which `lane` waits, if all who are wanted have come.
    [[gnu::noinline]] void try_exchange(unsigned lane) {
        const Thread &own = lanes[lane];
        const uint32_t members = own.mask & live;
        if ((exchanging & members) != members) {
            return;
        }
        bool all_agree = true;
        uint64_t united = 0;
        for_each_bit(members, [&](unsigned other) {
            all_agree &= lanes[other].mask == own.mask && is_same(lanes[other].place, own.place);
            united |= lanes[other].value;
        });
        if (all_agree) {
            for_each_bit(members, [&](unsigned other) {
                lanes[other].result = result_for(lanes[other], members, united);
            });
            exchanging &= ~members;
            ready |= members;
        }
    }

  private:
    uint64_t result_for(const Thread &thread, uint32_t members, uint64_t united) const {
        if (thread.exchange == Exchange::shuffle) {
            constexpr uint64_t poison = STANDIN_POISON * (UINT64_MAX / UINT8_MAX);
            return members >> thread.source & 1 ? lanes[thread.source].value : poison;
        }
        if (thread.exchange == Exchange::unite) {
            return united;
        }
        uint32_t matches = 0;
        for_each_bit(members, [&](unsigned other) {
            matches |= lanes[other].value == thread.value ? 1U << other : 0;
        });
        return matches;
    }
};

// A barrier of the block, which may also be the first half of one of the grid.
struct Barrier {
    Place place;
    Votes votes;
    bool is_for_grid, is_mismatched;

    unsigned arrivals() const {
        return votes.yes + votes.no;
    }
};

struct Block {
    uint3 index{};
    std::vector<Thread> threads;
    std::vector<Warp> warps;
    SharedMemory shared;
    unsigned live_count = 0;
    uint32_t ready_warps = 0, polling_warps = 0;
    Barrier barrier{};
    Votes last_votes{}; // Of the barrier before, which threads read as they wake.

    explicit Block(const Launch &launch)
        : threads(size_t{launch.threads.x} * launch.threads.y * launch.threads.z),
          warps((threads.size() + warp_lanes - 1) / warp_lanes),
          shared(launch.kernel, launch.dynamic_shared_bytes) {}

    void start(uint3 block_index) {
        index = block_index;
        live_count = static_cast<unsigned>(threads.size());
        for (unsigned first = 0; first < live_count; first += warp_lanes) {
            const uint32_t lanes = first_bits(std::min(live_count - first, warp_lanes));
            warps[first / warp_lanes] = {lanes, lanes, 0, 0, &threads[first]};
        }
        ready_warps = first_bits(static_cast<unsigned>(warps.size()));
        shared.discard();
    }

    void arrive(bool vote, bool is_for_grid, Place place) {
        if (barrier.arrivals() == 0) {
            barrier = {place, {}, is_for_grid, false};
        }
        barrier.is_mismatched |= !is_same(barrier.place, place);
        (vote ? barrier.votes.yes : barrier.votes.no)++;
    }

    bool has_all_arrived() const {
        return live_count > 0 && barrier.arrivals() == live_count && !barrier.is_mismatched;
    }

    void open_barrier() {
        last_votes = barrier.votes;
        barrier = {};
        for (unsigned number = 0; number < warps.size(); number++) {
            warps[number].ready = warps[number].live;
            ready_warps |= warps[number].live != 0 ? 1U << number : 0;
        }
    }

    void wake_pollers() {
        for_each_bit(polling_warps, [&](unsigned number) {
            warps[number].ready |= std::exchange(warps[number].polling, 0);
        });
        ready_warps |= std::exchange(polling_warps, 0);
    }
};

} // namespace simt
