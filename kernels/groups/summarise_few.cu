// Summarises the rows of a few groups, as they lie. Each warp keeps a table of summaries in shared
// memory, and a second kernel joins the blocks' tables.
#include "kernels/groups/summaries.cuh"
#include "kernels/indexing.cuh"

namespace gs {
namespace {

// So many warps' tables fit in 48 KiB.
constexpr unsigned table_warps = 4;
constexpr unsigned table_threads = table_warps * warp_lanes;
constexpr int table_loads = 8;
// So many rows make a block's clearing and joining of its tables a small part of its work.
constexpr size_t table_rows = size_t{table_threads} * table_loads * 16;

// Lanes that want the same entry join in pairs, then in fours and so on, into the first of them.
template <typename Summariser, typename Summary>
__device__ void add_to_table(const gs_summarising &params, Summary *table, unsigned entry,
                             Summary own) {
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    const unsigned peers = __match_any_sync(all_lanes, entry);
    const int place = __popc(peers & ((1U << lane) - 1));
    unsigned later = peers & ~(all_lanes >> (warp_lanes - 1 - lane));
    for (int bit = 1; __any_sync(all_lanes, later != 0); bit *= 2) {
        const Summary next = from_lane(own, later != 0 ? __ffs(static_cast<int>(later)) - 1 : lane);
        const unsigned leaving = __ballot_sync(all_lanes, place & bit);
        later = place & bit ? 0 : later;
        if (later != 0) {
            own = Summariser::join(params, own, next);
        }
        later &= ~leaving;
    }
    if (place == 0) {
        table[entry] = Summariser::join(params, table[entry], own);
    }
    __syncwarp();
}

// The table has `copies` entries for each group, which spreads the lanes when groups are very few.
template <typename Summariser, typename Summary>
__global__ void __launch_bounds__(table_threads)
    summarise_in_tables(const __grid_constant__ gs_summarising params,
                        const __grid_constant__ gs_few_groups groups, unsigned copies,
                        Summary *partials) {
    __shared__ Summary tables[table_warps][GS_MAX_FEW_GROUPS];
    const unsigned lane = threadIdx.x % warp_lanes;
    Summary *table = tables[threadIdx.x / warp_lanes];
    for (unsigned entry = lane; entry < GS_MAX_FEW_GROUPS; entry += warp_lanes) {
        table[entry] = {};
    }
    __syncwarp();

    const size_t end = lesser((blockIdx.x + 1) * table_rows, groups.row_count);
#pragma unroll 1
    for (size_t step = blockIdx.x * table_rows; step < end;
         step += size_t{table_threads} * table_loads) {
        const auto row_at = [&](size_t k) { return step + k * table_threads + threadIdx.x; };
        uint32_t rows[table_loads];
        unsigned slots[table_loads];
        Value values[table_loads];
        unrolled<table_loads>([&](int k) {
            rows[k] = static_cast<uint32_t>(lesser(row_at(k), end - 1));
            slots[k] = groups.slots_of_rows[rows[k]];
        });
        read_values(params.values, rows, values);
        unrolled<table_loads>([&](int k) {
            const unsigned entry = groups.table->groups[slots[k]] * copies + (lane & (copies - 1));
            const Summary own = row_at(k) < end ? Summariser::of(params, values[k]) : Summary{};
            add_to_table<Summariser>(params, table, entry, own);
        });
    }
    __syncthreads();

    for (unsigned group = threadIdx.x; group < groups.count; group += table_threads) {
        Summary joined{};
        for (unsigned i = 0; i < table_warps * copies; i++) {
            joined = Summariser::join(params, joined,
                                      tables[i % table_warps][group * copies + i / table_warps]);
        }
        partials[size_t{group} * gridDim.x + blockIdx.x] = joined;
    }
}

template <typename Summariser, typename Summary>
__global__ void __launch_bounds__(block_threads)
    join_tables(const __grid_constant__ gs_summarising params, size_t group_count,
                const Summary *partials, size_t block_count) {
    if (const size_t group = grid_thread() / warp_lanes; group < group_count) {
        const Summary joined =
            join_by_warp<Summariser>(params, partials + group * block_count, block_count);
        if (threadIdx.x % warp_lanes == 0) {
            static_cast<Summary *>(params.summaries)[group] = joined;
        }
    }
}

} // namespace
} // namespace gs

size_t gs_table_scratch_bytes(size_t row_count) {
    return gs::ceil_div(row_count, gs::table_rows) * GS_MAX_FEW_GROUPS * sizeof(gs_summary);
}

cudaError_t gs_launch_summarise_few(const gs_summarising *params, const gs_few_groups *groups,
                                    cudaStream_t stream) {
    using namespace gs;
    const auto block_count = static_cast<unsigned>(ceil_div(groups->row_count, table_rows));
    unsigned copies = warp_lanes;
    while (copies * groups->count > GS_MAX_FEW_GROUPS) {
        copies /= 2;
    }
    return with_summariser(params->kind, [&](auto summariser) {
        using Summariser = decltype(summariser);
        using Summary = typename Summariser::Summary;
        auto *partials = static_cast<Summary *>(params->scratch);
        GS_CUDA_TRY(launch_kernel(summarise_in_tables<Summariser, Summary>,
                                  {block_count, table_threads}, stream, *params, *groups, copies,
                                  partials));
        return launch_threads(join_tables<Summariser, Summary>, groups->count * warp_lanes, stream,
                              *params, groups->count, partials, block_count);
    });
}
