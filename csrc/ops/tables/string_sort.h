// The stable order of one column of strings, or their dense ranks. kernels/strings/round.h explains
// the rounds.
#pragma once

#include "csrc/ops/sort/key_sort.h"
#include "kernels/strings/round.h"

typedef struct {
    gs_string_round round; // Only its buffers.
    gs_key_sort word_sort;
    void *groups;
} gs_string_sort;

// `rows` is one row, with a record for each string.
gs_string_sort gs_lay_out_string_sort(const gs_rows *rows, gs_arena *arena);

gs_status gs_order_strings(const gs_string_sort *sort, const gs_row_batch *batch,
                           const gs_table_key *key, uint32_t *order);

// The nulls share a rank. `order` is scratch, with room for an index to each string.
gs_status gs_rank_strings(const gs_string_sort *sort, const gs_row_batch *batch,
                          const gs_table_key *key, uint32_t *order, uint32_t *ranks);
