#include "csrc/ops/sorter.h"

#include "csrc/runtime/base.h"

// The radix sort launches its kernels anew for each row, and the merge sort once for all of them.
#define MANY_ROWS_FACTOR 8

const gs_sort_tuning gs_default_sort_tuning = {
    // The radix sort takes a dozen launches, which a shorter row does not repay.
    .radix_min_length = (size_t)1 << 18,
    // The first length with an index that does not fit in 32 bits.
    .wide_index_min_length = ((size_t)1 << 32) + 1,
    // Below this, hiding most of a sort behind its upload saves less than the merge costs.
    .split_min_bytes = 32 * GS_MIB,
    // A batch must take longer to cross the link than its kernels take to launch.
    .min_batch_bytes = 4 * GS_MIB,
    // The first upload and the last download overlap nothing, so batches stay short.
    .max_batch_bytes = 32 * GS_MIB,
    // A batch of interleaved rows is copied in runs as wide as itself. Short runs defeat
    // prefetching.
    .min_run_bytes = 2 * GS_KIB,
};

gs_sorter gs_choose_sorter(const gs_sort_tuning *tuning, gs_codec codec, gs_sort_goal goal,
                           size_t row_count, size_t row_length) {
    gs_sorter sorter = {.codec = codec};
    if (goal == GS_WANT_INDICES) {
        sorter.index_bytes = row_length >= tuning->wide_index_min_length ? 8 : 4;
    }
    const bool needs_merge = codec.kind == GS_KEY_COMPLEX || sorter.index_bytes == 8 ||
                             (goal == GS_WANT_STABLE_KEYS && gs_codec_has_ties(&codec));
    const size_t min_length = tuning->radix_min_length * (row_count > 1 ? MANY_ROWS_FACTOR : 1);
    sorter.uses_radix = !needs_merge && row_length >= min_length;
    return sorter;
}

const char *gs_sorter_name(const gs_sorter *sorter) {
    return sorter->uses_radix ? "radix sort" : "merge sort";
}

gs_sort_task gs_sorter_task(const gs_sorter *sorter, size_t row_count, size_t row_length) {
    return (gs_sort_task){
        .codec = sorter->codec,
        .row_count = row_count,
        .row_length = row_length,
        .index_bytes = sorter->index_bytes,
    };
}

size_t gs_sorter_scratch_bytes(const gs_sorter *sorter, size_t row_count, size_t row_length) {
    const gs_sort_task task = gs_sorter_task(sorter, row_count, row_length);
    return sorter->uses_radix ? gs_radix_scratch_bytes(&task) : gs_merge_scratch_bytes(&task);
}

gs_status gs_sorter_launch(const gs_sorter *sorter, const gs_sort_task *task, cudaStream_t stream) {
    return gs_cuda(sorter->uses_radix ? gs_launch_radix_sort(task, stream)
                                      : gs_launch_merge_sort(task, stream),
                   "start a sort");
}
