// The stable order of a batch's rows of records, by rounds of the ordinary argsort.
//
// A survey finds the bits that vary, and each round sorts by the next word of them. The rounds end
// as soon as the whole records are in order, which for most data is after the first, and they pass
// over long stretches that divide no tie.
#pragma once

#include "csrc/ops/sort/key_sort.h"
#include "kernels/records/words.h"

typedef struct {
    gs_column *columns;
    gs_spread *spreads;
    void *words; // Once the sort is over, it has room for an index to each record.
    void *sorted_words;
    void *heads;
    size_t index_bytes;
    void *orders[2]; // Rounds write them in turn.
    void *shuffle;   // What a later round does to the order.
    gs_key_sort narrow_sort;
    gs_key_sort wide_sort;
    gs_arena afterwards; // From here on, the memory is free once the sort is over.
} gs_record_sort;

gs_record_sort gs_lay_out_record_sort(const gs_rows *rows, gs_arena *arena);

// Describes the batch's records as they lie, for kernels other than the sort's.
gs_status gs_describe_records(const gs_record_sort *sort, const gs_row_batch *batch,
                              gs_records *records);

// Unless `groups` is NULL, it also finds the groups of equal records. A NaN or a NaT then equals
// others only if `missing_tie`.
gs_status gs_sort_records(const gs_record_sort *sort, gs_row_batch *batch, gs_indices *order,
                          gs_heads *groups, bool missing_tie);
