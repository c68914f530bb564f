// The kernels of searchsorted. Each maps a plain C function from search.h or conversion.h over its
// elements, since no thread needs another.
#include "kernels/search/search.h"

#include "kernels/gpu.cuh"
#include "kernels/indexing.cuh"
#include "kernels/search/conversion.h"

namespace gs {
namespace {

// With more searches under way, a node would leave the cache between the steps that read it.
constexpr size_t searches_per_multiprocessor = 1024;

template <size_t bytes>
__global__ void index_keys(const __grid_constant__ gs_haystack haystack) {
    gs_fill_index(&haystack, grid_thread(), bytes);
}

template <size_t bytes>
__global__ void search_keys(const __grid_constant__ gs_haystack haystack,
                            const __grid_constant__ gs_search search) {
    for (size_t query = grid_thread(); query < search.count;
         query += size_t{gridDim.x} * block_threads) {
        gs_store_index(search.places, query, gs_find_key(&haystack, &search, query, bytes));
    }
}

__global__ void search_records(const __grid_constant__ gs_haystack haystack,
                               const __grid_constant__ gs_search search) {
    const size_t query = grid_thread();
    if (query < search.count) {
        gs_store_index(search.places, query, gs_find_record(&haystack, &search, query));
    }
}

__global__ void convert(const __grid_constant__ gs_conversion params) {
    if (grid_thread() < params.count) {
        gs_convert(&params, grid_thread());
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_index(const gs_haystack *haystack, cudaStream_t stream) {
    return gs::with_word<8>(haystack->codec.key_bytes, [&](auto key) {
        return gs::launch_threads(gs::index_keys<sizeof key>, gs_padded_level_length(haystack, 1),
                                  stream, *haystack);
    });
}

cudaError_t gs_launch_search(const gs_haystack *haystack, const gs_search *search,
                             cudaStream_t stream) {
    if (haystack->column_count > 0) {
        return gs::launch_threads(gs::search_records, search->count, stream, *haystack, *search);
    }
    gs::Gpu gpu{};
    GS_CUDA_TRY(gs::describe_gpu(gpu));
    const size_t threads =
        gs::lesser(search->count, gpu.multiprocessors * gs::searches_per_multiprocessor);
    return gs::with_word<8>(haystack->codec.key_bytes, [&](auto key) {
        return gs::launch_threads(gs::search_keys<sizeof key>, threads, stream, *haystack, *search);
    });
}

cudaError_t gs_launch_conversion(const gs_conversion *params, cudaStream_t stream) {
    return gs::launch_threads(gs::convert, params->count, stream, *params);
}
