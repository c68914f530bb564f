// Where a quantile lies in a sorted row, by each of NumPy's methods. The code takes NumPy's steps
// in NumPy's precision, since a last bit can decide between two keys. The definitions are those of
// Hyndman and Fan, "Sample quantiles in statistical packages" (1996).
#pragma once

#include "kernels/numbers.h"

typedef enum {
    // These pick a key.
    GS_QUANTILE_LOWER,
    GS_QUANTILE_HIGHER,
    GS_QUANTILE_NEAREST,
    GS_QUANTILE_INVERTED_CDF,
    GS_QUANTILE_CLOSEST_OBSERVATION,
    // The rest may blend two.
    GS_QUANTILE_LINEAR,
    GS_QUANTILE_MIDPOINT,
    GS_QUANTILE_AVERAGED_INVERTED_CDF,
    GS_QUANTILE_INTERPOLATED_INVERTED_CDF,
    GS_QUANTILE_HAZEN,
    GS_QUANTILE_WEIBULL,
    GS_QUANTILE_MEDIAN_UNBIASED,
    GS_QUANTILE_NORMAL_UNBIASED,
    GS_QUANTILE_MEDIAN,
} gs_quantile_method;

// A quantile lies at the key at `place`, or between that key and the next.
typedef struct {
    size_t place;
    bool has_next;
    double weight;       // The next key's share of the blend. It may be 1.
    size_t weight_bytes; // The width of the float type that the weight was computed in.
} gs_spot;

// Returns the number that a method multiplies the fraction by.
GS_INLINE double gs_quantile_span(gs_quantile_method method, size_t length) {
    const bool spans_gaps = method <= GS_QUANTILE_NEAREST || method == GS_QUANTILE_LINEAR ||
                            method == GS_QUANTILE_MIDPOINT;
    return (double)(length - spans_gaps);
}

// The continuous methods differ in two constants. `product` is the fraction times the length.
GS_INLINE double gs_plotting_place(double product, double fraction, double alpha, double beta,
                                   size_t bytes) {
    const double slope = gs_rounded_product(fraction, gs_round_to(1 - alpha - beta, bytes), bytes);
    const double shift = gs_round_to(gs_round_to(alpha, bytes) + slope, bytes);
    return gs_round_to(gs_round_to(product + shift, bytes) - 1, bytes);
}

// Halfway between two keys, it takes the one whose place is odd.
GS_INLINE double gs_closest_place(double product, size_t bytes) {
    const double place = gs_round_to(gs_round_to(product - 1, bytes) - 0.5, bytes);
    return floor(place / 2) * 2 + 1 == place ? place : floor(place) + 1;
}

// The result may lie outside the row.
GS_INLINE double gs_fractional_place(gs_quantile_method method, double fraction, double span,
                                     size_t bytes) {
    const double product = gs_rounded_product(span, fraction, bytes);
    switch (method) {
    case GS_QUANTILE_LOWER:
        return floor(product);
    case GS_QUANTILE_HIGHER:
        return ceil(product);
    case GS_QUANTILE_NEAREST:
        return rint(product);
    case GS_QUANTILE_MIDPOINT:
        return (floor(product) + ceil(product)) / 2;
    case GS_QUANTILE_INVERTED_CDF:
        return ceil(gs_round_to(product - 1, bytes));
    case GS_QUANTILE_CLOSEST_OBSERVATION:
        return gs_closest_place(product, bytes);
    case GS_QUANTILE_AVERAGED_INVERTED_CDF:
        return gs_round_to(product - 1, bytes);
    case GS_QUANTILE_INTERPOLATED_INVERTED_CDF:
        return gs_plotting_place(product, fraction, 0, 1, bytes);
    case GS_QUANTILE_HAZEN:
        return gs_plotting_place(product, fraction, 0.5, 0.5, bytes);
    case GS_QUANTILE_WEIBULL:
        return gs_plotting_place(product, fraction, 0, 0, bytes);
    case GS_QUANTILE_MEDIAN_UNBIASED:
        return gs_plotting_place(product, fraction, 1.0 / 3, 1.0 / 3, bytes);
    case GS_QUANTILE_NORMAL_UNBIASED:
        return gs_plotting_place(product, fraction, 0.375, 0.375, bytes);
    default:
        return product;
    }
}

// Returns where a quantile lies among `length` keys, of which there must be at least one.
// `fraction_bytes` is the width of the float type that the fraction was given in.
GS_INLINE gs_spot gs_quantile_spot(gs_quantile_method method, double fraction,
                                   size_t fraction_bytes, size_t length) {
    const double span = gs_quantile_span(method, length);
    // NumPy computes places in the fraction's precision, even in a row that is too long for that
    // precision. Such a row keeps double precision here.
    const size_t bytes = gs_round_to(span, fraction_bytes) == span ? fraction_bytes : sizeof span;
    const double place = gs_fractional_place(method, fraction, span, bytes);
    gs_spot spot = {place < 0 ? 0 : length - 1, false, 0, bytes};
    if (place >= 0 && place < (double)(length - 1)) {
        spot.place = (size_t)place;
        spot.weight = place - floor(place);
        if (method == GS_QUANTILE_AVERAGED_INVERTED_CDF) {
            spot.weight = spot.weight > 0 ? 1 : 0.5;
        }
        spot.has_next = spot.weight > 0;
    }
    return spot;
}
