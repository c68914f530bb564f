// Sorts a batch's rows, of plain keys or of records, and finds the groups of equal ones.
#pragma once

#include "csrc/ops/sort/record_sort.h"
#include "kernels/groups/labels.h"

typedef struct {
    bool is_plain;
    gs_key_sort key_sort;
    gs_record_sort record_sort;
    void *heads_memory;
    void *sorted_keys; // Only plain keys have them.
    gs_indices order;  // Plain keys have one only if it is wanted.
    gs_indices starts;
    gs_heads heads;
    void *label_scratch;
} gs_grouping;

// Room for the heads of one row.
static inline gs_heads gs_take_heads(gs_arena *arena, size_t count) {
    void *memory = gs_arena_take(arena, gs_heads_bytes(count));
    return memory ? gs_heads_in(memory, count, count) : (gs_heads){0};
}

gs_grouping gs_lay_out_grouping(const gs_rows *rows, gs_arena *arena, size_t max_group_count,
                                bool wants_order);

const char *gs_grouping_name(const gs_grouping *grouping);

// Fills all but the starts. `missing_tie` applies only to plain keys.
gs_status gs_find_groups(gs_grouping *grouping, gs_row_batch *batch, bool missing_tie);

gs_status gs_list_starts(const gs_grouping *grouping, const gs_row_batch *batch);

// It fills in what the grouping knows.
gs_status gs_label_keys(const gs_grouping *grouping, const gs_row_batch *batch,
                        gs_labelling labelling);
