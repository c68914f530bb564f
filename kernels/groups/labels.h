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
    gs_heads heads;
    gs_indices starts; // For the first three kinds.
    gs_indices order;
    // If given, a NaN has no rank, and unless it is omitted neither has the rest of its row.
    const void *sorted_keys;
    gs_codec codec;
    bool omits_missing;
    uint64_t *has_missing; // Set to 1 if there is such a NaN.
    gs_indices labels;     // In the places that the keys had before they were sorted.
    void *scratch; // If given, they go there through buckets, which is faster for long rows.
} gs_labelling;

GS_INLINE bool gs_label_needs_starts(gs_label_kind kind) {
    return kind <= GS_LABEL_MAX;
}

GS_INLINE size_t gs_doubled_rank(const gs_labelling *params, size_t i, size_t row_start) {
    if (params->kind == GS_LABEL_ORDINAL) {
        return 2 * (i - row_start + 1);
    }
    const size_t group = gs_group_of(&params->heads, i);
    if (params->kind == GS_LABEL_DENSE) {
        return 2 * (group - gs_group_of(&params->heads, row_start) + 1);
    }
    const size_t min = gs_load_index(params->starts, group) - row_start + 1;
    const size_t max = gs_load_index(params->starts, group + 1) - row_start;
    return (params->kind == GS_LABEL_MAX ? max : min) + (params->kind == GS_LABEL_MIN ? min : max);
}

// For the key at position i of the sorted rows: its group, or twice its rank, or 0 if it has none.
GS_INLINE size_t gs_label_at(const gs_labelling *params, size_t i, size_t row_start) {
    if (params->kind == GS_LABEL_GROUP) {
        return gs_group_of(&params->heads, i);
    }
    const size_t last = row_start + params->heads.row_length - 1;
    if (params->sorted_keys &&
        gs_is_missing_at(&params->codec, params->sorted_keys, params->omits_missing ? i : last)) {
        if (i == last) {
            *params->has_missing = 1;
        }
        return 0;
    }
    return gs_doubled_rank(params, i, row_start);
}

GS_INLINE void gs_store_label(const gs_labelling *params, size_t place, size_t label) {
    const double rank = label == 0 ? NAN : (double)label / 2;
    gs_store_index(params->labels, place,
                   params->kind == GS_LABEL_GROUP ? label : gs_float_bits(rank, 8));
}

// With more, a block would have too few labels for each to fill whole sectors.
#define GS_LABEL_BUCKETS 128

// For so few keys in all that a label and a place take 32 bits each.
#define GS_MAX_BUCKETED_LABELS ((size_t)INT32_MAX)

// The buckets' sizes, and then a place and a label for each key.
GS_INLINE size_t gs_label_scratch_bytes(size_t count) {
    return (GS_LABEL_BUCKETS + count) * 8;
}

cudaError_t gs_launch_label(const gs_labelling *params, cudaStream_t stream);

GS_END_C
