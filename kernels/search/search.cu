#include "kernels/search/search.h"

#include "kernels/indexing.cuh"

namespace gs {
namespace {

// Each step of a search waits for the one before, so a thread interleaves several.
constexpr int queries_per_thread = 4;

template <typename Key>
struct LastOfNode {
    const Key *keys;
    unsigned log_node_keys;

    __device__ Key operator()(size_t node) const {
        return keys[((node + 1) << log_node_keys) - 1];
    }
};

template <typename Key>
__global__ void __launch_bounds__(block_threads)
    search_keys(const __grid_constant__ gs_haystack haystack,
                const __grid_constant__ gs_search search) {
    const auto rank_of = [&](Key key) {
        return static_cast<Key>(gs_rank(&haystack.codec, key, sizeof(Key)));
    };
    const size_t first = size_t{blockIdx.x} * block_threads * queries_per_thread + threadIdx.x;
    Key wanted[queries_per_thread];
    size_t places[queries_per_thread] = {};
    unrolled<queries_per_thread>([&](size_t k) {
        wanted[k] = rank_of(static_cast<const Key *>(
            search.queries)[lesser(first + k * block_threads, search.count - 1)]);
    });

    const size_t top_length = gs_level_length(&haystack, haystack.level_count - 1);
    size_t first_step = size_t{1} << (63 - __clzll(static_cast<long long>(top_length)));
    for (unsigned level = haystack.level_count; level-- > 0;) {
        const auto *keys = static_cast<const Key *>(haystack.levels[level]);
        const size_t length = gs_level_length(&haystack, level);
        unrolled<queries_per_thread>([&](int k) { places[k] <<= haystack.log_node_keys; });
        for (size_t step = first_step; step > 0; step /= 2) {
            Key probed[queries_per_thread];
            unrolled<queries_per_thread>(
                [&](int k) { probed[k] = keys[lesser(places[k] + step, length) - 1]; });
            unrolled<queries_per_thread>([&](int k) {
                const Key rank = rank_of(probed[k]);
                const bool is_before = search.passes_ties ? rank <= wanted[k] : rank < wanted[k];
                places[k] = is_before ? lesser(places[k] + step, length) : places[k];
            });
        }
        first_step = size_t{1} << (haystack.log_node_keys - 1);
    }
    unrolled<queries_per_thread>([&](size_t k) {
        if (first + k * block_threads < search.count) {
            gs_store_index(search.places, first + k * block_threads, places[k]);
        }
    });
}

__global__ void search_records(const __grid_constant__ gs_haystack haystack,
                               const __grid_constant__ gs_search search) {
    const size_t query = grid_thread();
    if (query < search.count) {
        gs_store_index(search.places, query, gs_find_record(&haystack, &search, query));
    }
}

__global__ void convert(const __grid_constant__ gs_conversion task) {
    if (grid_thread() < task.count) {
        gs_convert(&task, grid_thread());
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_index(const gs_haystack *haystack, cudaStream_t stream) {
    for (unsigned level = 1; level < haystack->level_count; level++) {
        GS_CUDA_TRY(gs::with_word<8>(haystack->codec.key_bytes, [&](auto key) {
            using Key = decltype(key);
            const gs::LastOfNode<Key> last{static_cast<const Key *>(haystack->levels[level - 1]),
                                           haystack->log_node_keys};
            return gs::transform(static_cast<Key *>(haystack->levels[level]),
                                 gs_level_length(haystack, level), last, stream);
        }));
    }
    return cudaSuccess;
}

cudaError_t gs_launch_search(const gs_haystack *haystack, const gs_search *search,
                             cudaStream_t stream) {
    if (haystack->column_count > 0) {
        return gs::launch_threads(gs::search_records, search->count, stream, *haystack, *search);
    }
    return gs::with_word<8>(haystack->codec.key_bytes, [&](auto key) {
        return gs::launch_threads(gs::search_keys<decltype(key)>,
                                  gs::ceil_div<size_t>(search->count, gs::queries_per_thread),
                                  stream, *haystack, *search);
    });
}

cudaError_t gs_launch_conversion(const gs_conversion *task, cudaStream_t stream) {
    return gs::launch_threads(gs::convert, task->count, stream, *task);
}
