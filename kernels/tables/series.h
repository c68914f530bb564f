// A *series* is one column of a table in a single piece, laid out as Arrow lays it out. It does not
// own its memory. The inline functions serve kernels, and the host too if the memory is the host's.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "kernels/indices.h"

GS_BEGIN_C

typedef enum {
    GS_FIXED,   // Items of one width.
    GS_CODES,   // Integers that stand for categories. `text` has an int32 rank for each category.
    GS_BITS,    // A bit for each row, from the low bit of a byte up.
    GS_OFFSETS, // One more offset than rows. Row i is `text` from offset i up to offset i + 1.
    GS_VIEWS,   // A gs_text_view for each row.
} gs_layout;

#define GS_MAX_INLINE_BYTES 12

// A string of up to GS_MAX_INLINE_BYTES lies in the last three members themselves.
typedef struct {
    uint32_t length;
    uint32_t prefix;
    uint32_t text_number;
    uint32_t offset;
} gs_text_view;

typedef struct {
    gs_layout layout;
    size_t length;
    size_t item_bytes; // Of an item, a code, an offset or a view.
    void *values;
    const uint8_t *validity; // A bit that is set for each row that is not null. NULL if none is.
    const char *text;
    size_t text_bytes;
    const uint64_t *text_starts; // For views: where each numbered text starts within `text`.
} gs_series;

// Kernels that read foreign data raise an alarm if that data contradicts itself. They leave their
// output in a state that is safe for the kernels that follow, unless those heed the alarm.
typedef struct {
    uint64_t *word; // 0 until an alarm is raised, and then the greatest cause so far.
    uint64_t cause;
} gs_alarm;

GS_INLINE size_t gs_bit_bytes(size_t bit_count) {
    return (bit_count + 7) / 8;
}

GS_INLINE bool gs_bit_at(const void *bits, size_t i) {
    return ((const uint8_t *)bits)[i / 8] >> i % 8 & 1;
}

GS_INLINE bool gs_is_valid(const gs_series *series, size_t row) {
    return !series->validity || gs_bit_at(series->validity, row);
}

GS_INLINE size_t gs_offset_at(const gs_series *series, size_t i) {
    const gs_indices offsets = {series->values, series->item_bytes};
    return gs_load_index(offsets, i);
}

typedef struct {
    const char *data;
    size_t length;
} gs_string;

GS_INLINE gs_string gs_string_at(const gs_series *series, size_t row) {
    if (series->layout == GS_OFFSETS) {
        const size_t start = gs_offset_at(series, row);
        const gs_string string = {series->text + start, gs_offset_at(series, row + 1) - start};
        return string;
    }
    const gs_text_view *view = (const gs_text_view *)series->values + row;
    gs_string string = {(const char *)view + offsetof(gs_text_view, prefix), view->length};
    if (string.length > GS_MAX_INLINE_BYTES) {
        string.data = series->text + series->text_starts[view->text_number] + view->offset;
    }
    return string;
}

// Returns integer i of an array of any integer type. A uint64 past int64's range gives INT64_MAX.
GS_INLINE int64_t gs_load_integer(const void *integers, size_t i, size_t bytes, bool is_signed) {
    const uint64_t bits = gs_load_word(integers, i, bytes);
    if (!is_signed) {
        return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
    }
    const uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
    return (int64_t)((bits ^ sign) - sign);
}

GS_END_C
