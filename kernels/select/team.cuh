// A *team* is the blocks that search one row together. This file pools what they find in a pass.
//
// Every member reads the same totals and draws the same conclusion, so a team needs no leader and
// only one barrier for each pass. Where rows are many, a team is one block and touches no scratch.
#pragma once

#include <cuda/atomic>

#include "kernels/select/launch.h"
#include "kernels/select/sieve.cuh"

namespace gs::select {

constexpr int bins_per_thread = bin_count / threads;

// A team's scratch, which starts zeroed. Passes rotate through three sets of bins: while the team
// adds to one set, a slow member may still be reading the previous set, and the next set is being
// cleared.
struct MeetingPlace {
    Counter bins[3][bin_count];
    uint32_t arrivals;
};
static_assert(sizeof(MeetingPlace) <= GS_SELECT_BYTES_PER_TEAM);
static_assert(2 * sizeof(Census<uint64_t>) <= GS_SELECT_BYTES_PER_BLOCK);

template <typename Word>
struct Shared {
    Word lists[list_length<Word> * threads];
    uint32_t bins[bin_count];
    Census<Word> of_warps[warps];
    Census<Word> of_others[warps];
    size_t sums[warps];
    int chosen_bin;
};

// Kernels declare this raw storage in place of a Shared, since a __shared__ variable cannot have a
// constructor.
template <typename Word>
using SharedStorage = uint64_t[ceil_div(sizeof(Shared<Word>), sizeof(uint64_t))];

template <typename Word>
__device__ Census<Word> sum_of_warps(const Census<Word> (&per_warp)[warps],
                                     int warp_count = warps) {
    const int warp = lane_index() % warps;
    Census<Word> sum = warp < warp_count ? per_warp[warp] : Census<Word>{};
    sum.template pool<warps>();
    return sum;
}

template <typename Word>
struct Team {
    uint32_t size;
    uint32_t member;
    MeetingPlace *meeting;
    Census<Word> *reports; // Each member has two reports, which passes use in turn.
    Shared<Word> &shared;
    uint32_t pass_count = 0;
    size_t bins[bins_per_thread] = {}; // This thread's share of the team's latest bin totals.

    __device__ Team(uint32_t team_size, void *scratch, SharedStorage<Word> &storage)
        : size(team_size), member(blockIdx.x % team_size),
          meeting(reinterpret_cast<MeetingPlace *>(static_cast<char *>(scratch) + reports_bytes) +
                  blockIdx.x / team_size),
          reports(static_cast<Census<Word> *>(scratch) + 2 * size_t{blockIdx.x - member}),
          shared(reinterpret_cast<Shared<Word> &>(storage)) {}

    static constexpr size_t reports_bytes =
        size_t{GS_SELECT_MAX_BLOCKS} * GS_SELECT_BYTES_PER_BLOCK;

    template <typename Key>
    __device__ Stretch<Key> stretch_of(const Key *row, size_t row_length) const {
        const size_t length = ceil_div(row_length, size_t{size} * threads) * warp_lanes;
        const size_t first = lesser((size_t{member} * warps + warp_index()) * length, row_length);
        return {row + first, first, static_cast<uint32_t>(lesser(length, row_length - first))};
    }

    // Returns the total of the censuses of all the team's threads. It also adds up the blocks' bins
    // into `bins`, and clears shared.bins for the next pass.
    __device__ Census<Word> pool(Census<Word, uint32_t> mine) {
        mine.template pool<warp_lanes>();
        if (lane_index() == 0) {
            shared.of_warps[warp_index()] = {mine.below, mine.inside,   mine.missing,
                                             mine.least, mine.greatest, mine.successor};
        }
        __syncthreads();
        const Census<Word> of_block = sum_of_warps(shared.of_warps);
        pass_count++;
        if (size > 1) {
            exchange(of_block);
            return of_members(size);
        }
        unrolled<bins_per_thread>([&](int k) {
            uint32_t &bin = shared.bins[threadIdx.x * bins_per_thread + k];
            bins[k] = bin;
            bin = 0;
        });
        __syncthreads();
        return of_block;
    }

    // Returns the bin that holds the key at `place` among the keys in the interval.
    __device__ int bin_holding(size_t place) const {
        size_t count = 0;
        unrolled<bins_per_thread>([&](int k) { count += bins[k]; });
        size_t before = block_exclusive_sum(count, shared.sums);
        unrolled<bins_per_thread>([&](int k) {
            if (place - before < bins[k]) {
                shared.chosen_bin = static_cast<int>(threadIdx.x) * bins_per_thread + k;
            }
            before += bins[k];
        });
        __syncthreads();
        return shared.chosen_bin;
    }

    // Returns what the latest pass found in the stretches that come before this warp's stretch.
    __device__ Census<Word> before_warp() const {
        Census<Word> before = sum_of_warps(shared.of_warps, warp_index());
        if (size > 1) {
            before.add(of_members(member));
        }
        return before;
    }

  private:
    __device__ Census<Word> &report_of(uint32_t other) const {
        return reports[pass_count % 2 * size + other];
    }

    __device__ void exchange(const Census<Word> &of_block) {
        Counter *totals = meeting->bins[pass_count % 3];
        for (unsigned bin = threadIdx.x; bin < bin_count; bin += threads) {
            if (shared.bins[bin] > 0) {
                atomicAdd(&totals[bin], shared.bins[bin]);
                shared.bins[bin] = 0;
            }
            if (member == 0) {
                meeting->bins[(pass_count + 1) % 3][bin] = 0;
            }
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            report_of(member) = of_block;
            const cuda::atomic_ref<uint32_t, cuda::thread_scope_device> arrivals(meeting->arrivals);
            arrivals.fetch_add(1, cuda::memory_order_release);
            while (arrivals.load(cuda::memory_order_acquire) < pass_count * size) {
            }
        }
        __syncthreads();
        unrolled<bins_per_thread>(
            [&](int k) { bins[k] = totals[threadIdx.x * bins_per_thread + k]; });
    }

    __device__ Census<Word> of_members(uint32_t count) const {
        Census<Word> sum;
        for (uint32_t other = threadIdx.x; other < count; other += threads) {
            sum.add(report_of(other));
        }
        sum.template pool<warp_lanes>();
        if (lane_index() == 0) {
            shared.of_others[warp_index()] = sum;
        }
        __syncthreads();
        sum = sum_of_warps(shared.of_others);
        __syncthreads();
        return sum;
    }
};

} // namespace gs::select
