// CUB's radix sort on unsigned words, between passes of the key codec. CUB's own treatment of
// floats is of no use here: it puts NaNs with the sign bit set first.
#include "kernels/sort/launch.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/common.cuh"

namespace {

template <typename Word, uint64_t (*convert)(const gs_codec *, uint64_t, size_t)>
struct Convert {
    const Word *from;
    gs_codec codec;

    __device__ Word operator()(size_t i) const {
        return static_cast<Word>(convert(&codec, from[i], sizeof(Word)));
    }
};

struct Position {
    __device__ uint32_t operator()(size_t i) const {
        return static_cast<uint32_t>(i);
    }
};

template <typename Word>
cudaError_t sort_row(const gs_sort_task &task, Word *keys, Word *result, cudaStream_t stream) {
    const size_t count = task.row_length;
    size_t cub_bytes = gs_cub_scratch_bytes(&task);
    cub::DoubleBuffer<Word> codes(keys, result);

    GS_CUDA_TRY(gs::transform(keys, count, Convert<Word, gs_encode>{keys, task.codec}, stream));
    GS_CUDA_TRY(cub::DeviceRadixSort::SortKeys(task.scratch, cub_bytes, codes, count, 0,
                                               8 * sizeof(Word), stream));
    return gs::transform(result, count, Convert<Word, gs_decode>{codes.Current(), task.codec},
                         stream);
}

template <typename Word>
cudaError_t argsort_row(const gs_sort_task &task, Word *keys, uint32_t *result,
                        cudaStream_t stream) {
    const size_t count = task.row_length;
    const gs_spare_arrays spare = gs_spare_arrays_for(&task, count);
    char *scratch = static_cast<char *>(task.scratch);
    size_t cub_bytes = gs_cub_scratch_bytes(&task);
    cub::DoubleBuffer<Word> ranks(keys, reinterpret_cast<Word *>(scratch));
    cub::DoubleBuffer<uint32_t> order(result,
                                      reinterpret_cast<uint32_t *>(scratch + spare.indices_offset));

    GS_CUDA_TRY(gs::transform(keys, count, Convert<Word, gs_rank>{keys, task.codec}, stream));
    GS_CUDA_TRY(gs::transform(result, count, Position{}, stream));
    GS_CUDA_TRY(cub::DeviceRadixSort::SortPairs(scratch + spare.end_offset, cub_bytes, ranks, order,
                                                count, 0, 8 * sizeof(Word), stream));
    if (order.Current() == result) {
        return cudaSuccess;
    }
    return cudaMemcpyAsync(result, order.Current(), count * sizeof *result,
                           cudaMemcpyDeviceToDevice, stream);
}

template <typename Word>
cudaError_t sort_rows(const gs_sort_task &task, cudaStream_t stream) {
    for (size_t row = 0; row < task.row_count; row++) {
        const size_t first = row * task.row_length;
        Word *keys = static_cast<Word *>(task.keys) + first;
        GS_CUDA_TRY(
            task.index_bytes > 0
                ? argsort_row(task, keys, static_cast<uint32_t *>(task.result) + first, stream)
                : sort_row(task, keys, static_cast<Word *>(task.result) + first, stream));
    }
    return cudaSuccess;
}

} // namespace

cudaError_t gs_launch_radix_sort(const gs_sort_task *task, cudaStream_t stream) {
    return gs::with_word<8>(task->codec.key_bytes,
                            [&](auto word) { return sort_rows<decltype(word)>(*task, stream); });
}
