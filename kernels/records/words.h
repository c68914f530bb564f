// Records are sorted in rounds, a word at a time, from the most significant. After the first round,
// a word opens with the number of the record's group, the records that have tied with it so far. An
// ordinary sort of the words therefore keeps the groups apart.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/records/columns.h"

GS_BEGIN_C

typedef struct {
    gs_records records; // Only the columns that earlier rounds have not used up.
    gs_heads heads; // The last round's groups. They are not used while the records have no order.
    unsigned skipped_bits; // The bits of the first column that earlier rounds have used.
    unsigned bit_count;    // The bits that this round takes from each record.
    void *words;
    size_t word_bytes;
} gs_round;

// Returns word i without its record's bits: the group's number, shifted into place. A round takes
// all 64 bits from the records only if there is just one group.
GS_INLINE uint64_t gs_word_opening(const gs_round *round, size_t i) {
    const bool has_group = round->records.order.data && round->bit_count < 64;
    return has_group ? (uint64_t)gs_group_of(&round->heads, i) << round->bit_count : 0;
}

cudaError_t gs_launch_make_words(const gs_round *round, cudaStream_t stream);

GS_END_C
