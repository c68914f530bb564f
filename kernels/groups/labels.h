// Results that are derived from the groups in sorted rows: each group's start and size, and a
// *label* for each key, which is its rank or its group's number. The functions for single labels
// are plain C, and both labelling paths in labels.cu share them.
#pragma once

#include "kernels/groups/heads.h"
#include "kernels/numbers.h"

GS_BEGIN_C

// Writes each group's first position, counted through all the rows, and then the number of keys.
cudaError_t gs_launch_list_starts(const gs_heads *heads, gs_indices starts, cudaStream_t stream);

cudaError_t gs_launch_count_members(gs_indices starts, gs_indices counts, size_t group_count,
                                    cudaStream_t stream);

// The first five kinds are the methods of scipy.stats.rankdata. Their labels are doubles that count
// from 1 in each row.
typedef enum {
    GS_LABEL_AVERAGE,
    GS_LABEL_MIN,
    GS_LABEL_MAX,
    GS_LABEL_DENSE,
    GS_LABEL_ORDINAL,
    GS_LABEL_GROUP, // The label is the group's number, as an index.
    GS_LABEL_GIVEN, // The ranks are known, and need only be put in their places.
} gs_label_kind;

typedef struct {
    gs_label_kind kind;
    gs_heads heads;
    gs_indices starts; // Needed only if gs_label_needs_starts(kind).
    gs_indices order;
    const uint32_t *given; // For GS_LABEL_GIVEN, what gs_label_at is to return.
    // If `sorted_keys` is not NULL, a NaN has no rank. Unless `omits_missing`, no other key in that
    // NaN's row has a rank either.
    const void *sorted_keys;
    gs_codec codec;
    bool omits_missing;
    uint64_t *has_missing; // Set to 1 if a NaN leaves any key without a rank.
    gs_indices labels;     // The result, in the order that the keys had before they were sorted.
    // If `scratch` is not NULL, labels go through buckets, which is faster for long rows.
    void *scratch;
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

// Returns the label of the key at position i of the sorted rows: its group's number, or twice its
// rank, or 0 if the key has no rank. Doubling keeps an average rank a whole number.
GS_INLINE size_t gs_label_at(const gs_labelling *params, size_t i, size_t row_start) {
    if (params->kind == GS_LABEL_GROUP) {
        return gs_group_of(&params->heads, i);
    }
    if (params->kind == GS_LABEL_GIVEN) {
        return params->given[i];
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

// With more buckets, a block would have too few labels in each bucket to fill whole sectors.
#define GS_LABEL_BUCKETS 128

// The buckets store a label and a place in 32 bits each, which limits the keys in all rows
// together.
#define GS_MAX_BUCKETED_LABELS ((size_t)INT32_MAX)

// The scratch holds the buckets' sizes, and then a place and a label for each key.
GS_INLINE size_t gs_label_scratch_bytes(size_t count) {
    return (GS_LABEL_BUCKETS + count) * 8;
}

cudaError_t gs_launch_label(const gs_labelling *params, cudaStream_t stream);

GS_END_C
