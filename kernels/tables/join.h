// Makes one series of a column's chunks, whose buffers have been uploaded end to end. Items of a
// fixed width need nothing more. Bits, offsets and views are mended here, and checked on the way.
#pragma once

#include "kernels/tables/series.h"

GS_BEGIN_C

#define GS_NO_BITS UINT64_MAX

// Where one chunk lies among the uploaded buffers. No chunk is empty.
typedef struct {
    uint64_t first_row;
    uint64_t end_row;
    uint64_t first_validity_bit; // GS_NO_BITS if the chunk has no nulls.
    uint64_t first_value_bit;    // For GS_BITS.
    // For GS_OFFSETS, the chunk's text is bytes. For GS_VIEWS, it is numbered texts.
    uint64_t first_text;
    uint64_t text_count;
} gs_chunk_place;

typedef struct {
    const gs_chunk_place *places;
    size_t count;
    size_t row_count;
} gs_chunk_places;

// Bits are written in whole words of this size.
#define GS_BIT_WORD_BYTES 4

cudaError_t gs_launch_join_bits(void *joined, const void *uploaded, gs_chunk_places chunks,
                                bool are_validity, cudaStream_t stream);

// Each uploaded chunk has one more offset than rows. The joined offsets are useless after an alarm.
cudaError_t gs_launch_join_offsets(gs_indices joined, gs_indices uploaded, gs_chunk_places chunks,
                                   gs_alarm alarm, cudaStream_t stream);

// Renumbers the views' texts in place, and empties the views of nulls. `text_starts` must have an
// entry for the end of the last text too.
cudaError_t gs_launch_join_views(const gs_series *views, gs_chunk_places chunks, gs_alarm alarm,
                                 cudaStream_t stream);

GS_END_C
