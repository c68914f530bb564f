// Sorting records a word at a time, from the most significant. After the first round, a word opens
// with the number of the group of records that have tied so far, so a sort keeps the groups apart.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/records/columns.h"

GS_BEGIN_C

typedef struct {
    gs_records records; // Its columns are those that earlier rounds have not used up.
    gs_heads heads;     // Of the last round. Not used while the records have no order.
    unsigned skipped_bits;
    unsigned bit_count; // That this round takes from the records.
    void *words;
    size_t word_bytes;
} gs_round;

// A word without the bits from its record. Those are all 64 only if there is one group.
GS_INLINE uint64_t gs_word_opening(const gs_round *round, size_t i) {
    const bool has_group = round->records.order.data && round->bit_count < 64;
    return has_group ? (uint64_t)gs_group_of(&round->heads, i) << round->bit_count : 0;
}

cudaError_t gs_launch_make_words(const gs_round *round, cudaStream_t stream);

GS_END_C
