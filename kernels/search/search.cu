// The kernels of searchsorted and isin. All but one map a plain C function from search.h or
// conversion.h over their elements.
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
__device__ void answer(const gs_haystack &haystack, const gs_search &search, size_t query,
                       size_t place) {
    if (search.matches) {
        search.matches[query] =
            gs_matches_key(&haystack, &search, query, place, bytes) != search.inverts;
    } else {
        gs_store_index(search.places, query, place);
    }
}

// The grid is sized to be resident all at once. A block that had to wait would take as long again.
template <size_t bytes>
__global__ void __launch_bounds__(block_threads, searches_per_multiprocessor / block_threads)
    search_keys(const __grid_constant__ gs_haystack haystack,
                const __grid_constant__ gs_search search) {
    for (size_t query = grid_thread(); query < search.count;
         query += size_t{gridDim.x} * block_threads) {
        answer<bytes>(haystack, search, query, gs_find_key(&haystack, &search, query, bytes));
    }
}

// A few queries leave most of the GPU idle, and their time is the latency of one load after
// another. So several lanes share each query, and probe the ends of that many equal parts at once.
constexpr unsigned lanes_per_query = 8;

template <size_t bytes>
__global__ void search_few_keys(const __grid_constant__ gs_haystack haystack,
                                const __grid_constant__ gs_search search) {
    const size_t query = lesser(grid_thread() / lanes_per_query, search.count - 1);
    const unsigned part = threadIdx.x % lanes_per_query;
    const unsigned partners = ((1U << lanes_per_query) - 1) << (threadIdx.x % warp_lanes - part);
    const gs_bound bound = gs_bound_of(&haystack.codec, &search, query, search.passes_ties, bytes);
    size_t place = 0;
    // Every query takes the same steps, so the whole warp reaches each vote.
    for (size_t length = haystack.length; length > 0;) {
        const size_t step = ceil_div(length, size_t{lanes_per_query});
        const size_t probe = place + (part + 1) * step - 1;
        const bool is_before =
            probe < haystack.length &&
            gs_code_at(&haystack.codec, haystack.levels[0], probe, bytes) < bound.code;
        place += step * __popc(__ballot_sync(all_lanes, is_before) & partners);
        length = step - 1;
    }
    if (grid_thread() == query * lanes_per_query) {
        answer<bytes>(haystack, search, query, bound.is_past_all ? haystack.length : place);
    }
}

__global__ void search_records(const __grid_constant__ gs_haystack haystack,
                               const __grid_constant__ gs_search search) {
    const size_t query = grid_thread();
    if (query >= search.count) {
        return;
    }
    const size_t place = gs_find_record(&haystack, &search, query);
    if (search.matches) {
        search.matches[query] =
            gs_matches_record(&haystack, &search, query, place) != search.inverts;
    } else {
        gs_store_index(search.places, query, place);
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
    const size_t max_threads = gpu.multiprocessors * gs::searches_per_multiprocessor;
    const size_t shared_threads = search->count * gs::lanes_per_query;
    return gs::with_word<8>(haystack->codec.key_bytes, [&](auto key) {
        if (haystack->level_count == 1 && shared_threads <= max_threads / 2) {
            return gs::launch_threads(gs::search_few_keys<sizeof key>, shared_threads, stream,
                                      *haystack, *search);
        }
        return gs::launch_threads(gs::search_keys<sizeof key>,
                                  gs::lesser(search->count, max_threads), stream, *haystack,
                                  *search);
    });
}

cudaError_t gs_launch_conversion(const gs_conversion *params, cudaStream_t stream) {
    return gs::launch_threads(gs::convert, params->count, stream, *params);
}
