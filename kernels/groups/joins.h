// How two summaries of each kind join. The kernels use these, and so does the host, for a table
// that goes in pieces.
#pragma once

#include "kernels/groups/summaries.h"
#include "kernels/numbers.h"

GS_BEGIN_C

GS_INLINE __uint128_t gs_total_of(gs_integer_sum summary) {
    return (__uint128_t)summary.high << 64 | summary.low;
}

GS_INLINE gs_integer_sum gs_join_integer_sums(gs_integer_sum a, gs_integer_sum b) {
    const __uint128_t total = gs_total_of(a) + gs_total_of(b);
    const gs_integer_sum joined = {a.count + b.count, (uint64_t)total, (uint64_t)(total >> 64), 0};
    return joined;
}

// Knuth's two-sum finds the rounding error of an addition exactly.
GS_INLINE gs_float_sum gs_join_float_sums(gs_float_sum a, gs_float_sum b) {
    const double sum = a.sum + b.sum;
    const double from_b = sum - a.sum;
    const double error = (a.sum - (sum - from_b)) + (b.sum - from_b);
    const gs_float_sum joined = {a.count + b.count, sum, a.error + b.error + error,
                                 a.scaled + b.scaled};
    return joined;
}

// Integers are subtracted before they are rounded.
GS_INLINE double gs_origin_distance(gs_key_kind kind, uint64_t from, uint64_t to) {
    if (gs_is_float(kind)) {
        return gs_float_value(to, sizeof to) - gs_float_value(from, sizeof from);
    }
    const uint64_t flip = gs_is_unsigned(kind) ? 0 : gs_sign_bit(sizeof to);
    return (from ^ flip) <= (to ^ flip) ? (double)(to - from) : -(double)(from - to);
}

// The update of Chan, Golub and LeVeque. `kind` is that of the values.
GS_INLINE gs_moments gs_join_moments(gs_key_kind kind, gs_moments a, gs_moments b) {
    if (a.count == 0 || b.count == 0) {
        return a.count == 0 ? b : a;
    }
    const uint64_t count = a.count + b.count;
    const double gap = gs_origin_distance(kind, a.origin, b.origin) + (b.mean - a.mean);
    const double step = gap * ((double)b.count / (double)count);
    // A gap that overflows makes the squares infinite, and must not make the mean so too.
    const gs_moments joined = {count, a.origin, a.mean + (isfinite(step) ? step : 0),
                               a.squares + b.squares + gap * step * (double)a.count};
    return joined;
}

GS_INLINE gs_pick gs_make_pick(gs_summary_kind kind, bool is_present, uint64_t merit,
                               uint64_t row) {
    const gs_pick pick = {is_present, merit, kind == GS_PICK_LAST ? row + 1 : ~row, row};
    return pick;
}

GS_INLINE gs_pick gs_join_picks(gs_pick a, gs_pick b) {
    if (a.count != b.count) {
        return a.count > b.count ? a : b;
    }
    const bool is_better = a.merit != b.merit ? a.merit > b.merit : a.tie_break > b.tie_break;
    return is_better ? a : b;
}

GS_END_C
