// Converts a real query to the type of the array that is searched, without changing the place where
// the query belongs. Converting both to a common type would not work, since no float holds every
// 64-bit integer.
#pragma once

#include "kernels/numbers.h"

GS_BEGIN_C

typedef struct {
    uint64_t bits;
    bool passes_ties; // The query belongs after the keys that equal it.
} gs_query;

// Holds any real key exactly, as the nearest double and the remainder that the double leaves out.
typedef struct {
    double rounded, rest;
} gs_exact_number;

GS_INLINE gs_exact_number gs_exact_value(const gs_codec *codec, uint64_t bits) {
    gs_exact_number value = {gs_real_value(codec, bits), 0};
    if (!gs_is_float(codec->kind) && codec->key_bytes == 8) {
        const uint64_t tail = bits % 2048; // The 53 bits above the tail fit in a double.
        value.rest = gs_real_value(codec, bits - tail) - value.rounded + (double)tail;
    }
    return value;
}

GS_INLINE bool gs_is_less(gs_exact_number a, gs_exact_number b) {
    return a.rounded < b.rounded || (a.rounded == b.rounded && a.rest < b.rest);
}

// Returns a value of type `to` such that no other value of that type lies between it and the given
// value. If `to` is an integer type, NaN gives the type's greatest value.
GS_INLINE uint64_t gs_adjacent_value(const gs_codec *to, const gs_codec *from, uint64_t bits) {
    const gs_exact_number value = gs_exact_value(from, bits);
    if (gs_is_float(to->kind)) {
        return gs_float_bits_as(to->kind, value.rounded, to->key_bytes);
    }
    const uint64_t least = gs_is_unsigned(to->kind) ? 0 : gs_sign_bit(to->key_bytes);
    const uint64_t greatest = least - 1;
    if (!gs_is_less(value, gs_exact_value(to, greatest))) {
        return greatest;
    }
    if (!gs_is_less(gs_exact_value(to, least), value)) {
        return least;
    }
    if (!gs_is_float(from->kind)) {
        return gs_widened(from, bits);
    }
    return value.rounded < 0 ? (uint64_t)(int64_t)value.rounded : (uint64_t)value.rounded;
}

// If the conversion changes the query's value, the direction of the change decides whether the
// query goes before or after the keys that equal the new value.
GS_INLINE gs_query gs_convert_query(const gs_codec *to, const gs_codec *from, gs_query given) {
    gs_query query = {gs_adjacent_value(to, from, given.bits), given.passes_ties};
    const gs_exact_number wanted = gs_exact_value(from, given.bits);
    const gs_exact_number found = gs_exact_value(to, query.bits);
    if (gs_is_less(wanted, found)) {
        query.passes_ties = false;
    } else if (gs_is_less(found, wanted) || (isnan(wanted.rounded) && !isnan(found.rounded))) {
        query.passes_ties = true;
    }
    if (to->kind == GS_KEY_BOOL && query.bits != 0) { // Every byte from 1 to 255 is true.
        query.bits = query.passes_ties ? UINT8_MAX : 1;
    }
    return query;
}

GS_END_C
