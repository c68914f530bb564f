// How each kind of summary starts from one value, and how two of them join.
#pragma once

#include <cstring>

#include "kernels/groups/summaries.h"
#include "kernels/groups/values.cuh"
#include "kernels/numbers.h"

namespace gs {

__device__ inline uint128_t total_of(const gs_integer_sum &summary) {
    return uint128_t{summary.high} << 64 | summary.low;
}

struct IntegerSum {
    using Summary = gs_integer_sum;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const gs_codec &codec = params.values.codec;
        const uint64_t wide = gs_widened(&codec, value.bits);
        const bool is_negative = !gs_is_unsigned(codec.kind) && static_cast<int64_t>(wide) < 0;
        return value.is_missing() ? Summary{} : Summary{1, wide, is_negative ? UINT64_MAX : 0, 0};
    }

    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        const uint128_t total = total_of(a) + total_of(b);
        return {a.count + b.count, static_cast<uint64_t>(total), static_cast<uint64_t>(total >> 64),
                0};
    }
};

struct FloatSum {
    using Summary = gs_float_sum;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const double x = gs_float_value(value.bits, params.values.codec.key_bytes);
        return value.is_missing() ? Summary{} : Summary{1, x, 0, x * GS_SUM_SCALE};
    }

    // Knuth's two-sum finds the rounding error of an addition exactly.
    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        const double sum = a.sum + b.sum;
        const double from_b = sum - a.sum;
        const double error = (a.sum - (sum - from_b)) + (b.sum - from_b);
        return {a.count + b.count, sum, a.error + b.error + error, a.scaled + b.scaled};
    }
};

struct Moments {
    using Summary = gs_moments;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const gs_codec &codec = params.values.codec;
        if (value.is_missing()) {
            return {};
        }
        if (codec.kind != GS_KEY_FLOAT) {
            return {1, gs_widened(&codec, value.bits), 0, 0};
        }
        const double x = gs_float_value(value.bits, codec.key_bytes);
        return {1, gs_float_bits(x, sizeof x), 0, isfinite(x) ? 0 : double{NAN}};
    }

    // Integers are subtracted before they are rounded.
    static __device__ double distance(const gs_codec &codec, uint64_t from, uint64_t to) {
        if (codec.kind == GS_KEY_FLOAT) {
            return gs_float_value(to, sizeof to) - gs_float_value(from, sizeof from);
        }
        const uint64_t flip = gs_is_unsigned(codec.kind) ? 0 : gs_sign_bit(sizeof to);
        return (from ^ flip) <= (to ^ flip) ? static_cast<double>(to - from)
                                            : -static_cast<double>(from - to);
    }

    // The update of Chan, Golub and LeVeque.
    static __device__ Summary join(const gs_summarising &params, Summary a, Summary b) {
        if (a.count == 0 || b.count == 0) {
            return a.count == 0 ? b : a;
        }
        const uint64_t count = a.count + b.count;
        const double gap = distance(params.values.codec, a.origin, b.origin) + (b.mean - a.mean);
        const double step = gap * (static_cast<double>(b.count) / static_cast<double>(count));
        return {count, a.origin, a.mean + step,
                a.squares + b.squares + gap * step * static_cast<double>(a.count)};
    }
};

struct Pick {
    using Summary = gs_pick;

    static __device__ Summary of(const gs_summarising &params, Value value) {
        const uint64_t row = row_of(value.tag);
        return {!value.is_missing(), params.kind == GS_PICK_LEAST ? ~value.rank : 0,
                params.kind == GS_PICK_LAST ? row + 1 : ~row, row};
    }

    static __device__ Summary join(const gs_summarising & /*params*/, Summary a, Summary b) {
        if (a.count != b.count) {
            return a.count > b.count ? a : b;
        }
        const bool is_better = a.merit != b.merit ? a.merit > b.merit : a.tie_break > b.tie_break;
        return is_better ? a : b;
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
    static_assert(sizeof summary == GS_SUMMARY_BYTES);
    uint64_t words[GS_SUMMARY_BYTES / 8];
    memcpy(words, &summary, sizeof summary);
    unrolled<GS_SUMMARY_BYTES / 8>(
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
