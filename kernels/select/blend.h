// A quantile as pandas computes it: in double precision, by a step from the lower neighbour. Where
// that step would overflow, or would round a time, the result is the true value instead.
// gpusort/_arrays/groups/quantiles.py has the same arithmetic.
#pragma once

#include "kernels/select/quantiles.h"

GS_BEGIN_C

typedef struct {
    gs_codec codec; // Ascending, and not complex.
    double fraction;
    bool is_median;      // Its neighbours are added and halved, which may round differently.
    size_t result_bytes; // Times give times, and numbers give floats.
} gs_blend;

GS_INLINE gs_spot gs_blend_spot(const gs_blend *blend, size_t length) {
    const double place = gs_rounded_product((double)(length - 1), blend->fraction, 8);
    const gs_spot spot = {(size_t)place, place > floor(place), place - floor(place), 8};
    return spot;
}

GS_INLINE uint64_t gs_no_blend(const gs_blend *blend) {
    return blend->codec.kind == GS_KEY_TIME
               ? gs_sign_bit(8)
               : gs_float_bits_as(blend->codec.kind, NAN, blend->result_bytes);
}

// `next` is `key` again if the spot has no next.
GS_INLINE uint64_t gs_blended(const gs_blend *blend, gs_spot spot, uint64_t key, uint64_t next) {
    if (blend->codec.kind == GS_KEY_TIME) {
        return (uint64_t)(gs_fixed_point_blend(key, next, spot.weight) / ((__int128_t)1 << 64));
    }
    const double low = gs_real_value(&blend->codec, key);
    const double high = gs_real_value(&blend->codec, next);
    double result =
        blend->is_median ? (low + high) / 2 : low + gs_rounded_product(high - low, spot.weight, 8);
    if (!isfinite(result)) {
        result =
            gs_rounded_product(low, 1 - spot.weight, 8) + gs_rounded_product(high, spot.weight, 8);
    }
    return gs_float_bits_as(blend->codec.kind, low == high ? low : result, blend->result_bytes);
}

GS_END_C
