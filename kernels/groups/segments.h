// Sorts the values within each group, in a time that hardly depends on the groups' sizes.
//
// A *segment* is a stretch that holds the right values in the wrong order. At first each group is
// one. A short segment is finished by enumeration: each value counts those that precede it. All the
// long segments together go through *rounds* of the ordinary argsort, by words that hold
//
//     the segment's number | the next bits of the value
//
// Values whose words tie form the next segments. A word has at least 42 bits of a value, so there
// are two rounds at most, and the second only if a long segment is still out of order.
#pragma once

#include "kernels/groups/values.h"

GS_BEGIN_C

// Up to this length, enumeration takes less time for each value than a round does.
#define GS_MAX_SHORT_SEGMENT 256

// Values as they are sorted: by rank, and then by tag. kernels/groups/values.cuh explains both.
typedef struct {
    uint64_t *ranks;
    uint32_t *tags;
} gs_entries;

// An entry of a long segment, and the place that it was taken from.
typedef struct {
    uint64_t rank;
    uint32_t tag;
    uint32_t place;
} gs_long_entry;

typedef struct {
    gs_entries entries;
    gs_heads heads; // Of the segments.
    const uint32_t *starts;
    unsigned sorted_bits; // What earlier rounds have taken of each value.

    gs_heads longs; // It marks each entry of a long segment.
    size_t long_count;
    gs_long_entry *long_entries;
    uint64_t *words;
    uint32_t *shuffle;
} gs_segment_round;

// Long segments start more than GS_MAX_SHORT_SEGMENT apart, so a start's upper bits number them.
GS_INLINE unsigned gs_value_bits_of(const gs_segment_round *round) {
    return 64 - gs_bit_length(round->long_count / GS_MAX_SHORT_SEGMENT | 1);
}

cudaError_t gs_launch_gather_entries(gs_entries entries, const gs_values *values,
                                     const gs_sorted_groups *groups, cudaStream_t stream);

// A round is the next three, with an argsort of `words` into `shuffle` before the last. That one
// marks the next round's segments in `heads`, and sets `is_unsorted` unless all are now in order.
cudaError_t gs_launch_mark_long_segments(const gs_segment_round *round, cudaStream_t stream);
cudaError_t gs_launch_make_segment_words(const gs_segment_round *round, cudaStream_t stream);
cudaError_t gs_launch_divide_segments(const gs_segment_round *round, const gs_heads *heads,
                                      uint32_t *is_unsorted, cudaStream_t stream);

// Writes all the entries to `sorted`. Long segments must be in order already.
cudaError_t gs_launch_finish_segments(const gs_segment_round *round, gs_entries sorted,
                                      cudaStream_t stream);

GS_END_C
