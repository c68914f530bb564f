// The parts of a string's word, and where a round finds each string and its pivot.
#pragma once

#include "kernels/strings/round.h"
#include "kernels/tables/series.cuh"

namespace gs {

struct WordFormat {
    static constexpr uint64_t radix = 257;

    uint64_t middle;
    unsigned byte_count;
    unsigned side_shift;
    unsigned group_shift;
    uint64_t flip; // Reverses the order within a group.

    __device__ explicit WordFormat(const gs_string_round &round) {
        const uint64_t deepest = round.findings->deepest;
        middle = gs_middle_side(deepest);
        byte_count = greater(gs_spare_word_bits(&round, deepest), 0) / 8;
        side_shift = 8 * byte_count + GS_ENDING_BITS;
        group_shift = side_shift + gs_bit_length(2 * middle);
        flip = round.key.descending ? below_group() : 0;
    }

    __device__ uint64_t below_group() const {
        return UINT64_MAX >> (64 - group_shift);
    }

    // `rest` is what follows the bytes shared with the pivot. Each byte is a digit from 1 up, and 0
    // pads them, so a string precedes any that it starts.
    __device__ uint64_t word(uint64_t group, uint64_t side, gs_string rest) const {
        const size_t count = lesser<size_t>(rest.length, byte_count);
        const uint64_t loaded = count > 0 ? load_text(rest.data, count) : 0;
        uint64_t digits = 0;
        for (unsigned i = 0; i < byte_count; i++) {
            digits = digits * radix + (loaded >> 8 * i & 0xFF) + (i < count ? 1 : 0);
        }
        const uint64_t has_more = rest.length > byte_count ? 1 : 0;
        const uint64_t opening = group_shift < 64 ? group << group_shift : 0;
        return opening | ((side << side_shift | digits << 1 | has_more) ^ flip);
    }

    __device__ bool runs_on(uint64_t word) const {
        return ((word ^ flip) & 1) != 0;
    }

    // Returns the depth of the strings that have this word, which runs on.
    __device__ uint64_t depth_after(uint64_t word) const {
        const uint64_t side = ((word ^ flip) & below_group()) >> side_shift;
        return (side < middle ? side : 2 * middle - side) - 1 + byte_count;
    }
};

__device__ inline uint64_t group_and_depth(uint64_t group, uint64_t depth) {
    return group << GS_DEPTH_BITS | depth;
}

// A string that is not settled, and its pivot. A null is an empty string here.
struct Comparison {
    uint32_t group = 0;
    size_t depth = 0;
    bool is_null;
    bool is_pivot;
    gs_string string{};
    gs_string pivot{};

    __device__ Comparison(const gs_string_round &round, size_t i) {
        const bool is_first = round.number == 0;
        uint32_t start = 0;
        auto size = static_cast<uint32_t>(round.count);
        if (!is_first) {
            group = static_cast<uint32_t>(round.words[i] >> GS_DEPTH_BITS);
            depth = round.words[i] & ((uint64_t{1} << GS_DEPTH_BITS) - 1);
            start = round.group_starts[group];
            size = round.group_starts[group + 1] - start;
        }
        // Multiples of the golden ratio spread the pivots of successive rounds over a group.
        const uint32_t chosen = start + __umulhi((round.number + group + 1) * 0x9E3779B9U, size);
        const size_t row = is_first ? i : round.rows[i];
        const size_t pivot_row = is_first ? chosen : round.rows[chosen];
        const gs_series *series = &round.key.series;
        is_pivot = i == chosen;
        is_null = is_first && !gs_is_valid(series, row);
        if (!is_null) {
            string = gs_string_at(series, row);
        }
        if (!is_first || gs_is_valid(series, pivot_row)) {
            pivot = gs_string_at(series, pivot_row);
        }
    }

    // The two can share no more bytes than this.
    __device__ size_t limit() const {
        return lesser(string.length, pivot.length);
    }

    // Returns where the two first differ in the word at `place`, or `limit()` if they do not.
    __device__ size_t mismatch_at(size_t place) const {
        if (place >= limit()) {
            return limit();
        }
        const size_t count = lesser<size_t>(limit() - place, word_bytes);
        const uint64_t difference =
            load_text(string.data + place, count) ^ load_text(pivot.data + place, count);
        return difference == 0 ? limit()
                               : place + (gs_bit_length(difference & -difference) - 1) / 8;
    }
};

} // namespace gs
