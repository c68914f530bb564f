// A *summariser* makes one kind of summary of a value, and joins two. The kernels take it as a
// type.
#pragma once

#include <cstring>

#include "kernels/groups/joins.h"
#include "kernels/groups/values.cuh"

namespace gs {

struct IntegerSum {
    using Summary = gs_integer_sum;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const gs_codec &codec = params.values.codec;
        const uint64_t wide = gs_widened(&codec, value.bits);
        const bool is_negative = !gs_is_unsigned(codec.kind) && static_cast<int64_t>(wide) < 0;
        return value.is_missing() ? Summary{} : Summary{1, wide, is_negative ? UINT64_MAX : 0, 0};
    }

    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        return gs_join_integer_sums(a, b);
    }
};

struct FloatSum {
    using Summary = gs_float_sum;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const gs_codec &codec = params.values.codec;
        const double x = gs_float_value_as(codec.kind, value.bits, codec.key_bytes);
        return value.is_missing() ? Summary{} : Summary{1, x, 0, x * GS_SUM_SCALE};
    }

    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        return gs_join_float_sums(a, b);
    }
};

struct Moments {
    using Summary = gs_moments;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const gs_codec &codec = params.values.codec;
        if (value.is_missing()) {
            return {};
        }
        if (!gs_is_float(codec.kind)) {
            return {1, gs_widened(&codec, value.bits), 0, 0};
        }
        const double x = gs_float_value_as(codec.kind, value.bits, codec.key_bytes);
        return {1, gs_float_bits(x, sizeof x), 0, isfinite(x) ? 0 : double{NAN}};
    }

    static __device__ Summary join(const gs_summarising &params, Summary a, Summary b) {
        return gs_join_moments(params.values.codec.kind, a, b);
    }
};

struct Pick {
    using Summary = gs_pick;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        return gs_make_pick(params.kind, !value.is_missing(),
                            params.kind == GS_PICK_LEAST ? ~value.rank : 0, row_of(value.tag));
    }

    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        return gs_join_picks(a, b);
    }
};

// Calls `launch` with the struct above that makes this kind of summary.
template <typename Launch>
cudaError_t with_summariser(gs_summary_kind kind, Launch launch) {
    switch (kind) {
    case GS_INTEGER_SUM:
        return launch(IntegerSum{});
    case GS_FLOAT_SUM:
        return launch(FloatSum{});
    case GS_MOMENTS:
        return launch(Moments{});
    default:
        return launch(Pick{});
    }
}

// Returns the summary that lane `source` has. The whole warp must call it.
template <typename Summary>
__device__ Summary from_lane(Summary summary, int source) {
    static_assert(sizeof summary == sizeof(gs_summary));
    uint64_t words[sizeof(gs_summary) / 8];
    memcpy(words, &summary, sizeof summary);
    unrolled<sizeof(gs_summary) / 8>(
        [&](int k) { words[k] = __shfl_sync(all_lanes, words[k], source); });
    memcpy(&summary, words, sizeof summary);
    return summary;
}

// A warp joins `count` summaries. Only lane 0 gets the answer.
template <typename Summariser, typename Summary>
__device__ Summary join_by_warp(const gs_summarising &params, const Summary *summaries,
                                size_t count) {
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    Summary joined{};
#pragma unroll 4
    for (size_t i = lane; i < count; i += warp_lanes) {
        joined = Summariser::join(params, joined, summaries[i]);
    }
    for (int distance = 1; distance < warp_lanes && static_cast<size_t>(distance) < count;
         distance *= 2) {
        joined = Summariser::join(params, joined, from_lane(joined, lane ^ distance));
    }
    return joined;
}

} // namespace gs
