// Lists the starts and sizes of groups, and writes each key's label to the key's place before the
// sort.
//
// Those places are scattered. Memory reads a sector before it writes part of one, so in a long row
// direct writes take ten times as long as a copy. The labels are therefore first dealt into buckets
// by destination. The cache can then assemble whole sectors, as long as it holds one bucket's
// destinations: on Hopper, up to about 2^28 keys. The order is a permutation, so the buckets' sizes
// are known in advance.
#include "kernels/groups/labels.h"

#include "kernels/block.cuh"
#include "kernels/groups/walk.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

// A tile is large enough to give each bucket several sectors, and its entries still fit in 48 KiB.
constexpr int deal_threads = 512;
constexpr int labels_per_thread = 8;
constexpr int tile_labels = deal_threads * labels_per_thread;
// Enough loads in flight to keep memory busy.
constexpr int deliveries_per_thread = 4;

__global__ void list_starts(const __grid_constant__ gs_heads heads, gs_indices starts) {
    if (grid_thread() == 0) {
        gs_store_index(starts, *gs_group_count(&heads), heads.count);
    }
    walk_heads(heads, true, [&](size_t i) {
        gs_store_index(starts, gs_group_of(&heads, i), i);
        return true;
    });
}

template <typename Count>
struct MemberCount {
    gs_indices starts;

    __device__ Count operator()(size_t group) const {
        return static_cast<Count>(gs_load_index(starts, group + 1) - gs_load_index(starts, group));
    }
};

__global__ void label_directly(const __grid_constant__ gs_labelling params, Divisor row_length) {
    const size_t i = grid_thread();
    if (i < params.heads.count) {
        const size_t row_start = i - row_length.divide(i).remainder;
        gs_store_label(&params, row_start + gs_load_index(params.order, i),
                       gs_label_at(&params, i, row_start));
    }
}

// A label on its way to `place` in the result.
struct alignas(8) Entry {
    uint32_t place;
    uint32_t label;
};

struct Buckets {
    uint32_t *sizes; // The entries that each bucket has so far, starting from zero.
    Entry *entries;
    int shift; // A place's bucket is place >> shift, and a bucket's first entry is bucket << shift.
};

__global__ void __launch_bounds__(deal_threads, 2)
    deal_labels(const __grid_constant__ gs_labelling params, Divisor row_length, Buckets buckets) {
    __shared__ Entry tile[tile_labels];
    // `starts` holds each bucket's count, and later the position in the tile where the bucket
    // begins. Adding a bucket's offset to a position in the tile gives a position in
    // buckets.entries.
    __shared__ uint32_t starts[GS_LABEL_BUCKETS];
    __shared__ uint32_t offsets[GS_LABEL_BUCKETS];
    __shared__ uint32_t per_warp[deal_threads / warp_lanes];
    const uint32_t first = blockIdx.x * tile_labels;
    const uint32_t size = lesser<uint32_t>(tile_labels, params.heads.count - first);
    const bool has_bucket = threadIdx.x < GS_LABEL_BUCKETS;
    const auto for_each_entry = [&](auto visit) {
        unrolled<labels_per_thread>([&](int k) {
            if (const uint32_t slot = k * deal_threads + threadIdx.x; slot < size) {
                visit(k, slot);
            }
        });
    };
    if (has_bucket) {
        starts[threadIdx.x] = 0;
    }
    Entry entries[labels_per_thread] = {};
    for_each_entry([&](int k, uint32_t slot) {
        entries[k].place = gs_load_index(params.order, first + slot);
    });
    for_each_entry([&](int k, uint32_t slot) {
        const uint32_t row_start = first + slot - row_length.divide(first + slot).remainder;
        entries[k].place += row_start;
        entries[k].label = gs_label_at(&params, first + slot, row_start);
    });
    __syncthreads();

    uint32_t turns[labels_per_thread] = {};
    for_each_entry([&](int k, uint32_t) {
        turns[k] = atomicAdd(&starts[entries[k].place >> buckets.shift], 1U);
    });
    __syncthreads();
    const uint32_t count = has_bucket ? starts[threadIdx.x] : 0;
    const uint32_t start = block_exclusive_sum(count, per_warp);
    if (has_bucket) {
        starts[threadIdx.x] = start;
        offsets[threadIdx.x] =
            (threadIdx.x << buckets.shift) + atomicAdd(&buckets.sizes[threadIdx.x], count) - start;
    }
    __syncthreads();

    for_each_entry([&](int k, uint32_t) {
        tile[starts[entries[k].place >> buckets.shift] + turns[k]] = entries[k];
    });
    __syncthreads();
    for_each_entry([&](int, uint32_t slot) {
        buckets.entries[offsets[tile[slot].place >> buckets.shift] + slot] = tile[slot];
    });
}

__global__ void deliver_labels(const __grid_constant__ gs_labelling params, const Entry *entries) {
    const size_t first = size_t{blockIdx.x} * block_threads * deliveries_per_thread + threadIdx.x;
    Entry loaded[deliveries_per_thread];
    // Writing the last label more than once does no harm.
    unrolled<deliveries_per_thread>([&](size_t k) {
        loaded[k] = entries[lesser(first + k * block_threads, params.heads.count - 1)];
    });
    unrolled<deliveries_per_thread>(
        [&](int k) { gs_store_label(&params, loaded[k].place, loaded[k].label); });
}

cudaError_t label_through_buckets(const gs_labelling &params, cudaStream_t stream) {
    const size_t count = params.heads.count;
    Buckets buckets{static_cast<uint32_t *>(params.scratch),
                    static_cast<Entry *>(params.scratch) + GS_LABEL_BUCKETS, 0};
    while (size_t{GS_LABEL_BUCKETS} << buckets.shift < count) {
        buckets.shift++;
    }
    GS_CUDA_TRY(cudaMemsetAsync(buckets.sizes, 0, GS_LABEL_BUCKETS * sizeof(uint32_t), stream));
    const auto tile_count = static_cast<unsigned>(ceil_div<size_t>(count, tile_labels));
    GS_CUDA_TRY(launch_kernel(deal_labels, {tile_count, deal_threads}, stream, params,
                              Divisor(params.heads.row_length), buckets));
    return launch_threads(deliver_labels, ceil_div<size_t>(count, deliveries_per_thread), stream,
                          params, buckets.entries);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_list_starts(const gs_heads *heads, gs_indices starts, cudaStream_t stream) {
    return gs::launch_threads(gs::list_starts, gs::head_word_count(*heads), stream, *heads, starts);
}

cudaError_t gs_launch_count_members(gs_indices starts, gs_indices counts, size_t group_count,
                                    cudaStream_t stream) {
    const auto count_as = [&](auto count) {
        using Count = decltype(count);
        return gs::transform(static_cast<Count *>(counts.data), group_count,
                             gs::MemberCount<Count>{starts}, stream);
    };
    return counts.index_bytes == 4 ? count_as(uint32_t{}) : count_as(uint64_t{});
}

cudaError_t gs_launch_label(const gs_labelling *params, cudaStream_t stream) {
    if (params->scratch) {
        return gs::label_through_buckets(*params, stream);
    }
    return gs::launch_threads(gs::label_directly, params->heads.count, stream, *params,
                              gs::Divisor(params->heads.row_length));
}
