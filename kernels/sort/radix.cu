// An argsort by CUB's radix sort, which is given unsigned ranks from a pass of the key codec. CUB's
// own treatment of floats is of no use here, because it puts NaNs with the sign bit set first.
#include "kernels/sort/radix.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/transform.cuh"

namespace {

template <typename Word>
struct Rank {
    const Word *from;
    gs_codec codec;

    __device__ Word operator()(size_t i) const {
        return static_cast<Word>(gs_rank(&codec, from[i], sizeof(Word)));
    }
};

struct Position {
    __device__ uint32_t operator()(size_t i) const {
        return static_cast<uint32_t>(i);
    }
};

struct Widen {
    const uint32_t *from;

    __device__ uint64_t operator()(size_t i) const {
        return from[i];
    }
};

template <typename Word>
cudaError_t argsort_row(const gs_sort_params &params, const Word *keys, Word *spare, void *result,
                        cudaStream_t stream) {
    const size_t count = params.row_length;
    const gs_spare_arrays offsets = gs_spare_arrays_for(&params, count);
    char *scratch = static_cast<char *>(params.scratch);
    auto *indices = reinterpret_cast<uint32_t *>(scratch + offsets.indices_offset);
    size_t cub_bytes = gs_cub_scratch_bytes(&params);
    cub::DoubleBuffer<Word> ranks(spare, reinterpret_cast<Word *>(scratch));
    // The scratch for 8-byte indices holds both arrays of 4-byte indices.
    cub::DoubleBuffer<uint32_t> order(
        params.index_bytes == 8 ? indices + count : static_cast<uint32_t *>(result), indices);

    GS_CUDA_TRY(gs::transform(spare, count, Rank<Word>{keys, params.codec}, stream));
    GS_CUDA_TRY(gs::transform(order.Current(), count, Position{}, stream));
    GS_CUDA_TRY(cub::DeviceRadixSort::SortPairs(scratch + offsets.end_offset, cub_bytes, ranks,
                                                order, count, 0, 8 * sizeof(Word), stream));
    if (params.index_bytes == 8) {
        return gs::transform(static_cast<uint64_t *>(result), count, Widen{order.Current()},
                             stream);
    }
    if (order.Current() == result) {
        return cudaSuccess;
    }
    return cudaMemcpyAsync(result, indices, count * sizeof *indices, cudaMemcpyDeviceToDevice,
                           stream);
}

template <typename Word>
cudaError_t sort_rows(const gs_sort_params &params, cudaStream_t stream) {
    for (size_t row = 0; row < params.row_count; row++) {
        const size_t first = row * params.row_length;
        const Word *keys = static_cast<const Word *>(params.keys) + first;
        Word *spare = static_cast<Word *>(params.spare) + first;
        char *result = static_cast<char *>(params.result) + first * params.index_bytes;
        GS_CUDA_TRY(argsort_row(params, keys, spare, result, stream));
    }
    return cudaSuccess;
}

} // namespace

cudaError_t gs_launch_radix_sort(const gs_sort_params *params, cudaStream_t stream) {
    return params->codec.key_bytes == 1 ? sort_rows<uint8_t>(*params, stream)
                                        : sort_rows<uint16_t>(*params, stream);
}
