// Comparing whole records, where neighbours have tied in every word so far.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/records/columns.h"

GS_BEGIN_C

// Positive if record `a` belongs after `b` by this column, and 0 only if they are equal in it.
GS_INLINE int gs_compare_in(const gs_column *column, size_t a, size_t b, bool missing_tie) {
    const uint64_t rank = gs_column_at(column, a);
    const uint64_t other = gs_column_at(column, b);
    if (rank == other) {
        return !missing_tie && gs_is_missing_in(column, rank) ? -1 : 0;
    }
    return rank > other ? 1 : -1;
}

// Passing over fewer columns saves less than finding out that they can be.
#define GS_MIN_SKIPPED_COLUMNS 16

typedef struct {
    uint32_t is_unsorted; // Or it would have taken too long to tell.
    // With every bit flipped, the first column in which any tied neighbours differ. If that is
    // under GS_MIN_SKIPPED_COLUMNS, there may be an earlier one.
    uint32_t not_first_difference;
} gs_verdict;

cudaError_t gs_launch_check_ties(const gs_heads *heads, const gs_records *records,
                                 gs_verdict *verdict, cudaStream_t stream);

// Makes a head of each record that differs from the one before. One with a NaN or NaT equals no
// other.
cudaError_t gs_launch_divide_groups(const gs_heads *heads, const gs_records *records,
                                    cudaStream_t stream);

GS_END_C
