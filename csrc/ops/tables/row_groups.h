// What follows from a table's rows once they are sorted into groups: each row's group, or one row
// of each group.
#pragma once

#include "csrc/engine/rows.h"
#include "kernels/groups/heads.h"

typedef struct {
    uint32_t *order;
    gs_heads heads;
    gs_heads marks; // Scratch.
} gs_row_groups;

gs_row_groups gs_lay_out_row_groups(size_t length, gs_arena *arena);

// Writes the number of each row's group.
gs_status gs_number_rows(const uint32_t *order, const gs_heads *groups, uint32_t *numbers,
                         cudaStream_t stream);

// Lists each group's first row, or its last, in the table's own order. `rows` needs an entry for
// every row, and one more. The call waits for the GPU, to learn how many rows it has listed.
gs_status gs_list_distinct_rows(const gs_batch *batch, const gs_row_groups *groups, bool keeps_last,
                                uint32_t *rows, size_t *count);
