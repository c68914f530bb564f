// The arithmetic of quantiles. A quantile is one key of a sorted row, or a blend of two neighbours.
// The code finds and blends the keys in NumPy's steps and precisions, so that the bits agree. Where
// one of NumPy's steps would overflow, or lose the answer in a conversion, the code returns the
// true value instead.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"
#include "kernels/numbers.h"

GS_BEGIN_C

typedef enum {
    GS_QUANTILE_LINEAR,
    GS_QUANTILE_LOWER,
    GS_QUANTILE_HIGHER,
    GS_QUANTILE_NEAREST,
    GS_QUANTILE_MIDPOINT,
    GS_QUANTILE_MEDIAN,
} gs_quantile_method;

typedef struct {
    gs_codec codec; // Ascending, and not complex.
    gs_quantile_method method;
    bool omits_missing;      // Otherwise a NaN or NaT makes all its row's quantiles missing.
    size_t count;            // The quantiles wanted from each row.
    const double *fractions; // A median uses no fractions.
    size_t fraction_bytes;   // The width of the float type that the fractions were given in.
    size_t result_bytes;
    void *result;
    uint64_t *has_missing; // Set to 1 if a result is missing because keys are.
} gs_quantiles;

// Where a quantile lies: at the key at `place`, or between that key and the next.
typedef struct {
    size_t place;
    bool has_next;
    double weight;       // The next key's share of the blend.
    size_t weight_bytes; // The width of the float type that the weight was computed in.
} gs_spot;

GS_INLINE bool gs_is_median(const gs_quantiles *quantiles) {
    return quantiles->method == GS_QUANTILE_MEDIAN;
}

GS_INLINE bool gs_is_blended(const gs_quantiles *quantiles) {
    return quantiles->method == GS_QUANTILE_LINEAR || quantiles->method >= GS_QUANTILE_MIDPOINT;
}

GS_INLINE double gs_fractional_place(const gs_quantiles *quantiles, size_t number, double last,
                                     size_t bytes) {
    const double place = gs_rounded_product(last, quantiles->fractions[number], bytes);
    switch (quantiles->method) {
    case GS_QUANTILE_LOWER:
        return floor(place);
    case GS_QUANTILE_HIGHER:
        return ceil(place);
    case GS_QUANTILE_NEAREST:
        return rint(place);
    case GS_QUANTILE_MIDPOINT:
        return (floor(place) + ceil(place)) / 2;
    default:
        return place;
    }
}

// Returns where quantile `number` lies among `length` keys that are not missing.
GS_INLINE gs_spot gs_spot_of(const gs_quantiles *quantiles, size_t number, size_t length) {
    const size_t last = length > 0 ? length - 1 : 0;
    gs_spot spot = {last / 2, last % 2 == 1, 0.5, sizeof(double)};
    if (gs_is_median(quantiles)) {
        return spot;
    }
    // NumPy computes places in the fractions' precision, even in a row that is too long for that
    // precision. Such a row keeps double precision here.
    if (gs_round_to((double)last, quantiles->fraction_bytes) == (double)last) {
        spot.weight_bytes = quantiles->fraction_bytes;
    }
    const double place = gs_fractional_place(quantiles, number, (double)last, spot.weight_bytes);
    spot.place = (size_t)place;
    spot.weight = place - floor(place);
    spot.has_next = spot.weight > 0;
    return spot;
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
    const double sum =
        gs_round_to(gs_real_value(codec, a) + gs_real_value(codec, b), bytes == 2 ? 4 : bytes);
    const bool is_right =
        codec->kind != GS_KEY_TIME && isfinite(sum) && !gs_have_cancelled(codec, a, sum / 2);
    return is_right ? gs_float_bits(sum / 2, bytes) : gs_true_blend(quantiles, 0.5, a, b);
}

// Interpolates as NumPy does: it steps from the nearer key by a share of the keys' difference,
// which is computed in the keys' own type.
GS_INLINE uint64_t gs_interpolate(const gs_quantiles *quantiles, gs_spot spot, uint64_t a,
                                  uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    const double difference =
        codec->kind == GS_KEY_FLOAT
            ? gs_round_to(gs_real_value(codec, b) - gs_real_value(codec, a), codec->key_bytes)
            : gs_real_value(codec, b - a);
    if (difference < 0 || !isfinite(difference)) {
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
        return gs_true_blend(quantiles, spot.weight, a, b);
    }
    return codec->kind == GS_KEY_TIME ? start + (uint64_t)(int64_t)step
                                      : gs_float_bits(blend, bytes);
}

// The neighbours at a spot, and how many keys of their row are missing.
typedef struct {
    uint64_t key;
    uint64_t next; // Equal to `key` if the spot has no next key.
    size_t missing_count;
} gs_neighbours;

GS_INLINE void gs_store_quantile(const gs_quantiles *quantiles, size_t i, size_t row_length,
                                 gs_spot spot, gs_neighbours found) {
    uint64_t bits = found.key;
    if (found.missing_count >= (quantiles->omits_missing ? row_length : 1)) {
        bits = quantiles->codec.kind == GS_KEY_TIME ? gs_sign_bit(8)
                                                    : gs_float_bits(NAN, quantiles->result_bytes);
        *quantiles->has_missing = 1;
    } else if (gs_is_blended(quantiles) && !spot.has_next) {
        bits = gs_unblended(quantiles, found.key);
    } else if (gs_is_median(quantiles)) {
        bits = gs_mean_of(quantiles, found.key, found.next);
    } else if (gs_is_blended(quantiles)) {
        bits = gs_interpolate(quantiles, spot, found.key, found.next);
    }
    gs_store_word(quantiles->result, i, quantiles->result_bytes, bits);
}

// Computes and stores quantile `number` of row `row`, from rows that are sorted.
GS_INLINE void gs_read_quantile(const gs_quantiles *quantiles, const void *rows, size_t row_length,
                                size_t row, size_t number) {
    const gs_codec *codec = &quantiles->codec;
    const char *keys = (const char *)rows + row * row_length * codec->key_bytes;
    size_t length = gs_is_missing_at(codec, keys, row_length - 1) ? 0 : row_length;
    for (size_t end = row_length - 1; length < end;) { // Finds the first missing key.
        const size_t middle = (length + end) / 2;
        if (gs_is_missing_at(codec, keys, middle)) {
            end = middle;
        } else {
            length = middle + 1;
        }
    }
    const gs_spot spot = gs_spot_of(quantiles, number, length);
    const gs_neighbours found = {gs_load_word(keys, spot.place, codec->key_bytes),
                                 gs_load_word(keys, spot.place + spot.has_next, codec->key_bytes),
                                 row_length - length};
    gs_store_quantile(quantiles, row * quantiles->count + number, row_length, spot, found);
}

cudaError_t gs_launch_read_quantiles(const gs_quantiles *quantiles, const void *sorted_rows,
                                     size_t row_count, size_t row_length, cudaStream_t stream);

GS_END_C
