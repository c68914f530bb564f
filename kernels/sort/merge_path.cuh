// The merge path search. It finds where any position of a merge's output starts in the two inputs,
// so that each thread can merge its own part independently.
#pragma once

#include "kernels/common.cuh"

namespace gs {

// Two sorted runs side by side: [begin, middle) and [middle, end).
template <typename Index>
struct RunPair {
    Index begin, middle, end;
};

// Returns the index of the left run's next key, once the merge has filled everything before
// `position`. Ties go to the left run, which makes the merge stable.
template <typename Index, typename RankAt>
__host__ __device__ Index merge_path(RunPair<Index> runs, Index position, RankAt rank_at) {
    const Index merged = position - runs.begin;
    Index low = position - lesser(merged, runs.end - runs.middle);
    Index high = lesser(position, runs.middle);
    while (low < high) {
        const Index left = low + (high - low) / 2;
        if (rank_at(left) <= rank_at(runs.middle + (position - left) - 1)) {
            low = left + 1;
        } else {
            high = left;
        }
    }
    return low;
}

} // namespace gs
