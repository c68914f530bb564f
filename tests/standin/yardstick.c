// The stand-in's CUB, which is its own merge sort of unsigned words.
#include "kernels/sort/yardstick.h"

#include "kernels/sort/merge.h"

cudaError_t gs_launch_plain_cub_sort(void *to, const void *from, size_t count, size_t word_bytes,
                                     void *scratch, size_t *scratch_bytes, cudaStream_t stream) {
    gs_sort_task task = {
        .codec = gs_make_codec(GS_KEY_UNSIGNED, word_bytes, false),
        .row_count = 1,
        .row_length = count,
        .keys = from,
        .result = to,
        .scratch = scratch,
    };
    const size_t spare_offset = gs_scratch_aligned(gs_merge_scratch_bytes(&task));
    if (!scratch) {
        *scratch_bytes = spare_offset + count * word_bytes;
        return cudaSuccess;
    }
    task.spare = (char *)scratch + spare_offset;
    return gs_launch_merge_sort(&task, stream);
}
