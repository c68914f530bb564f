// Compares whole records where neighbours have tied in every word sorted so far. The comparison
// shows whether another round of sorting is needed, and which columns that round can skip.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/records/columns.h"

GS_BEGIN_C

// Compares records `a` and `b` in one column. The result is positive if `a` belongs after `b`, and
// is 0 only if the two are equal in the column.
GS_INLINE int gs_compare_in(const gs_column *column, size_t a, size_t b, bool missing_tie) {
    const uint64_t rank = gs_column_at(column, a);
    const uint64_t other = gs_column_at(column, b);
    if (rank == other) {
        return !missing_tie && gs_is_missing_in(column, rank) ? -1 : 0;
    }
    return rank > other ? 1 : -1;
}

// Skipping fewer columns than this saves less time than it takes to find that they can be skipped.
#define GS_MIN_SKIPPED_COLUMNS 16

typedef struct {
    uint32_t is_unsorted; // Also set if the check gave up because it would have taken too long.
    // The first column in which any tied neighbours differ, with every bit flipped. If the column
    // is under GS_MIN_SKIPPED_COLUMNS, an earlier difference may have been missed.
    uint32_t not_first_difference;
} gs_verdict;

cudaError_t gs_launch_check_ties(const gs_heads *heads, const gs_records *records,
                                 gs_verdict *verdict, cudaStream_t stream);

// Makes a head of each record that differs from the record before it. Unless `missing_tie`, a
// record with a NaN or a NaT equals no other record.
cudaError_t gs_launch_divide_groups(const gs_heads *heads, const gs_records *records,
                                    bool missing_tie, cudaStream_t stream);

GS_END_C
