// The stable order of one column of strings. kernels/strings/round.h explains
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

// Unless `groups` is NULL, it also finds the groups of equal strings. The nulls are one.
gs_status gs_order_strings(const gs_string_sort *sort, const gs_row_batch *batch,
                           const gs_table_key *key, uint32_t *order, gs_heads *groups);
