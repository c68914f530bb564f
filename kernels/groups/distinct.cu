#include "kernels/groups/distinct.h"

#include "kernels/indexing.cuh"

namespace gs {
namespace {

// The marks take a quarter of a byte for each row, so the cache absorbs these scattered writes.
__global__ void __launch_bounds__(block_threads)
    set_marks(gs_head_word *marks, const uint32_t *order, const __grid_constant__ gs_heads heads,
              bool keeps_last) {
    const size_t i = grid_thread();
    if (i < heads.count && (i + keeps_last == heads.count || gs_is_head(&heads, i + keeps_last))) {
        atomicOr(&marks[order[i] / warp_lanes].bits, 1U << order[i] % warp_lanes);
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_mark_distinct_rows(const gs_heads *marks, const uint32_t *order,
                                         const gs_heads *heads, bool keeps_last,
                                         cudaStream_t stream) {
    GS_CUDA_TRY(cudaMemsetAsync(marks->words, 0, gs_heads_bytes(marks->count), stream));
    GS_CUDA_TRY(gs::launch_threads(gs::set_marks, heads->count, stream, marks->words, order, *heads,
                                   keeps_last));
    return gs_launch_recount_heads(marks, stream);
}
