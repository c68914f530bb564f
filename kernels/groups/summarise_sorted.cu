// Summarises rows that are sorted by group. Whatever the groups' sizes, a warp takes one *span* of
// the order, in steps that give each lane a *strip* of neighbours. A second kernel completes the
// groups that run on past their first span.
#include "kernels/groups/summaries.cuh"
#include "kernels/indexing.cuh"

namespace gs {
namespace {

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
    const int nearest =
        warp_lanes - 1 - __clz(static_cast<int>((head_lanes | 1) & (all_lanes >> (31 - lane))));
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

} // namespace
} // namespace gs

size_t gs_span_scratch_bytes(size_t row_count) {
    return gs::ceil_div(row_count, gs::span_rows) * sizeof(gs_summary);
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
