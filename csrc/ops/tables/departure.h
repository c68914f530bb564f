// One column's rows in a new order, in the buffers from which they download.
#pragma once

#include "csrc/ops/operations.h"
#include "kernels/tables/take.h"

// A pointer is NULL where the request has no such result.
typedef struct {
    char *results[GS_COLUMN_RESULTS];
    size_t offset_bytes; // Offsets cross the link as 32 bits if they can.
    size_t text_origin;
    size_t text_bytes;
    size_t skipped_bits;
    void *scratch;
} gs_departure;

// Whether `results` have room for exactly `count` rows of the column.
bool gs_results_match(const gs_table_column *column, const gs_operand *inputs,
                      const gs_operand *results, size_t count, size_t skipped_bits);

gs_departure gs_lay_out_departure(const gs_table_column *column, const gs_operand *results,
                                  size_t count, size_t skipped_bits, size_t text_origin,
                                  gs_arena *arena);

gs_status gs_take_rows(const gs_departure *departure, const gs_series *series, gs_taken_rows rows,
                       gs_alarm alarm, cudaStream_t stream);
