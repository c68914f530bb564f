// One column on the device: where its buffers land, and how they become a series.
#pragma once

#include "csrc/engine/rows.h"

// A pointer is NULL where the column needs no such buffer.
typedef struct {
    const gs_table_column *column;
    size_t text_bytes;
    char *inputs[GS_COLUMN_INPUTS];
    void *validity;
    gs_indices values; // Joined bits or offsets.
} gs_arrival;

// The narrowest offsets that reach the end of so much text.
static inline size_t gs_offset_bytes_for(size_t text_bytes) {
    return gs_index_bytes_for(text_bytes + 1);
}

// Unless `needs_text`, the column's text stays on the host. Packed items on the device stay where
// they are.
gs_arrival gs_lay_out_arrival(const gs_table_column *column, const gs_operand *inputs,
                              bool needs_text, gs_arena *arena);

// Brings the column to the batch. `buffer` is the one that holds the arrival, or NULL.
void gs_use_arrival(const gs_batch *batch, const gs_arrival *arrival, gs_buffer *buffer);

// Returns the series as it will be once it is joined.
gs_series gs_series_of(const gs_arrival *arrival);

static inline gs_status gs_clear_alarm(uint64_t *word, cudaStream_t stream) {
    return gs_cuda(cudaMemsetAsync(word, 0, sizeof *word, stream), "clear memory");
}

gs_status gs_join_chunks(const gs_arrival *arrival, gs_alarm alarm, cudaStream_t stream);
