// Takes the rows of a series in a given order, where a plain gather would not do: bits, and text
// that lies between offsets. The order may repeat rows and leave rows out.
#pragma once

#include "kernels/tables/series.h"

GS_BEGIN_C

typedef struct {
    gs_indices order;
    size_t count;
} gs_taken_rows;

// Users' indices, of any integer type. Negative ones count from the end.
typedef struct {
    const void *data;
    size_t item_bytes;
    bool is_signed;
    size_t bound; // The number of rows to take from, which is not zero.
} gs_user_indices;

// Fills in `rows.order`. An index that is out of range raises the alarm, and takes row 0.
cudaError_t gs_launch_check_indices(gs_taken_rows rows, gs_user_indices indices, gs_alarm alarm,
                                    cudaStream_t stream);

// Writes `skipped_bits` zeros, then the rows' bits, and then zeros to the end of a 32-bit word.
cudaError_t gs_launch_take_bits(void *to, const void *from, gs_taken_rows rows, size_t skipped_bits,
                                cudaStream_t stream);

typedef struct {
    gs_series from;
    gs_taken_rows rows;
    gs_indices offsets;
    size_t origin; // The first offset.
    char *text;    // NULL if only the offsets are wanted. It is written in whole 16-byte words.
    size_t text_bytes;
    void *scratch;
    gs_alarm alarm; // It is heeded, and is raised if the rows do not have `text_bytes` in all.
} gs_text_take;

size_t gs_text_take_scratch_bytes(size_t row_count);

// Only adds up the rows' text, and points `total` at the sum, which is on the device.
cudaError_t gs_launch_measure_text(const gs_text_take *take, const uint64_t **total,
                                   cudaStream_t stream);

cudaError_t gs_launch_take_text(const gs_text_take *take, cudaStream_t stream);

GS_END_C
