// Reading keys of any kind from an array, for kernels that are not worth one copy for each width.
#pragma once

#include "kernels/indices.h"
#include "kernels/sort/codec.h"

// The width of the key, or of each part of a complex one.
GS_INLINE size_t gs_part_bytes(const gs_codec *codec) {
    return codec->kind == GS_KEY_COMPLEX ? codec->key_bytes / 2 : codec->key_bytes;
}

// Whether there is a NaN or a NaT of this kind.
GS_INLINE bool gs_can_be_missing(const gs_codec *codec) {
    return !gs_is_integer(codec->kind);
}

// Given its rank, or the high word of a complex one.
GS_INLINE bool gs_is_missing(const gs_codec *codec, uint64_t rank) {
    const uint64_t least = gs_all_bits(gs_part_bytes(codec)) - (codec->kind == GS_KEY_COMPLEX);
    return gs_can_be_missing(codec) && rank >= least;
}

// The low word is 0 unless the keys are complex.
GS_INLINE gs_complex_rank gs_rank_at(const gs_codec *codec, const void *keys, size_t i) {
    const size_t bytes = gs_part_bytes(codec);
    if (codec->kind == GS_KEY_COMPLEX) {
        return gs_rank_complex(codec, gs_load_word(keys, 2 * i, bytes),
                               gs_load_word(keys, 2 * i + 1, bytes), bytes);
    }
    const gs_complex_rank rank = {gs_rank(codec, gs_load_word(keys, i, bytes), bytes), 0};
    return rank;
}

GS_INLINE bool gs_is_missing_at(const gs_codec *codec, const void *keys, size_t i) {
    return gs_can_be_missing(codec) && gs_is_missing(codec, gs_rank_at(codec, keys, i).high);
}

// The next two are for keys that are not complex.

// Any code past this is a NaN's or a NaT's.
GS_INLINE uint64_t gs_last_present_code(const gs_codec *codec) {
    const uint64_t missing_count = codec->kind == GS_KEY_TIME ? 1 : 2 * codec->rotation;
    return gs_all_bits(codec->key_bytes) - missing_count;
}

typedef struct {
    uint64_t low;
    uint64_t high;
} gs_codes;

// The codes that share a rank with this one. Comparing codes with these spares working out ranks.
GS_INLINE gs_codes gs_ties_of(const gs_codec *codec, uint64_t code) {
    const size_t bytes = codec->key_bytes;
    gs_codes ties = {code, code};
    if (code > gs_last_present_code(codec)) {
        ties.low = gs_last_present_code(codec) + 1;
        ties.high = gs_all_bits(bytes);
    } else if (gs_codec_has_ties(codec)) {
        // Flipped, the zeros lie on either side of the middle.
        const uint64_t upper_zero = gs_sign_bit(bytes) - codec->rotation;
        if (code == upper_zero - 1 || code == upper_zero) {
            ties.low = upper_zero - 1;
            ties.high = upper_zero;
        }
    }
    return ties;
}
