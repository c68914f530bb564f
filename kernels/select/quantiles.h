// A quantile is a blend of one or two neighbours in a row's order. Where they are and how they are
// blended follows NumPy step by step, in its precisions, so that the bits agree.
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
    // As numpy.nanmedian treats short rows: it halves a sum in the keys' own precision, even of one
    // key with itself.
    GS_QUANTILE_PAIRED_MEDIAN,
} gs_quantile_method;

// Each starts as 0, and is set to 1.
typedef struct {
    uint32_t has_missing;  // A result is missing because keys are.
    uint32_t has_overflow; // In arithmetic on times.
} gs_quantile_flags;

typedef struct {
    gs_codec codec; // Ascending, and not complex.
    gs_quantile_method method;
    bool omits_missing;      // Otherwise a NaN or NaT makes all its row's quantiles one.
    size_t count;            // For each row.
    const double *fractions; // Not for a median.
    size_t fraction_bytes;   // The precision that they came in.
    size_t result_bytes;
    void *result;
    gs_quantile_flags *flags;
} gs_quantiles;

typedef struct {
    size_t place;
    bool has_next;
    double weight; // Of the next.
} gs_spot;

GS_INLINE bool gs_is_median(const gs_quantiles *quantiles) {
    return quantiles->method >= GS_QUANTILE_MEDIAN;
}

GS_INLINE bool gs_is_blended(const gs_quantiles *quantiles) {
    return quantiles->method == GS_QUANTILE_LINEAR || quantiles->method >= GS_QUANTILE_MIDPOINT;
}

GS_INLINE double gs_fractional_place(const gs_quantiles *quantiles, size_t number, double last) {
    const size_t bytes = quantiles->fraction_bytes;
    const double place = gs_rounded_product(last, quantiles->fractions[number], bytes);
    switch (quantiles->method) {
    case GS_QUANTILE_LOWER:
        return floor(place);
    case GS_QUANTILE_HIGHER:
        return ceil(place);
    case GS_QUANTILE_NEAREST:
        return rint(place);
    case GS_QUANTILE_MIDPOINT:
        return gs_round_to(floor(place) + ceil(place), bytes) / 2;
    default:
        return place;
    }
}

// Where quantile `number` lies among `length` keys that are not missing.
GS_INLINE gs_spot gs_spot_of(const gs_quantiles *quantiles, size_t number, size_t length) {
    const size_t last = length > 0 ? length - 1 : 0;
    gs_spot spot = {last / 2, last % 2 == 1, 0.5};
    if (gs_is_median(quantiles)) {
        return spot;
    }
    const double rounded_last = gs_round_to((double)last, quantiles->fraction_bytes);
    const double place = gs_fractional_place(quantiles, number, rounded_last);
    const bool is_inside =
        place < (double)last && (place < rounded_last || !gs_is_blended(quantiles));
    spot.place = is_inside ? (size_t)place : last;
    spot.has_next = is_inside && gs_is_blended(quantiles);
    // At the end NumPy measures from -1. That shows only where it overflows half precision.
    spot.weight =
        is_inside || quantiles->method != GS_QUANTILE_LINEAR ? place - floor(place) : place + 1;
    return spot;
}

GS_INLINE uint64_t gs_median_of(const gs_quantiles *quantiles, gs_spot spot, uint64_t a,
                                uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    const bool is_paired = quantiles->method == GS_QUANTILE_PAIRED_MEDIAN;
    if (codec->kind == GS_KEY_TIME) {
        const bool is_summed = spot.has_next || is_paired;
        const uint64_t sum = a + b;
        if (is_summed && (((a ^ sum) & (b ^ sum)) >> 63 || sum == gs_sign_bit(8))) {
            quantiles->flags->has_overflow = 1;
        }
        return is_summed ? (uint64_t)((int64_t)sum / 2) : a;
    }
    const size_t bytes = quantiles->result_bytes;
    const size_t sum_bytes = bytes == 2 && !is_paired ? 4 : bytes;
    const double sum = gs_round_to(gs_real_value(codec, a) + gs_real_value(codec, b), sum_bytes);
    return gs_float_bits(spot.has_next || is_paired ? sum / 2 : gs_real_value(codec, a), bytes);
}

// It steps from the nearer key. The difference is in the keys' own type, where integers wrap.
GS_INLINE uint64_t gs_interpolate(const gs_quantiles *quantiles, gs_spot spot, uint64_t a,
                                  uint64_t b) {
    const gs_codec *codec = &quantiles->codec;
    const size_t bytes = quantiles->result_bytes;
    if (codec->kind == GS_KEY_TIME && b - a > INT64_MAX) {
        quantiles->flags->has_overflow = 1;
        return a;
    }
    const bool is_from_next = spot.weight >= 0.5;
    const uint64_t start = is_from_next ? b : a;
    const double weight =
        gs_round_to(is_from_next ? spot.weight - 1 : spot.weight, quantiles->fraction_bytes);
    const double difference =
        codec->kind == GS_KEY_FLOAT
            ? gs_round_to(gs_real_value(codec, b) - gs_real_value(codec, a), codec->key_bytes)
            : gs_real_value(codec, b - a);
    const double step = gs_rounded_product(difference, gs_round_to(weight, bytes), bytes);
    return codec->kind == GS_KEY_TIME ? start + (uint64_t)(int64_t)step
                                      : gs_float_bits(gs_real_value(codec, start) + step, bytes);
}

// The neighbours at a spot, and how many keys of their row are missing.
typedef struct {
    uint64_t key;
    uint64_t next; // The same, if the spot has none.
    size_t missing_count;
} gs_neighbours;

GS_INLINE void gs_store_quantile(const gs_quantiles *quantiles, size_t i, size_t row_length,
                                 gs_spot spot, gs_neighbours found) {
    uint64_t bits = found.key;
    if (found.missing_count >= (quantiles->omits_missing ? row_length : 1)) {
        bits = quantiles->codec.kind == GS_KEY_TIME ? gs_sign_bit(8)
                                                    : gs_float_bits(NAN, quantiles->result_bytes);
        quantiles->flags->has_missing = 1;
    } else if (gs_is_median(quantiles)) {
        bits = gs_median_of(quantiles, spot, found.key, found.next);
    } else if (gs_is_blended(quantiles)) {
        bits = gs_interpolate(quantiles, spot, found.key, found.next);
    }
    gs_store_word(quantiles->result, i, quantiles->result_bytes, bits);
}

// Stores one quantile of one of some sorted rows.
GS_INLINE void gs_read_quantile(const gs_quantiles *quantiles, const void *rows, size_t row_length,
                                size_t row, size_t number) {
    const gs_codec *codec = &quantiles->codec;
    const char *keys = (const char *)rows + row * row_length * codec->key_bytes;
    size_t length = gs_is_missing_at(codec, keys, row_length - 1) ? 0 : row_length;
    for (size_t end = row_length - 1; length < end;) { // Finds the first that is missing.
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
