// Records that compare column by column: several keys, structured arrays, strings, rows.
//
// A *column* is one number from each record: a field, a character, or one word of a complex
// number's rank. It takes only the bits that vary among the records at hand, and the columns' bits
// in a row make one long number, of which any sort can take a word at a time.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"

GS_BEGIN_C

typedef struct {
    const char *records;
    size_t record_bytes;
    size_t offset; // Within a record.
    gs_codec codec;
    bool is_low_word; // Of a complex number's rank.
    bool is_aligned;
    bool is_swapped;
    bool puts_missing_first; // As NumPy does with float16 in a structure.
    bool compares_truth;     // As NumPy does with bool in a structure.

    // A record's bits are its rank less `least`, shifted down.
    unsigned shift;
    unsigned bit_count;
    uint64_t least;
} gs_column;

GS_INLINE uint64_t gs_load_part(const gs_column *column, const char *part, size_t bytes) {
    if (column->is_aligned && !column->is_swapped) {
        return gs_load_word(part, 0, bytes);
    }
    uint64_t bits = 0;
    size_t i = 0;
    do {
        bits = bits << 8 | (unsigned char)part[column->is_swapped ? i : bytes - 1 - i];
        i++;
    } while (i != bytes);
    return bits;
}

GS_INLINE uint64_t gs_column_rank(const gs_column *column, const char *record) {
    const gs_codec *codec = &column->codec;
    const size_t bytes = gs_part_bytes(codec);
    const char *part = record + column->offset;
    const uint64_t bits = gs_load_part(column, part, bytes);
    if (codec->kind == GS_KEY_COMPLEX) {
        const gs_complex_rank rank =
            gs_rank_complex(codec, bits, gs_load_part(column, part + bytes, bytes), bytes);
        return column->is_low_word ? rank.low : rank.high;
    }
    if (column->compares_truth) {
        return bits != 0;
    }
    return (gs_rank(codec, bits, bytes) + column->puts_missing_first) & gs_all_bits(bytes);
}

GS_INLINE uint64_t gs_column_at(const gs_column *column, size_t record) {
    return gs_column_rank(column, column->records + record * column->record_bytes);
}

GS_INLINE bool gs_is_missing_in(const gs_column *column, uint64_t rank) {
    return !column->is_low_word && gs_is_missing(&column->codec, rank - column->puts_missing_first);
}

// What a survey finds in a column. It starts zeroed, and only grows.
typedef struct {
    uint64_t not_least; // With every bit flipped.
    uint64_t greatest;
    uint64_t varying_bits;
} gs_spread;

GS_INLINE void gs_spread_add(gs_spread *spread, gs_spread other) {
    spread->not_least = other.not_least > spread->not_least ? other.not_least : spread->not_least;
    spread->greatest = other.greatest > spread->greatest ? other.greatest : spread->greatest;
    spread->varying_bits |= other.varying_bits;
}

// `first` is any one rank of the column.
GS_INLINE gs_spread gs_spread_of(uint64_t rank, uint64_t first) {
    const gs_spread spread = {~rank, rank, rank ^ first};
    return spread;
}

// Rows of records, and an order for each row.
typedef struct {
    const gs_column *columns; // The most significant first.
    size_t column_count;
    size_t count; // In all rows together.
    size_t row_length;
    gs_indices order; // With no data, the records are taken as they lie.
} gs_records;

// The record at position i of all rows' orders.
GS_INLINE size_t gs_record_at(const gs_records *records, size_t i, size_t row_start) {
    return records->order.data ? row_start + gs_load_index(records->order, i) : i;
}

// Where some of a column's bits go in a word.
typedef struct {
    unsigned down;
    unsigned count;
    unsigned up;
} gs_piece;

// For a word that lacks its last `bits_left`, once the column's first `skipped_bits` are used.
GS_INLINE gs_piece gs_piece_of(const gs_column *column, unsigned skipped_bits, unsigned bits_left) {
    const unsigned available = column->bit_count - skipped_bits;
    const unsigned count = available < bits_left ? available : bits_left;
    const gs_piece piece = {column->shift + available - count, count, bits_left - count};
    return piece;
}

GS_INLINE uint64_t gs_piece_bits(const gs_column *column, gs_piece piece, uint64_t rank) {
    return ((rank - column->least) >> piece.down & UINT64_MAX >> (64 - piece.count)) << piece.up;
}

// Fills a spread for each column. It ignores the order.
cudaError_t gs_launch_survey(const gs_records *records, gs_spread *spreads, cudaStream_t stream);

GS_END_C
