// Reads keys of any kind and width from an array, deciding at run time. It serves the kernels that
// would gain too little from being compiled once for each width.
#pragma once

#include "kernels/indices.h"
#include "kernels/sort/codec.h"

// Returns the width of a real key, or of each part of a complex key.
GS_INLINE size_t gs_part_bytes(const gs_codec *codec) {
    return codec->kind == GS_KEY_COMPLEX ? codec->key_bytes / 2 : codec->key_bytes;
}

// A key is *missing* if it is a NaN or a NaT, so only integers can never be missing.
GS_INLINE bool gs_can_be_missing(const gs_codec *codec) {
    return !gs_is_integer(codec->kind);
}

// `rank` is the key's rank, or the high word of a complex key's rank.
GS_INLINE bool gs_is_missing(const gs_codec *codec, uint64_t rank) {
    const uint64_t least = gs_all_bits(gs_part_bytes(codec)) - (codec->kind == GS_KEY_COMPLEX);
    return gs_can_be_missing(codec) && rank >= least;
}

// Returns the rank of key i. The rank's low word is 0 unless the keys are complex.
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

// gs_last_present_code and gs_ties_of do not take complex keys.

// Returns the greatest code of a key that is not missing. Greater codes belong to NaNs or NaT.
GS_INLINE uint64_t gs_last_present_code(const gs_codec *codec) {
    const uint64_t missing_count = codec->kind == GS_KEY_TIME ? 1 : 2 * codec->rotation;
    return gs_all_bits(codec->key_bytes) - missing_count;
}

typedef struct {
    uint64_t low;
    uint64_t high;
} gs_codes;

// Returns the range of codes that share a rank with `code`. A kernel can then compare plain codes
// with the ends of the range, and need not compute ranks.
GS_INLINE gs_codes gs_ties_of(const gs_codec *codec, uint64_t code) {
    const size_t bytes = codec->key_bytes;
    gs_codes ties = {code, code};
    if (code > gs_last_present_code(codec)) {
        ties.low = gs_last_present_code(codec) + 1;
        ties.high = gs_all_bits(bytes);
    } else if (gs_codec_has_ties(codec)) {
        // After the codec's flip, the two zeros lie on either side of the middle of the range.
        const uint64_t upper_zero = gs_sign_bit(bytes) - codec->rotation;
        if (code == upper_zero - 1 || code == upper_zero) {
            ties.low = upper_zero - 1;
            ties.high = upper_zero;
        }
    }
    return ties;
}
