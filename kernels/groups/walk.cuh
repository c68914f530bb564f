// Visits only the keys that are heads, or only the keys that are not. One ballot skips whole words
// of head bits, so the walk is cheap where few keys are wanted.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/indexing.cuh"

namespace gs {

// The grid must have a thread for each word of `heads`. A warp takes its 32 words in turn, with one
// lane for each key, and skips the words that have nothing to visit. The warp stops once `visit`
// returns false on any lane.
template <typename Visit>
__device__ void walk_heads(const gs_heads &heads, bool wants_heads, Visit visit) {
    const unsigned lane = threadIdx.x % warp_lanes;
    const size_t word = grid_thread();
    uint32_t bits = 0;
    if (word * warp_lanes < heads.count) {
        bits = wants_heads ? heads.words[word].bits : ~heads.words[word].bits;
    }
    for (unsigned left = __ballot_sync(all_lanes, bits != 0); left != 0; left &= left - 1) {
        const int owner = __ffs(static_cast<int>(left)) - 1;
        const size_t i = (word - lane + owner) * warp_lanes + lane;
        const bool is_wanted = (__shfl_sync(all_lanes, bits, owner) >> lane & 1) && i < heads.count;
        if (!__all_sync(all_lanes, !is_wanted || visit(i))) {
            return;
        }
    }
}

inline size_t head_word_count(const gs_heads &heads) {
    return ceil_div<size_t>(heads.count, warp_lanes);
}

} // namespace gs
