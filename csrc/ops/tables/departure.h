// One column's rows in a new order, in the buffers from which they download.
#pragma once

#include "csrc/ops/operations.h"
#include "kernels/tables/take.h"

// A pointer is NULL where the request has no such result.
typedef struct {
    const gs_operand *operands;
    char *results[GS_COLUMN_RESULTS];
    size_t offset_bytes; // Offsets cross the link as 32 bits if they can.
    size_t text_origin;
    size_t text_bytes;
    size_t skipped_bits;
    void *scratch;
} gs_departure;

// Positions cross the link as 32 bits, if they are all below a bound that allows it.
static inline size_t gs_position_bytes(const gs_operand *positions, size_t bound) {
    return positions->is_on_host ? gs_min(positions->item_bytes, gs_index_bytes_for(bound))
                                 : positions->item_bytes;
}

// Whether `results` have room for exactly `count` rows of the column.
bool gs_results_match(const gs_table_column *column, const gs_operand *inputs,
                      const gs_operand *results, size_t count, size_t skipped_bits);

gs_departure gs_lay_out_departure(const gs_table_column *column, const gs_operand *results,
                                  size_t count, size_t skipped_bits, size_t text_origin,
                                  gs_arena *arena);

// `buffer` is the one that holds the departure.
void gs_use_departure(const gs_batch *batch, const gs_departure *departure, gs_buffer *buffer);

// These two count a column's results, if they are counted. Its departure must then be laid out
// again. The second is for its text, which it has to measure, so it waits for the GPU.
gs_status gs_count_rows(gs_batch *batch, const gs_table_column *column, const gs_operand *results,
                        size_t count);
gs_status gs_count_text(gs_batch *batch, const gs_departure *departure, const gs_series *series,
                        gs_taken_rows rows);

gs_status gs_take_rows(const gs_departure *departure, const gs_series *series, gs_taken_rows rows,
                       gs_alarm alarm, cudaStream_t stream);
