// What can be read from groups whose values are sorted, with the missing ones last.
#pragma once

#include "kernels/groups/labels.h"
#include "kernels/groups/segments.h"
#include "kernels/select/blend.h"

GS_BEGIN_C

typedef struct {
    gs_sorted_groups groups;
    gs_entries sorted;
    gs_heads marks; // Scratch.
} gs_ordered_groups;

cudaError_t gs_launch_group_quantiles(const gs_ordered_groups *ordered, const gs_blend *blend,
                                      void *results, cudaStream_t stream);

// Marks the first of each run of equal values in a group. The next two need those marks.
cudaError_t gs_launch_mark_ties(const gs_ordered_groups *ordered, cudaStream_t stream);

cudaError_t gs_launch_count_distinct(const gs_ordered_groups *ordered, gs_indices counts,
                                     cudaStream_t stream);

// `ties` has the kind of rank, the marks and their starts. For each sorted entry, this writes the
// entry's row and its label.
cudaError_t gs_launch_rank_in_groups(const gs_ordered_groups *ordered, const gs_labelling *ties,
                                     uint32_t *rows, uint32_t *labels, cudaStream_t stream);

// Marks the first `count` entries of each group.
cudaError_t gs_launch_mark_leaders(const gs_ordered_groups *ordered, size_t count,
                                   cudaStream_t stream);

// Writes the rows of the marked entries side by side.
cudaError_t gs_launch_list_marked_rows(const gs_ordered_groups *ordered, gs_indices rows,
                                       cudaStream_t stream);

GS_END_C
