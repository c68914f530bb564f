// Sorting records a word at a time, from the most significant. After the first round, a word opens
// with the number of the group of records that have tied so far, so a sort keeps the groups apart.
#pragma once

#include "kernels/groups/heads.h"

GS_BEGIN_C

typedef struct {
    gs_records records; // Its columns are those that earlier rounds have not used up.
    gs_heads heads;     // Of the last round. Not used while the records have no order.
    unsigned skipped_bits;
    unsigned bit_count; // That this round takes from the records.
    void *words;
    size_t word_bytes;
} gs_round;

// A word without the bits from its record.
GS_INLINE uint64_t gs_word_opening(const gs_round *round, size_t i) {
    return round->records.order.data
               ? (uint64_t)gs_group_of(&round->heads, i) << round->bit_count % 64
               : 0;
}

cudaError_t gs_launch_make_words(const gs_round *round, cudaStream_t stream);

// Whether the record at position i belongs before the one that it has tied with so far. It gives up
// once `*is_unsorted` is set.
GS_INLINE bool gs_is_misplaced(const gs_round *round, size_t i, size_t row_start,
                               const volatile uint64_t *is_unsorted) {
    const gs_records *records = &round->records;
    const size_t previous = gs_record_at(records, i - 1, row_start);
    const size_t record = gs_record_at(records, i, row_start);
    for (size_t c = 0; c < records->column_count && (c % 64 < 63 || !*is_unsorted); c++) {
        const uint64_t previous_rank = gs_column_at(&records->columns[c], previous);
        const uint64_t rank = gs_column_at(&records->columns[c], record);
        if (rank != previous_rank) {
            return rank < previous_rank;
        }
    }
    return false;
}

// Sets `*is_unsorted` to 0 if the order is already that of the whole records, and otherwise to 1.
cudaError_t gs_launch_check_ties(const gs_round *round, uint64_t *is_unsorted, cudaStream_t stream);

GS_END_C
