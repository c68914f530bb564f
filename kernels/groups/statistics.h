// Turns each group's summary into one statistic.
#pragma once

#include "kernels/groups/joins.h"

GS_BEGIN_C

typedef enum {
    GS_STATISTIC_COUNT,
    GS_STATISTIC_SUM,
    GS_STATISTIC_MEAN,
    GS_STATISTIC_VARIANCE,
    GS_STATISTIC_DEVIATION,
    GS_STATISTIC_ROW,
} gs_statistic;

// Counts and rows are integers. Sums of integers are int64 or uint64, any statistic of times is
// ticks, and the rest are floats.
typedef struct {
    gs_statistic statistic;
    gs_key_kind kind; // Of the values.
    const gs_summary *summaries;
    size_t group_count;
    gs_indices results;
} gs_finishing;

// What a group gets if it has too few values.
GS_INLINE uint64_t gs_no_statistic(const gs_finishing *params) {
    return params->kind == GS_KEY_TIME ? gs_sign_bit(8)
                                       : gs_float_bits(NAN, params->results.index_bytes);
}

GS_INLINE uint64_t gs_finish_integer_sum(const gs_finishing *params, gs_integer_sum summary,
                                         bool *overflows) {
    const gs_key_kind kind = params->kind;
    const __int128_t total = (__int128_t)gs_total_of(summary);
    if (params->statistic == GS_STATISTIC_SUM) {
        const __int128_t least = kind == GS_KEY_UNSIGNED ? 0 : INT64_MIN + (kind == GS_KEY_TIME);
        *overflows |= total < least || total > (kind == GS_KEY_UNSIGNED ? UINT64_MAX : INT64_MAX);
        return summary.low;
    }
    if (summary.count == 0) {
        return gs_no_statistic(params);
    }
    return kind == GS_KEY_TIME
               ? (uint64_t)(total / summary.count)
               : gs_float_bits((double)total / (double)summary.count, params->results.index_bytes);
}

GS_INLINE uint64_t gs_finish_float_sum(const gs_finishing *params, gs_float_sum summary) {
    const double divisor = params->statistic == GS_STATISTIC_SUM ? 1 : (double)summary.count;
    const double sum = summary.sum + summary.error;
    return gs_float_bits(isfinite(sum) ? sum / divisor : summary.scaled / divisor / GS_SUM_SCALE,
                         params->results.index_bytes);
}

GS_INLINE uint64_t gs_finish_moments(const gs_finishing *params, gs_moments summary,
                                     bool *overflows) {
    if (summary.count < 2) {
        return gs_no_statistic(params);
    }
    const double variance = summary.squares / (double)(summary.count - 1);
    const double result = params->statistic == GS_STATISTIC_VARIANCE ? variance : sqrt(variance);
    if (params->kind != GS_KEY_TIME) {
        return gs_float_bits(result, params->results.index_bytes);
    }
    *overflows |= result >= 0x1p63;
    return (uint64_t)result;
}

// It sets `*overflows` if the result does not fit its type.
GS_INLINE uint64_t gs_statistic_at(const gs_finishing *params, size_t group, bool *overflows) {
    const gs_summary *summary = &params->summaries[group];
    switch (params->statistic) {
    case GS_STATISTIC_COUNT:
        return summary->integer_sum.count;
    case GS_STATISTIC_SUM:
    case GS_STATISTIC_MEAN:
        return gs_is_float(params->kind)
                   ? gs_finish_float_sum(params, summary->float_sum)
                   : gs_finish_integer_sum(params, summary->integer_sum, overflows);
    case GS_STATISTIC_ROW:
        return summary->pick.row;
    default:
        return gs_finish_moments(params, summary->moments, overflows);
    }
}

cudaError_t gs_launch_finish_summaries(const gs_finishing *params, gs_alarm overflow,
                                       cudaStream_t stream);

GS_END_C
