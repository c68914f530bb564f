// Turns a table's keys into plain numbers, which the sort of records takes as it would any others.
// NaN follows all numbers in both directions, and the nulls tie with each other at one end.
#pragma once

#include "kernels/keys.h"
#include "kernels/tables/series.h"

GS_BEGIN_C

typedef struct {
    gs_series series;
    bool descending;
    bool nulls_first;
    bool missing_is_null; // NaN, NaT and the code -1 are nulls too.
    gs_codec codec;       // Of the codes, or of items that may be missing.
} gs_table_key;

// For GS_BITS and GS_CODES, returns the rank of a row's value, or one of these two.
#define GS_NULL_RANK (-1)
#define GS_NO_RANK (-2) // The code stands for no category.

GS_INLINE int32_t gs_label_rank(const gs_table_key *key, size_t row) {
    const gs_series *series = &key->series;
    if (!gs_is_valid(series, row)) {
        return GS_NULL_RANK;
    }
    if (series->layout == GS_BITS) {
        return gs_bit_at(series->values, row);
    }
    const int64_t code =
        gs_load_integer(series->values, row, series->item_bytes, !gs_is_unsigned(key->codec.kind));
    if ((uint64_t)code >= series->text_bytes / sizeof(int32_t)) {
        return code == -1 && key->missing_is_null ? GS_NULL_RANK : GS_NO_RANK;
    }
    return (int32_t)gs_load_word(series->text, (size_t)code, sizeof(int32_t));
}

// For the same layouts, returns a number that ascends in the key's order.
GS_INLINE uint32_t gs_label_place(const gs_table_key *key, int32_t rank) {
    const size_t count =
        key->series.layout == GS_BITS ? 2 : key->series.text_bytes / sizeof(int32_t);
    if (rank < 0) {
        return key->nulls_first ? 0 : (uint32_t)count + 1;
    }
    return key->descending ? (uint32_t)count - (uint32_t)rank : (uint32_t)rank + 1;
}

// For the other layouts.
GS_INLINE bool gs_is_null_key(const gs_table_key *key, size_t row) {
    return !gs_is_valid(&key->series, row) ||
           (key->missing_is_null && gs_is_missing_at(&key->codec, key->series.values, row));
}

// Writes each row's gs_label_place, and raises the alarm for GS_NO_RANK.
cudaError_t gs_launch_place_labels(uint32_t *places, const gs_table_key *key, gs_alarm alarm,
                                   cudaStream_t stream);

// For GS_FIXED. It writes a byte for each row, which is to be compared before the row's item. It
// also overwrites the items that the validity bits disown, so that all the nulls tie.
cudaError_t gs_launch_flag_nulls(uint8_t *flags, const gs_table_key *key, cudaStream_t stream);

GS_END_C
