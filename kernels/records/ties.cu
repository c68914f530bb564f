// Compares tied neighbours column by column, either to check their order or to divide their groups.
// A pair of records gets one thread. A pair of wide records gets a warp, with a lane for each
// column.
#include "kernels/records/ties.h"

#include "kernels/groups/walk.cuh"

namespace gs {
namespace {

// Records with this many columns are wide. One thread would take longer to compare them than the
// rest of a round takes, and they are seldom numerous enough to fill the card with a thread each.
constexpr size_t min_wide_columns = 128;
// After this many steps, a comparison checks whether its answer is still needed.
constexpr uint32_t steps_between_polls = 16;

struct Difference {
    uint32_t column;
    int order; // 0 if the records are equal, or the comparison gave up.
};

// Finds the first column in which the record at position i differs from the record before it.
template <int lanes, typename Goal>
__device__ Difference first_difference(const gs_records &records, const Divisor &row_length,
                                       size_t i, const Goal &goal) {
    const size_t row_start = i - row_length.divide(i).remainder;
    const size_t previous = gs_record_at(&records, i - 1, row_start);
    const size_t record = gs_record_at(&records, i, row_start);
    for (uint32_t first = 0; first < records.column_count; first += lanes) {
        if (first > 0 && first % (steps_between_polls * lanes) == 0) {
            const bool gives_up = goal.gives_up_at(first);
            if (lanes == 1 ? gives_up : __any_sync(all_lanes, gives_up)) {
                break;
            }
        }
        const uint32_t column = first + threadIdx.x % lanes;
        const int order =
            column < records.column_count
                ? gs_compare_in(&records.columns[column], previous, record, goal.missing_tie)
                : 0;
        if constexpr (lanes == 1) {
            if (order != 0) {
                return {column, order};
            }
        } else if (const unsigned differing = __ballot_sync(all_lanes, order != 0)) {
            const int lane = __ffs(static_cast<int>(differing)) - 1;
            return {first + lane, __shfl_sync(all_lanes, order, lane)};
        }
    }
    return {0, 0};
}

// The goal of gs_launch_check_ties: to find whether tied records are in order, and where they first
// differ.
struct Check {
    gs_verdict *verdict;

    static constexpr bool missing_tie = true;
    // Records of up to this many columns are compared to their ends.
    static constexpr size_t lookahead_columns = 256;

    __device__ gs_verdict so_far() const {
        const volatile gs_verdict *latest = verdict;
        return {latest->is_unsorted, latest->not_first_difference};
    }

    __device__ bool is_decided() const {
        const gs_verdict now = so_far();
        return now.is_unsorted && ~now.not_first_difference < GS_MIN_SKIPPED_COLUMNS;
    }

    // The next round would start at the first difference found so far. Comparisons look only a
    // limited way past that column, which keeps the checks of all rounds together linear in the
    // records' width.
    __device__ bool gives_up_at(size_t column) const {
        const gs_verdict now = so_far();
        const size_t first = ~now.not_first_difference;
        const bool gives_up = column >= (now.is_unsorted ? first : 2 * first + lookahead_columns);
        if (gives_up && !now.is_unsorted) {
            verdict->is_unsorted = 1;
        }
        return gives_up;
    }

    __device__ void take(size_t /*i*/, Difference found) const {
        const gs_verdict now = so_far();
        if (~found.column > now.not_first_difference) {
            atomicMax(&verdict->not_first_difference, ~found.column);
        }
        if (found.order > 0 && !now.is_unsorted) {
            verdict->is_unsorted = 1;
        }
    }
};

// The goal of gs_launch_divide_groups: to make a head of each record that differs from the last.
struct Divide {
    gs_head_word *words;
    bool missing_tie;

    static __device__ bool is_decided() {
        return false;
    }

    static __device__ bool gives_up_at(size_t /*column*/) {
        return false;
    }

    __device__ void take(size_t i, Difference /*found*/) const {
        atomicOr(&words[i / warp_lanes].bits, 1U << i % warp_lanes);
    }
};

template <typename Goal>
__global__ void compare_by_threads(const __grid_constant__ gs_heads heads,
                                   const __grid_constant__ gs_records records, Divisor row_length,
                                   Goal goal) {
    walk_heads(heads, false, [&](size_t i) {
        if (goal.is_decided()) {
            return false;
        }
        if (const Difference found = first_difference<1>(records, row_length, i, goal);
            found.order) {
            goal.take(i, found);
        }
        return true;
    });
}

template <typename Goal>
__global__ void compare_by_warps(const __grid_constant__ gs_heads heads,
                                 const __grid_constant__ gs_records records, Divisor row_length,
                                 Goal goal) {
    const size_t i = grid_thread() / warp_lanes;
    if (i >= heads.count || __any_sync(all_lanes, gs_is_head(&heads, i) || goal.is_decided())) {
        return;
    }
    const Difference found = first_difference<warp_lanes>(records, row_length, i, goal);
    if (found.order != 0 && threadIdx.x % warp_lanes == 0) {
        goal.take(i, found);
    }
}

template <typename Goal>
cudaError_t compare_ties(const gs_heads &heads, const gs_records &records, Goal goal,
                         cudaStream_t stream) {
    const bool is_wide = records.column_count >= min_wide_columns;
    return launch_threads(is_wide ? compare_by_warps<Goal> : compare_by_threads<Goal>,
                          is_wide ? heads.count * warp_lanes : head_word_count(heads), stream,
                          heads, records, Divisor(records.row_length), goal);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_check_ties(const gs_heads *heads, const gs_records *records,
                                 gs_verdict *verdict, cudaStream_t stream) {
    GS_CUDA_TRY(cudaMemsetAsync(verdict, 0, sizeof *verdict, stream));
    return gs::compare_ties(*heads, *records, gs::Check{verdict}, stream);
}

cudaError_t gs_launch_divide_groups(const gs_heads *heads, const gs_records *records,
                                    bool missing_tie, cudaStream_t stream) {
    GS_CUDA_TRY(gs::compare_ties(*heads, *records, gs::Divide{heads->words, missing_tie}, stream));
    return gs_launch_recount_heads(heads, stream);
}
