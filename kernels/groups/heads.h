// Represents the groups of equal keys in sorted rows by one bit for each key, which is set if the
// key is the *head*, or first key, of its group. A few counts beside the bits give any key's group
// number without a scan over the keys.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"

GS_BEGIN_C

#define GS_HEAD_TILE_KEYS 8192

typedef struct {
    uint32_t bits;   // One bit for each of 32 keys.
    uint32_t before; // The number of heads in the tile's earlier words.
} gs_head_word;

typedef struct {
    gs_head_word *words;
    uint64_t *before_tile; // The heads before each tile, and then the number of groups.
    size_t count;          // The keys in all rows together.
    size_t row_length;
} gs_heads;

GS_INLINE size_t gs_head_tile_count(size_t count) {
    return (count + GS_HEAD_TILE_KEYS - 1) / GS_HEAD_TILE_KEYS;
}

GS_INLINE size_t gs_heads_bytes(size_t count) {
    return gs_head_tile_count(count) * (GS_HEAD_TILE_KEYS / 32 * sizeof(gs_head_word) + 8) + 8;
}

GS_INLINE gs_heads gs_heads_in(void *memory, size_t count, size_t row_length) {
    gs_head_word *words = (gs_head_word *)memory;
    const gs_heads heads = {
        words, (uint64_t *)(words + gs_head_tile_count(count) * (GS_HEAD_TILE_KEYS / 32)), count,
        row_length};
    return heads;
}

GS_INLINE uint64_t *gs_group_count(const gs_heads *heads) {
    return &heads->before_tile[gs_head_tile_count(heads->count)];
}

GS_INLINE bool gs_is_head(const gs_heads *heads, size_t i) {
    return heads->words[i / 32].bits >> i % 32 & 1;
}

GS_INLINE bool gs_is_alone(const gs_heads *heads, size_t i) {
    return gs_is_head(heads, i) && (i + 1 == heads->count || gs_is_head(heads, i + 1));
}

// Returns the number of key i's group. Groups are numbered through all the rows.
GS_INLINE size_t gs_group_of(const gs_heads *heads, size_t i) {
    const gs_head_word word = heads->words[i / 32];
    const uint32_t so_far = word.bits << (31 - i % 32);
#ifdef __CUDA_ARCH__
    const size_t in_word = __popc(so_far);
#else
    const size_t in_word = (size_t)__builtin_popcount(so_far);
#endif
    return heads->before_tile[i / GS_HEAD_TILE_KEYS] + word.before + in_word - 1;
}

// Returns the number of heads before key i. That may be the end of the keys.
GS_INLINE size_t gs_heads_before(const gs_heads *heads, size_t i) {
    return i == 0 ? 0 : gs_group_of(heads, i - 1) + 1;
}

// Returns whether a key of an ascending row starts a group, given the key's rank and the previous
// key's.
GS_INLINE bool gs_starts_group(const gs_codec *codec, bool missing_tie, gs_complex_rank previous,
                               gs_complex_rank rank) {
    if (codec->key_bytes == 1 && codec->kind == GS_KEY_BOOL) {
        return previous.high == 0 && rank.high != 0;
    }
    if (gs_is_missing(codec, rank.high)) {
        return !missing_tie || !gs_is_missing(codec, previous.high);
    }
    return rank.high != previous.high || rank.low != previous.low;
}

// Sets the head bits and their counts. If `missing_tie`, a row's NaNs or NaTs form one group.
// Otherwise each NaN or NaT is a group of its own.
cudaError_t gs_launch_mark_heads(const gs_heads *heads, const gs_codec *codec,
                                 const void *sorted_keys, bool missing_tie, cudaStream_t stream);

// Computes the counts again, after more head bits have been set.
cudaError_t gs_launch_recount_heads(const gs_heads *heads, cudaStream_t stream);

GS_END_C
