// The key codec: it maps each dtype and direction onto unsigned integers in the same order, so that
// kernels are instantiated by width alone.
//
// A key's *code* is its bits, flipped so that larger means later, then rotated so that whatever
// must come last (NaN, NaT) wraps round to the top. Codes can be turned back into keys. A key's
// *rank* is its code, except that keys which NumPy treats as equal share one rank: both zeros, and
// all NaNs. Stable sorts compare ranks.
//
// Kernels pass `bytes` as a constant, which narrows the arithmetic to the key's width.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

typedef enum {
    // Any byte but 0 is true, but NumPy's plain sorts and searches still order bools as bytes.
    GS_KEY_BOOL,
    GS_KEY_UNSIGNED,
    GS_KEY_SIGNED,
    GS_KEY_TIME, // Signed, with the least value standing for NaT.
    GS_KEY_FLOAT,
    GS_KEY_BFLOAT16, // The upper half of a float32. A GS_KEY_FLOAT of 2 bytes is IEEE's float16.
    GS_KEY_COMPLEX,
} gs_key_kind;

// For complex keys, the last four fields describe one part.
typedef struct {
    gs_key_kind kind;
    size_t key_bytes;
    uint64_t flip_if_sign_clear;
    uint64_t flip_if_sign_set;
    uint64_t rotation;
    uint64_t infinity; // 0 for integers.
} gs_codec;

GS_INLINE bool gs_is_unsigned(gs_key_kind kind) {
    return kind <= GS_KEY_UNSIGNED;
}

GS_INLINE bool gs_is_integer(gs_key_kind kind) {
    return kind <= GS_KEY_SIGNED;
}

GS_INLINE bool gs_is_float(gs_key_kind kind) {
    return kind == GS_KEY_FLOAT || kind == GS_KEY_BFLOAT16;
}

GS_INLINE uint64_t gs_all_bits(size_t bytes) {
    return UINT64_MAX >> (64 - 8 * bytes);
}

GS_INLINE uint64_t gs_sign_bit(size_t bytes) {
    return UINT64_C(1) << (8 * bytes - 1);
}

GS_INLINE unsigned gs_mantissa_bits(gs_key_kind kind, size_t bytes) {
    if (bytes == 2) {
        return kind == GS_KEY_BFLOAT16 ? 7 : 10;
    }
    return bytes == 4 ? 23 : 52;
}

GS_INLINE gs_codec gs_make_codec(gs_key_kind kind, size_t key_bytes, bool descending) {
    const size_t bytes = kind == GS_KEY_COMPLEX ? key_bytes / 2 : key_bytes;
    const uint64_t reversal = descending ? gs_all_bits(bytes) : 0;
    const uint64_t flip = (gs_is_unsigned(kind) ? 0 : gs_sign_bit(bytes)) ^ reversal;
    gs_codec codec = {kind, key_bytes, flip, flip, 0, 0};
    if (kind == GS_KEY_TIME) {
        codec.rotation = descending ? 0 : 1;
    } else if (gs_is_float(kind) || kind == GS_KEY_COMPLEX) {
        // After the flip, the NaNs of one sign lie below everything, one for each non-zero
        // mantissa.
        codec.flip_if_sign_set = gs_all_bits(bytes) ^ reversal;
        codec.rotation = (UINT64_C(1) << gs_mantissa_bits(kind, bytes)) - 1;
        codec.infinity = gs_sign_bit(bytes) - 1 - codec.rotation;
    }
    return codec;
}

GS_INLINE uint64_t gs_flip_for(const gs_codec *codec, uint64_t bits, size_t bytes) {
    return bits & gs_sign_bit(bytes) ? codec->flip_if_sign_set : codec->flip_if_sign_clear;
}

GS_INLINE uint64_t gs_encode(const gs_codec *codec, uint64_t bits, size_t bytes) {
    return ((bits ^ gs_flip_for(codec, bits, bytes)) - codec->rotation) & gs_all_bits(bytes);
}

GS_INLINE uint64_t gs_decode(const gs_codec *codec, uint64_t code, size_t bytes) {
    const uint64_t flipped = (code + codec->rotation) & gs_all_bits(bytes);
    // Both flips treat the sign bit alike, so either one recovers it.
    return flipped ^ gs_flip_for(codec, flipped ^ codec->flip_if_sign_clear, bytes);
}

// Returns whether different bits can share a rank, so that a stable sort differs from a sort of
// codes.
GS_INLINE bool gs_codec_has_ties(const gs_codec *codec) {
    return codec->infinity != 0;
}

GS_INLINE uint64_t gs_rank(const gs_codec *codec, uint64_t bits, size_t bytes) {
    if (!gs_codec_has_ties(codec)) {
        return gs_encode(codec, bits, bytes);
    }
    const uint64_t magnitude = bits & (gs_sign_bit(bytes) - 1);
    const uint64_t code = gs_encode(codec, magnitude == 0 ? 0 : bits, bytes);
    return magnitude > codec->infinity ? gs_all_bits(bytes) : code;
}

// Returns whether several keys share this rank. Any other rank is also the code of its one key.
GS_INLINE bool gs_is_shared_rank(const gs_codec *codec, uint64_t rank, size_t bytes) {
    return gs_codec_has_ties(codec) &&
           (rank == gs_all_bits(bytes) || rank == gs_encode(codec, 0, bytes));
}

typedef struct {
    uint64_t high;
    uint64_t low;
} gs_complex_rank;

// NumPy's order is x+yj, x+NaNj, NaN+yj, NaN+NaNj, each group by the parts that are numbers. The
// later groups take high words from among the NaNs' codes, which ranks leave unused.
GS_INLINE gs_complex_rank gs_rank_complex(const gs_codec *codec, uint64_t real, uint64_t imaginary,
                                          size_t part_bytes) {
    const uint64_t nan = gs_all_bits(part_bytes);
    gs_complex_rank rank = {gs_rank(codec, real, part_bytes),
                            gs_rank(codec, imaginary, part_bytes)};
    if (rank.high != nan && rank.low == nan) {
        rank.low = rank.high;
        rank.high = nan - 1;
    }
    return rank;
}
