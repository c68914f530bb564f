// Describes records that compare column by column: several keys, structured arrays, strings, rows.
//
// A *column* is one number from each record: a field, a character, or one word of a complex
// number's rank. A column keeps only the bits that vary among the records at hand. A record's bits
// from all columns, laid end to end, make one long number, which any sort can take a word at a
// time.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"

GS_BEGIN_C

typedef struct {
    const char *records;
    size_t record_bytes;
    size_t offset; // The column's offset within a record, in bytes.
    gs_codec codec;
    bool is_low_word; // The column is the low word of a complex number's rank.
    bool is_aligned;
    bool is_swapped;
    bool puts_missing_first; // NumPy puts NaNs first for float16 in a structure.
    bool compares_truth;     // NumPy treats all true bytes as equal for bool in a structure.

    // A record's bits in this column are the low `bit_count` bits of (rank - least) >> shift.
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
        return gs_rank(codec, bits != 0, bytes);
    }
    return (gs_rank(codec, bits, bytes) + column->puts_missing_first) & gs_all_bits(bytes);
}

GS_INLINE uint64_t gs_column_at(const gs_column *column, size_t record) {
    return gs_column_rank(column, column->records + record * column->record_bytes);
}

GS_INLINE bool gs_is_missing_in(const gs_column *column, uint64_t rank) {
    return !column->is_low_word && gs_is_missing(&column->codec, rank - column->puts_missing_first);
}

// The range of a column's ranks, as a survey finds it. Every field starts at zero and only grows,
// so warps can merge their findings with atomics.
typedef struct {
    uint64_t not_least; // The least rank, with every bit flipped.
    uint64_t greatest;
    uint64_t varying_bits;
} gs_spread;

GS_INLINE void gs_spread_add(gs_spread *spread, gs_spread other) {
    spread->not_least = other.not_least > spread->not_least ? other.not_least : spread->not_least;
    spread->greatest = other.greatest > spread->greatest ? other.greatest : spread->greatest;
    spread->varying_bits |= other.varying_bits;
}

// Returns the spread of one rank. `first` may be any rank in the column, but must be the same in
// every call.
GS_INLINE gs_spread gs_spread_of(uint64_t rank, uint64_t first) {
    const gs_spread spread = {~rank, rank, rank ^ first};
    return spread;
}

// Rows of records, and an order for each row.
typedef struct {
    const gs_column *columns; // The most significant column comes first.
    size_t column_count;
    size_t count; // The records in all rows together.
    size_t row_length;
    gs_indices order; // If order.data is NULL, the records are taken as they lie.
} gs_records;

// Returns the number of the record at position i of the order, counted through all the rows.
GS_INLINE size_t gs_record_at(const gs_records *records, size_t i, size_t row_start) {
    return records->order.data ? row_start + gs_load_index(records->order, i) : i;
}

// Moves some of a column's bits into a word: shift right by `down`, keep `count` bits, and shift
// left by `up`.
typedef struct {
    unsigned down;
    unsigned count;
    unsigned up;
} gs_piece;

// Returns the piece that a column adds to a word whose lowest `bits_left` bits are still empty. The
// column's first `skipped_bits` bits have already been used.
GS_INLINE gs_piece gs_piece_of(const gs_column *column, unsigned skipped_bits, unsigned bits_left) {
    const unsigned available = column->bit_count - skipped_bits;
    const unsigned count = available < bits_left ? available : bits_left;
    const gs_piece piece = {column->shift + available - count, count, bits_left - count};
    return piece;
}

GS_INLINE uint64_t gs_piece_bits(const gs_column *column, gs_piece piece, uint64_t rank) {
    return ((rank - column->least) >> piece.down & UINT64_MAX >> (64 - piece.count)) << piece.up;
}

// Fills in a spread for each column. The survey ignores records->order.
cudaError_t gs_launch_survey(const gs_records *records, gs_spread *spreads, cudaStream_t stream);

GS_END_C
