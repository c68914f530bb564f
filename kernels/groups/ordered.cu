#include "kernels/groups/ordered.h"

#include "kernels/groups/marks.cuh"
#include "kernels/groups/values.cuh"
#include "kernels/tables/series.cuh"

namespace gs {
namespace {

__device__ bool is_missing_at(const gs_ordered_groups &ordered, size_t i) {
    return ordered.sorted.tags[i] >= GS_MISSING_TAG;
}

__device__ size_t start_of_group_at(const gs_ordered_groups &ordered, size_t i) {
    return ordered.groups.starts[gs_group_of(&ordered.groups.heads, i)];
}

struct Stretch {
    size_t start, length;
};

__device__ Stretch present_values_of(const gs_ordered_groups &ordered, size_t group) {
    const size_t start = ordered.groups.starts[group];
    size_t end = ordered.groups.starts[group + 1];
    if (is_missing_at(ordered, end - 1)) {
        end = first_where(start, end - 1, [&](size_t i) { return is_missing_at(ordered, i); });
    }
    return {start, end - start};
}

__device__ uint64_t quantile_of(const gs_ordered_groups &ordered, const gs_blend &blend,
                                size_t group) {
    const auto [start, length] = present_values_of(ordered, group);
    if (length == 0) {
        return gs_no_blend(&blend);
    }
    const gs_spot spot = gs_blend_spot(&blend, length);
    const gs_codec &codec = blend.codec;
    const auto value_at = [&](size_t i) {
        const uint64_t rank = ordered.sorted.ranks[i] >> (64 - 8 * codec.key_bytes);
        return gs_decode(&codec, rank, codec.key_bytes);
    };
    return gs_blended(&blend, spot, value_at(start + spot.place),
                      value_at(start + spot.place + spot.has_next));
}

__global__ void __launch_bounds__(block_threads)
    read_quantiles(const __grid_constant__ gs_ordered_groups ordered,
                   const __grid_constant__ gs_blend blend, void *results) {
    if (const size_t group = grid_thread(); group < ordered.groups.count) {
        gs_store_word(results, group, blend.result_bytes, quantile_of(ordered, blend, group));
    }
}

struct StartsTie {
    gs_ordered_groups ordered;

    static constexpr int words_at_once = marked_words_at_once / 2;

    __device__ bool operator()(size_t i) const {
        const size_t previous = greater<size_t>(i, 1) - 1;
        const bool differs = ordered.sorted.ranks[i] != ordered.sorted.ranks[previous];
        const bool is_missing = is_missing_at(ordered, i);
        return gs_is_head(&ordered.groups.heads, i) || differs || is_missing;
    }
};

__global__ void __launch_bounds__(block_threads)
    count_distinct(const __grid_constant__ gs_ordered_groups ordered, gs_indices counts) {
    if (const size_t group = grid_thread(); group < ordered.groups.count) {
        const auto [start, length] = present_values_of(ordered, group);
        gs_store_index(counts, group,
                       gs_heads_before(&ordered.marks, start + length) -
                           gs_heads_before(&ordered.marks, start));
    }
}

__global__ void __launch_bounds__(block_threads)
    rank_in_groups(const __grid_constant__ gs_ordered_groups ordered,
                   const __grid_constant__ gs_labelling ties, uint32_t *rows, uint32_t *labels) {
    if (const size_t i = grid_thread(); i < ordered.groups.heads.count) {
        const size_t label = gs_doubled_rank(&ties, i, start_of_group_at(ordered, i));
        labels[i] = is_missing_at(ordered, i) ? 0 : static_cast<uint32_t>(label);
        rows[i] = row_of(ordered.sorted.tags[i]);
    }
}

struct IsLeader {
    gs_ordered_groups ordered;
    size_t count;

    static constexpr int words_at_once = marked_words_at_once;

    __device__ bool operator()(size_t i) const {
        return i - start_of_group_at(ordered, i) < count;
    }
};

__global__ void __launch_bounds__(block_threads)
    list_marked_rows(const __grid_constant__ gs_ordered_groups ordered, gs_indices rows) {
    if (const size_t i = grid_thread(); i < ordered.marks.count && gs_is_head(&ordered.marks, i)) {
        gs_store_index(rows, gs_group_of(&ordered.marks, i), row_of(ordered.sorted.tags[i]));
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_group_quantiles(const gs_ordered_groups *ordered, const gs_blend *blend,
                                      void *results, cudaStream_t stream) {
    return gs::launch_threads(gs::read_quantiles, ordered->groups.count, stream, *ordered, *blend,
                              results);
}

cudaError_t gs_launch_mark_ties(const gs_ordered_groups *ordered, cudaStream_t stream) {
    return gs::mark(ordered->marks, gs::StartsTie{*ordered}, stream);
}

cudaError_t gs_launch_count_distinct(const gs_ordered_groups *ordered, gs_indices counts,
                                     cudaStream_t stream) {
    return gs::launch_threads(gs::count_distinct, ordered->groups.count, stream, *ordered, counts);
}

cudaError_t gs_launch_rank_in_groups(const gs_ordered_groups *ordered, const gs_labelling *ties,
                                     uint32_t *rows, uint32_t *labels, cudaStream_t stream) {
    return gs::launch_threads(gs::rank_in_groups, ordered->marks.count, stream, *ordered, *ties,
                              rows, labels);
}

cudaError_t gs_launch_mark_leaders(const gs_ordered_groups *ordered, size_t count,
                                   cudaStream_t stream) {
    return gs::mark(ordered->marks, gs::IsLeader{*ordered, count}, stream);
}

cudaError_t gs_launch_list_marked_rows(const gs_ordered_groups *ordered, gs_indices rows,
                                       cudaStream_t stream) {
    return gs::launch_threads(gs::list_marked_rows, ordered->marks.count, stream, *ordered, rows);
}
