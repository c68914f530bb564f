// What follows from the groups in sorted rows: where each starts, its size, and a label for each
// key.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/numbers.h"

GS_BEGIN_C

// Each group's first position, counted through all the rows, and after the last the count of keys.
cudaError_t gs_launch_list_starts(const gs_heads *heads, gs_indices starts, cudaStream_t stream);

cudaError_t gs_launch_count_members(gs_indices starts, gs_indices counts, size_t group_count,
                                    cudaStream_t stream);

// Ranks are doubles that count from 1 in each row, as scipy.stats.rankdata names them.
typedef enum {
    GS_LABEL_AVERAGE,
    GS_LABEL_MIN,
    GS_LABEL_MAX,
    GS_LABEL_DENSE,
    GS_LABEL_ORDINAL,
    GS_LABEL_GROUP, // An index.
} gs_label_kind;

typedef struct {
    gs_label_kind kind;
    gs_heads heads;    // An ordinal rank needs only its sizes.
    gs_indices starts; // For the first three kinds.
    gs_indices order;
    // If given, a NaN has no rank, and unless it is omitted neither has the rest of its row.
    const void *sorted_keys;
    gs_codec codec;
    bool omits_missing;
    uint64_t *has_missing; // Then set to 1.
    gs_indices labels;     // In the places that the keys had before they were sorted.
} gs_labelling;

GS_INLINE bool gs_label_needs_starts(gs_label_kind kind) {
    return kind <= GS_LABEL_MAX;
}

GS_INLINE double gs_rank_in_row(const gs_labelling *task, size_t i, size_t row_start) {
    if (task->kind == GS_LABEL_ORDINAL) {
        return (double)(i - row_start + 1);
    }
    const size_t group = gs_group_of(&task->heads, i);
    if (task->kind == GS_LABEL_DENSE) {
        return (double)(group - gs_group_of(&task->heads, row_start) + 1);
    }
    const size_t min = gs_load_index(task->starts, group) - row_start + 1;
    const size_t max = gs_load_index(task->starts, group + 1) - row_start;
    if (task->kind == GS_LABEL_AVERAGE) {
        return (double)(min + max) / 2;
    }
    return (double)(task->kind == GS_LABEL_MIN ? min : max);
}

// The bits of the label for the key at position i of the sorted rows.
GS_INLINE uint64_t gs_label_at(const gs_labelling *task, size_t i, size_t row_start) {
    if (task->kind == GS_LABEL_GROUP) {
        return gs_group_of(&task->heads, i);
    }
    const size_t witness = task->omits_missing ? i : row_start + task->heads.row_length - 1;
    if (task->sorted_keys && gs_is_missing_at(&task->codec, task->sorted_keys, witness)) {
        if (i == row_start + task->heads.row_length - 1) {
            *task->has_missing = 1;
        }
        return gs_float_bits(NAN, 8);
    }
    return gs_float_bits(gs_rank_in_row(task, i, row_start), 8);
}

cudaError_t gs_launch_label(const gs_labelling *task, cudaStream_t stream);

GS_END_C
