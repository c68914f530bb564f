// Turns each group's summary into one statistic.
#include "kernels/groups/summaries.cuh"
#include "kernels/tables/series.cuh"

namespace gs {
namespace {

// What a group gets if it has too few values.
__device__ uint64_t missing_result(const gs_finishing &params) {
    return params.codec.kind == GS_KEY_TIME ? gs_sign_bit(8)
                                            : gs_float_bits(NAN, params.results.index_bytes);
}

__device__ uint64_t finish(const gs_finishing &params, const gs_integer_sum &summary) {
    const gs_key_kind kind = params.codec.kind;
    const auto total = static_cast<__int128_t>(total_of(summary));
    if (params.statistic == GS_STATISTIC_SUM) {
        const __int128_t least = kind == GS_KEY_UNSIGNED ? 0 : INT64_MIN + (kind == GS_KEY_TIME);
        if (total < least || total > (kind == GS_KEY_UNSIGNED ? UINT64_MAX : INT64_MAX)) {
            raise_alarm(params.overflow);
        }
        return summary.low;
    }
    if (summary.count == 0) {
        return missing_result(params);
    }
    return kind == GS_KEY_TIME
               ? static_cast<uint64_t>(total / summary.count)
               : gs_float_bits(static_cast<double>(total) / static_cast<double>(summary.count),
                               params.results.index_bytes);
}

__device__ uint64_t finish(const gs_finishing &params, const gs_float_sum &summary) {
    const double divisor =
        params.statistic == GS_STATISTIC_SUM ? 1 : static_cast<double>(summary.count);
    const double sum = summary.sum + summary.error;
    return gs_float_bits(isfinite(sum) ? sum / divisor : summary.scaled / divisor / GS_SUM_SCALE,
                         params.results.index_bytes);
}

__device__ uint64_t finish(const gs_finishing &params, const gs_moments &summary) {
    if (summary.count < 2) {
        return missing_result(params);
    }
    const double variance = summary.squares / static_cast<double>(summary.count - 1);
    const double result = params.statistic == GS_STATISTIC_VARIANCE ? variance : sqrt(variance);
    if (params.codec.kind != GS_KEY_TIME) {
        return gs_float_bits(result, params.results.index_bytes);
    }
    if (result >= 0x1p63) {
        raise_alarm(params.overflow);
        return 0;
    }
    return static_cast<uint64_t>(result);
}

template <typename Summary>
__device__ const Summary &summary_at(const gs_finishing &params, size_t group) {
    return static_cast<const Summary *>(params.summaries)[group];
}

__device__ uint64_t statistic_of(const gs_finishing &params, size_t group) {
    switch (params.statistic) {
    case GS_STATISTIC_COUNT:
        return summary_at<gs_integer_sum>(params, group).count;
    case GS_STATISTIC_SUM:
    case GS_STATISTIC_MEAN:
        return params.codec.kind == GS_KEY_FLOAT
                   ? finish(params, summary_at<gs_float_sum>(params, group))
                   : finish(params, summary_at<gs_integer_sum>(params, group));
    case GS_STATISTIC_ROW:
        return summary_at<gs_pick>(params, group).row;
    default:
        return finish(params, summary_at<gs_moments>(params, group));
    }
}

__global__ void __launch_bounds__(block_threads)
    finish_summaries(const __grid_constant__ gs_finishing params) {
    if (const size_t group = grid_thread(); group < params.group_count) {
        gs_store_index(params.results, group, statistic_of(params, group));
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_finish_summaries(const gs_finishing *params, cudaStream_t stream) {
    return gs::launch_threads(gs::finish_summaries, params->group_count, stream, *params);
}
