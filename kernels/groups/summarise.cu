// The two ways to summarise each group. Both give every warp the same number of rows, whatever the
// sizes of the groups.
#include "kernels/groups/summaries.cuh"
#include "kernels/indexing.cuh"

namespace gs {
namespace {

// Rows that are sorted by group. A warp takes a *span* of the order, in steps that give each lane a
// *strip* of neighbours. A second kernel completes the groups that run on past their first span.

// Enough scattered loads in flight to reach the memory's rate of them. A strip's head bits are one
// byte.
constexpr int strip_rows = 8;
constexpr size_t step_rows = size_t{warp_lanes} * strip_rows;
// Longer spans would leave much of a card idle at the end, and shorter ones would give one warp too
// many to join for a huge group.
constexpr size_t span_rows = 8 * step_rows;

// What a lane finds in its strip, apart from the groups that both start and end there.
template <typename Summary>
struct Strip {
    bool has_head;
    Summary lead; // Of the rows before the first head, if there is one.
    Summary open; // Of the rows from the last head on, or of all if there is none.
};

template <typename Summariser, typename Summary = typename Summariser::Summary>
__device__ Strip<Summary> summarise_strip(const gs_summarising &params,
                                          const gs_sorted_groups &groups, size_t first) {
    const size_t count = groups.heads.count;
    uint32_t rows[strip_rows];
    Value values[strip_rows];
    unrolled<strip_rows>([&](size_t k) { rows[k] = groups.order[lesser(first + k, count - 1)]; });
    read_values(params.values, rows, values);
    const uint32_t heads = groups.heads.words[first / warp_lanes].bits >> first % warp_lanes;
    Strip<Summary> strip{};
    unrolled<strip_rows>([&](size_t k) {
        if (heads >> k & 1) {
            if (strip.has_head) {
                static_cast<Summary *>(
                    params.summaries)[gs_group_of(&groups.heads, first + k) - 1] = strip.open;
            } else {
                strip.lead = strip.open;
            }
            strip.has_head = true;
            strip.open = {};
        }
        if (first + k < count) {
            strip.open = Summariser::join(params, strip.open, Summariser::of(params, values[k]));
        }
    });
    return strip;
}

// Joins each lane's `open` with those of the lanes before it, back to the nearest that has a head.
template <typename Summariser, typename Summary>
__device__ Summary scan_open(const gs_summarising &params, Summary open, unsigned head_lanes) {
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    const int nearest = warp_lanes - 1 - __clz((head_lanes | 1) & (all_lanes >> (31 - lane)));
#pragma unroll
    for (int distance = 1; distance < warp_lanes; distance *= 2) {
        const Summary before = from_lane(open, greater(lane - distance, 0));
        if (lane - distance >= nearest) {
            open = Summariser::join(params, before, open);
        }
    }
    return open;
}

// Each group gets the summary of its rows in the span where it starts. A span's earlier rows, which
// continue a group, go to that span's place in `leads`.
template <typename Summariser, typename Summary>
__global__ void __launch_bounds__(block_threads)
    summarise_spans(const __grid_constant__ gs_summarising params,
                    const __grid_constant__ gs_sorted_groups groups, Summary *leads) {
    const size_t span = grid_thread() / warp_lanes;
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    const size_t start = span * span_rows;
    const size_t end = lesser(start + span_rows, groups.heads.count);
    // Stores the summary of the group that is open at `place`, as far as it lies in this span.
    const auto store = [&](size_t place, Summary summary) {
        const size_t group = place == start ? 0 : gs_group_of(&groups.heads, place - 1);
        const bool is_lead = place == start || groups.starts[group] < start;
        (is_lead ? leads[span] : static_cast<Summary *>(params.summaries)[group]) = summary;
    };
    Summary carried{};
#pragma unroll 1
    for (size_t step = start; step < end; step += step_rows) {
        const size_t first = step + size_t{strip_rows} * lane;
        Strip<Summary> strip = summarise_strip<Summariser>(params, groups, first);
        if (lane == 0 && !strip.has_head) {
            strip.open = Summariser::join(params, carried, strip.open);
        }
        strip.open =
            scan_open<Summariser>(params, strip.open, __ballot_sync(all_lanes, strip.has_head));
        const Summary previous = from_lane(strip.open, greater(lane - 1, 0));
        if (strip.has_head) {
            store(first, Summariser::join(params, lane == 0 ? carried : previous, strip.lead));
        }
        carried = from_lane(strip.open, warp_lanes - 1);
    }
    if (lane == 0 && start < end) {
        store(end, carried);
    }
}

template <typename Summariser, typename Summary>
__global__ void __launch_bounds__(block_threads)
    complete_groups(const __grid_constant__ gs_summarising params,
                    const __grid_constant__ gs_sorted_groups groups, const Summary *leads) {
    const size_t span = grid_thread() / warp_lanes;
    const size_t end = (span + 1) * span_rows;
    if (end >= groups.heads.count) {
        return;
    }
    const size_t group = gs_group_of(&groups.heads, end - 1);
    if (groups.starts[group] < span * span_rows) {
        return;
    }
    const size_t last_span = (groups.starts[group + 1] - 1) / span_rows;
    const Summary rest = join_by_warp<Summariser>(params, leads + span + 1, last_span - span);
    if (threadIdx.x % warp_lanes == 0) {
        Summary &summary = static_cast<Summary *>(params.summaries)[group];
        summary = Summariser::join(params, summary, rest);
    }
}

// Rows of a few groups, as they lie. Each warp keeps a table of summaries in shared memory. A
// second kernel joins the blocks' tables.

// Their tables fit in 48 KiB.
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

size_t gs_summarising_scratch_bytes(size_t row_count) {
    return gs::greater(gs::ceil_div(row_count, gs::span_rows),
                       gs::ceil_div(row_count, gs::table_rows) * GS_MAX_FEW_GROUPS) *
           GS_SUMMARY_BYTES;
}

cudaError_t gs_launch_summarise_sorted(const gs_summarising *params, const gs_sorted_groups *groups,
                                       cudaStream_t stream) {
    using namespace gs;
    const size_t thread_count = ceil_div(groups->heads.count, span_rows) * warp_lanes;
    return with_summariser(params->kind, [&](auto summariser) {
        using Summariser = decltype(summariser);
        using Summary = typename Summariser::Summary;
        auto *leads = static_cast<Summary *>(params->scratch);
        GS_CUDA_TRY(launch_threads(summarise_spans<Summariser, Summary>, thread_count, stream,
                                   *params, *groups, leads));
        return launch_threads(complete_groups<Summariser, Summary>, thread_count, stream, *params,
                              *groups, leads);
    });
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
