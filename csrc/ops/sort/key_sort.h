// The sorts and the selection, as an operation uses them on a batch's rows of plain keys.
#pragma once

#include "csrc/engine/rows.h"
#include "csrc/ops/sort/sorter.h"
#include "kernels/select/launch.h"

typedef struct {
    gs_sorter sorter;
    size_t row_length;
    void *spare;
    void *scratch;
} gs_key_sort;

// `index_bytes` is 0 for a sort whose result is the keys.
gs_key_sort gs_lay_out_key_sort(const gs_rows *rows, gs_arena *arena, gs_codec codec,
                                size_t row_length, size_t index_bytes);

// Its result is whole rows of keys, in which zeros, and NaNs, keep their order.
gs_key_sort gs_lay_out_stable_key_sort(const gs_rows *rows, gs_arena *arena, gs_codec codec);

// It leaves `keys` as they are. An argsort fills `sorted_keys` too, unless that is NULL.
gs_status gs_sort_keys(const gs_key_sort *sort, const gs_row_batch *batch, const void *keys,
                       void *result, void *sorted_keys);

// Whether the request's rows are long enough for selection to beat a sort.
bool gs_suits_selection(const gs_rows *rows, const gs_codec *codec, bool wants_indices);

gs_selection gs_lay_out_selection(const gs_rows *rows, gs_arena *arena, gs_codec codec,
                                  size_t places_per_row);

// Of the batch's first input.
gs_status gs_split_keys(gs_selection selection, const gs_row_batch *batch, gs_select_split split);
