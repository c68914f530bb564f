// The arithmetic of quantiles. A quantile is one key of a sorted row, or a blend of two neighbours.
// The code finds and blends the keys in NumPy's steps and precisions, so that the bits agree. Where
// one of NumPy's steps would overflow, or lose the answer in a conversion, the code returns the
// true value instead.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"
#include "kernels/select/places.h"

GS_BEGIN_C

// Each finding is a byte of the report, so threads need no atomics to set them.
typedef enum {
    GS_RESULT_IS_MISSING, // Because keys are.
    GS_NUMPY_MAY_DIFFER,  // NumPy's own steps would overflow or lose the answer.
    GS_WEIGHT_IS_NEGATIVE,
    GS_WEIGHTS_HAVE_NO_TOTAL, // A row's weights add up to 0, an infinity or a NaN.
} gs_quantile_finding;

typedef struct {
    gs_codec codec; // Ascending, and not complex.
    gs_quantile_method method;
    bool omits_missing;      // Otherwise a NaN or NaT makes all its row's quantiles missing.
    size_t count;            // The quantiles wanted from each row.
    const double *fractions; // A median uses no fractions.
    size_t fraction_bytes;   // The width of the float type that the fractions were given in.
    size_t result_bytes;     // A method that picks a key may widen integers.
    void *result;
    uint64_t *report;
} gs_quantiles;

GS_INLINE void gs_report_on_quantiles(const gs_quantiles *quantiles, gs_quantile_finding finding) {
    ((uint8_t *)quantiles->report)[finding] = 1;
}

GS_INLINE bool gs_is_median(const gs_quantiles *quantiles) {
    return quantiles->method == GS_QUANTILE_MEDIAN;
}

GS_INLINE bool gs_is_blended(const gs_quantiles *quantiles) {
    return quantiles->method >= GS_QUANTILE_LINEAR;
}

// Returns where quantile `number` lies among `length` keys that are not missing.
GS_INLINE gs_spot gs_spot_of(const gs_quantiles *quantiles, size_t number, size_t length) {
    const size_t last = length > 0 ? length - 1 : 0;
    const gs_spot middle = {last / 2, last % 2 == 1, 0.5, sizeof(double)};
    return gs_is_median(quantiles)
               ? middle
               : gs_quantile_spot(quantiles->method, quantiles->fractions[number],
                                  quantiles->fraction_bytes, last + 1);
}

GS_INLINE uint64_t gs_unblended(const gs_quantiles *quantiles, uint64_t key) {
    const gs_codec *codec = &quantiles->codec;
    return codec->kind == GS_KEY_TIME
               ? key
               : gs_float_bits(gs_real_value(codec, key), quantiles->result_bytes);
}

// Blends two signed integers in fixed point, with 64 bits on either side of the point.
GS_INLINE __int128_t gs_fixed_point_blend(uint64_t low, uint64_t high, double weight) {
    const __uint128_t step = (__uint128_t)(high - low) * (uint64_t)(weight * 0x1p64);
    return (__int128_t)(((__uint128_t)low << 64) + step);
}

// Returns a + weight (b - a), in steps that cannot overflow. Unsigned keys must not come here, and
// need not, since NumPy's own steps are safe for them.
GS_INLINE uint64_t gs_true_blend(const gs_quantiles *quantiles, double weight, uint64_t a,
                                 uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    if (codec->kind == GS_KEY_FLOAT) {
        const double sum = gs_rounded_product(gs_real_value(codec, a), 1 - weight, 8) +
                           gs_rounded_product(gs_real_value(codec, b), weight, 8);
        return gs_float_bits(sum, quantiles->result_bytes);
    }
    const __int128_t sum = gs_fixed_point_blend(gs_widened(codec, a), gs_widened(codec, b), weight);
    return codec->kind == GS_KEY_TIME
               ? (uint64_t)(sum / ((__int128_t)1 << 64))
               : gs_float_bits((double)sum * 0x1p-64, quantiles->result_bytes);
}

// Integers past 2^53 are rounded to doubles, and the rounding error may be all that is left of a
// sum in which they cancel. Returns whether that error may have grown to a thousand times the
// blend's own rounding error.
GS_INLINE bool gs_have_cancelled(const gs_codec *codec, uint64_t a, double blend) {
    const double low = gs_real_value(codec, a);
    return codec->kind != GS_KEY_FLOAT && low < -0x1p52 && fabs(blend) < -low / 1024;
}

GS_INLINE uint64_t gs_mean_of(const gs_quantiles *quantiles, uint64_t a, uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    const size_t bytes = quantiles->result_bytes;
    const bool is_time = codec->kind == GS_KEY_TIME;
    const double sum =
        gs_round_to(gs_real_value(codec, a) + gs_real_value(codec, b), bytes == 2 ? 4 : bytes);
    const bool is_right =
        is_time ? fabs(sum) < 0x1p62 : isfinite(sum) && !gs_have_cancelled(codec, a, sum / 2);
    if (!is_right) {
        gs_report_on_quantiles(quantiles, GS_NUMPY_MAY_DIFFER);
    }
    return is_right && !is_time ? gs_float_bits(sum / 2, bytes)
                                : gs_true_blend(quantiles, 0.5, a, b);
}

// Interpolates as NumPy does: it steps from the nearer key by a share of the keys' difference,
// which is computed in the keys' own type. NumPy takes that step even if the share is 0.
GS_INLINE uint64_t gs_interpolate(const gs_quantiles *quantiles, gs_spot spot, uint64_t a,
                                  uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    const double difference =
        codec->kind == GS_KEY_FLOAT
            ? gs_round_to(gs_real_value(codec, b) - gs_real_value(codec, a), codec->key_bytes)
            : gs_real_value(codec, b - a);
    const bool overflows = difference < 0 || !isfinite(difference);
    if (overflows) {
        gs_report_on_quantiles(quantiles, GS_NUMPY_MAY_DIFFER);
    }
    if (spot.weight == 0 || spot.weight == 1) {
        return gs_unblended(quantiles, spot.weight == 0 ? a : b);
    }
    if (overflows) {
        return gs_true_blend(quantiles, spot.weight, a, b);
    }
    const size_t bytes = quantiles->result_bytes;
    const bool is_from_next = spot.weight >= 0.5;
    const uint64_t start = is_from_next ? b : a;
    const double weight =
        gs_round_to(is_from_next ? spot.weight - 1 : spot.weight, spot.weight_bytes);
    const double step = gs_rounded_product(difference, gs_round_to(weight, bytes), bytes);
    const double blend = gs_real_value(codec, start) + step;
    if (gs_have_cancelled(codec, a, blend)) {
        gs_report_on_quantiles(quantiles, GS_NUMPY_MAY_DIFFER);
        return gs_true_blend(quantiles, spot.weight, a, b);
    }
    return codec->kind == GS_KEY_TIME ? start + (uint64_t)(int64_t)step
                                      : gs_float_bits(blend, bytes);
}

// The neighbours at a spot, and how many keys of their row are missing.
typedef struct {
    uint64_t key;
    uint64_t next; // Equal to `key` if no key that is not missing follows it.
    size_t missing_count;
} gs_neighbours;

// The keys must not be bfloat16, for which NumPy has no steps to follow.
GS_INLINE uint64_t gs_quantile_bits(const gs_quantiles *quantiles, size_t row_length, gs_spot spot,
                                    gs_neighbours found) {
    uint64_t bits = found.key;
    if (found.missing_count >= (quantiles->omits_missing ? row_length : 1)) {
        bits = quantiles->codec.kind == GS_KEY_TIME ? gs_sign_bit(8)
                                                    : gs_float_bits(NAN, quantiles->result_bytes);
        gs_report_on_quantiles(quantiles, GS_RESULT_IS_MISSING);
    } else if (gs_is_median(quantiles)) {
        bits = spot.has_next ? gs_mean_of(quantiles, found.key, found.next)
                             : gs_unblended(quantiles, found.key);
        // NumPy takes a mean, whose sum starts from 0 and so is never -0.
        bits = bits == gs_sign_bit(quantiles->result_bytes) ? 0 : bits;
    } else if (gs_is_blended(quantiles)) {
        bits = gs_interpolate(quantiles, spot, found.key, found.next);
    } else if (quantiles->result_bytes > quantiles->codec.key_bytes) {
        bits = gs_widened(&quantiles->codec, found.key);
    }
    return bits;
}

// A quantile of bfloat16 keys is that of the same keys in float32, which is rounded at the end.
GS_INLINE void gs_store_quantile(const gs_quantiles *quantiles, size_t i, size_t row_length,
                                 gs_spot spot, gs_neighbours found) {
    gs_quantiles wide = *quantiles;
    if (quantiles->codec.kind == GS_KEY_BFLOAT16) {
        wide.codec = gs_make_codec(GS_KEY_FLOAT, sizeof(float), false);
        wide.result_bytes = quantiles->result_bytes == 2 ? sizeof(float) : quantiles->result_bytes;
        found.key <<= 16;
        found.next <<= 16;
    }
    uint64_t bits = gs_quantile_bits(&wide, row_length, spot, found);
    if (wide.result_bytes != quantiles->result_bytes) {
        bits = gs_bfloat16_bits(gs_float_value(bits, sizeof(float)));
    }
    gs_store_word(quantiles->result, i, quantiles->result_bytes, bits);
}

// Returns how many keys of a sorted row are not missing.
GS_INLINE size_t gs_count_present(const gs_codec *codec, const void *keys, size_t row_length) {
    size_t length = gs_is_missing_at(codec, keys, row_length - 1) ? 0 : row_length;
    for (size_t end = row_length - 1; length < end;) {
        const size_t middle = (length + end) / 2;
        if (gs_is_missing_at(codec, keys, middle)) {
            end = middle;
        } else {
            length = middle + 1;
        }
    }
    return length;
}

// Computes and stores quantile `number` of row `row`, from rows that are sorted.
GS_INLINE void gs_read_quantile(const gs_quantiles *quantiles, const void *rows, size_t row_length,
                                size_t row, size_t number) {
    const gs_codec *codec = &quantiles->codec;
    const char *keys = (const char *)rows + row * row_length * codec->key_bytes;
    const size_t length = gs_count_present(codec, keys, row_length);
    const gs_spot spot = gs_spot_of(quantiles, number, length);
    const size_t next_place = spot.place + (spot.place + 1 < length);
    const gs_neighbours found = {gs_load_word(keys, spot.place, codec->key_bytes),
                                 gs_load_word(keys, next_place, codec->key_bytes),
                                 row_length - length};
    gs_store_quantile(quantiles, row * quantiles->count + number, row_length, spot, found);
}

cudaError_t gs_launch_read_quantiles(const gs_quantiles *quantiles, const void *sorted_rows,
                                     size_t row_count, size_t row_length, cudaStream_t stream);

GS_END_C
