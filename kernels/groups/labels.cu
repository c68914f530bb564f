#include "kernels/groups/labels.h"

#include "kernels/indexing.cuh"

namespace gs {
namespace {

__global__ void list_starts(const __grid_constant__ gs_heads heads, gs_indices starts) {
    const size_t i = grid_thread();
    if (i == heads.count) {
        gs_store_index(starts, *gs_group_count(&heads), i);
    } else if (i < heads.count && gs_is_head(&heads, i)) {
        gs_store_index(starts, gs_group_of(&heads, i), i);
    }
}

__global__ void count_members(gs_indices starts, gs_indices counts, size_t group_count) {
    const size_t group = grid_thread();
    if (group < group_count) {
        gs_store_index(counts, group,
                       gs_load_index(starts, group + 1) - gs_load_index(starts, group));
    }
}

__global__ void label(const __grid_constant__ gs_labelling task, Divisor row_length) {
    const size_t i = grid_thread();
    if (i < task.heads.count) {
        const size_t row_start = i - row_length.divide(i).remainder;
        gs_store_index(task.labels, row_start + gs_load_index(task.order, i),
                       gs_label_at(&task, i, row_start));
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_list_starts(const gs_heads *heads, gs_indices starts, cudaStream_t stream) {
    return gs::launch_threads(gs::list_starts, heads->count + 1, stream, *heads, starts);
}

cudaError_t gs_launch_count_members(gs_indices starts, gs_indices counts, size_t group_count,
                                    cudaStream_t stream) {
    return gs::launch_threads(gs::count_members, group_count, stream, starts, counts, group_count);
}

cudaError_t gs_launch_label(const gs_labelling *task, cudaStream_t stream) {
    return gs::launch_threads(gs::label, task->heads.count, stream, *task,
                              gs::Divisor(task->heads.row_length));
}
