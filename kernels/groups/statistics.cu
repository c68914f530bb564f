#include "kernels/groups/statistics.h"

#include "kernels/tables/series.cuh"

namespace gs {
namespace {

__global__ void __launch_bounds__(block_threads)
    finish_summaries(const __grid_constant__ gs_finishing params, gs_alarm overflow) {
    bool overflows = false;
    if (const size_t group = grid_thread(); group < params.group_count) {
        gs_store_index(params.results, group, gs_statistic_at(&params, group, &overflows));
    }
    if (overflows) {
        raise_alarm(overflow);
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_finish_summaries(const gs_finishing *params, gs_alarm overflow,
                                       cudaStream_t stream) {
    return gs::launch_threads(gs::finish_summaries, params->group_count, stream, *params, overflow);
}
