// Whether each string of one series is among those of another, the *tests*. The tests go into a
// hash table, where a slot holds one more than a test's row. A null equals nothing.
#pragma once

#include "kernels/tables/series.h"

GS_BEGIN_C

typedef struct {
    gs_series tests;
    gs_series elements;
    bool inverts;
    bool *matches;
    void *scratch;
    const uint64_t *alarm_word; // After an alarm, no string is read.
} gs_string_match;

// The table is at most half full, which keeps its searches short.
GS_INLINE unsigned gs_log_match_slots(size_t test_count) {
    return gs_bit_length(test_count) + 1;
}

// The scratch holds the length of the longest test, and then the slots.
GS_INLINE size_t gs_match_scratch_bytes(size_t test_count) {
    return sizeof(uint64_t) + (sizeof(uint32_t) << gs_log_match_slots(test_count));
}

cudaError_t gs_launch_match_strings(const gs_string_match *params, cudaStream_t stream);

GS_END_C
