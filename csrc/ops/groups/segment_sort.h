// Sorts the values within each group. kernels/groups/segments.h explains how.
#pragma once

#include "csrc/ops/sort/key_sort.h"
#include "kernels/groups/segments.h"

typedef struct {
    gs_entries sorted;
    gs_arena afterwards;    // From here on, the memory is free once the sort is over.
    gs_segment_round round; // Only its buffers.
    gs_heads heads;
    uint32_t *starts;
    uint32_t *is_unsorted;
    gs_key_sort word_sort;
} gs_segment_sort;

gs_segment_sort gs_lay_out_segment_sort(size_t count, gs_arena *arena);

// Leaves the result in `sort->sorted`.
gs_status gs_sort_segments(const gs_segment_sort *sort, gs_batch *batch,
                           const gs_sorted_groups *groups, const gs_values *values);
