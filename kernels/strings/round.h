// The stable order of strings of any lengths, by rounds of the ordinary argsort.
//
// A *group* is strings that have tied so far, and its *depth* is the bytes that they all share. In
// a round, each string is compared with a *pivot* from its own group, as far as the two agree. The
// string's word then holds, from the top down:
//
//     group | side of the pivot, and bytes shared with it | the next few bytes | whether it ends
//
// Sorting the words divides the groups. Strings that are alone, or that tie to their ends, are
// *settled* and leave, so later rounds are shorter. A common prefix of any length is passed in one
// round, and no byte is compared in two. At best a round is a pass of a radix sort, and at worst it
// is a step of a quicksort.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/tables/keys.h"

GS_BEGIN_C

// A group has two rows or more, so its number then fits above its depth in one word.
#define GS_MAX_STRING_ROWS ((size_t)1 << 30)
#define GS_DEPTH_BITS 35
// So many comparisons of huge strings are shared among blocks. Any more get only a warp each.
#define GS_MAX_HUGE_COMPARISONS ((size_t)1 << 16)

// What a round finds. The host reads it to size the next.
typedef struct {
    uint64_t deepest; // No string shares more bytes with its pivot, unless it is the pivot.
    uint32_t long_count;
    uint32_t huge_count;
    uint32_t next_count;
    uint32_t next_group_count;
} gs_round_findings;

typedef struct {
    gs_table_key key;
    unsigned number;
    size_t count; // Of the strings that are not settled.
    size_t group_count;
    gs_round_findings *findings;

    // For each string that is not settled, in the order so far. The first round reads none of them.
    uint32_t *rows;
    uint32_t *places;       // Its place in `order`.
    uint64_t *words;        // Between rounds, its group and depth.
    uint32_t *group_starts; // For each group, and then for the end of the last.

    uint64_t *sorted_words; // Before the sort, the bytes that each string shares with its pivot.
    // What the sort does to the strings. Before it, a list of the long comparisons, and after it
    // the next round's `places`.
    uint32_t *shuffle;
    uint32_t *huge_comparisons;
    void *kept; // Two gs_heads, for the strings that are not settled and for their heads.
    void *kept_heads;

    uint32_t *order;
    gs_heads groups; // Of equal strings in `order`. Its words are NULL if they are not wanted.
} gs_string_round;

// What a word needs for its bytes beyond eight bits each. One lets each byte also be absent, and
// the other tells whether more follow.
#define GS_ENDING_BITS 2

// The second part of a word counts up from 1 with the bytes that a lesser string shares with the
// pivot, and down again for greater strings. The pivot's equals have this value, and the nulls have
// 0 or twice this.
GS_INLINE uint64_t gs_middle_side(uint64_t deepest) {
    return deepest + 2;
}

// Returns the bits of a word that are left for the string's bytes. If it is negative, the round has
// failed, which takes gigabytes of a common prefix among hundreds of millions of groups.
GS_INLINE int gs_spare_word_bits(const gs_string_round *round, uint64_t deepest) {
    const unsigned group_bits = gs_bit_length(round->group_count - 1);
    const unsigned side_bits = gs_bit_length(2 * gs_middle_side(deepest));
    return side_bits > GS_DEPTH_BITS ? -1 : 64 - (int)(group_bits + side_bits + GS_ENDING_BITS);
}

// A round is these two, with an argsort of `words` between them. In the first round, that writes
// `order` in place of `shuffle`.
cudaError_t gs_launch_make_string_words(const gs_string_round *round, cudaStream_t stream);
cudaError_t gs_launch_settle_strings(const gs_string_round *round, cudaStream_t stream);

GS_END_C
