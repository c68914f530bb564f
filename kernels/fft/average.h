// Averages of powers over frames that arrive piece by piece, in memory that does not grow with
// their number. Both give the same bits on every run. A *column* is one bin of one row.
#pragma once

#include "kernels/fft/measure.h"

GS_BEGIN_C

// A mean keeps this many running sums for each column, so that few columns fill the GPU too.
GS_INLINE size_t gs_mean_slice_count(size_t column_count) {
    size_t count = 1;
    while (count < 256 && count * column_count < ((size_t)1 << 17)) {
        count *= 2;
    }
    return count;
}

// Enough for any number of columns up to this.
GS_INLINE size_t gs_mean_state_bytes(size_t column_count) {
    const size_t sliced = column_count < 1024 ? 256 * column_count : (size_t)1 << 18;
    return (column_count > sliced ? column_count : sliced) * sizeof(double);
}

// Adds a piece to the sums, which are doubles. The first piece starts them.
cudaError_t gs_launch_add_to_mean(void *state, const gs_measures *powers, bool is_first,
                                  cudaStream_t stream);

// Writes each column's sum times `factor`. `to` has one frame for each row.
cudaError_t gs_launch_finish_mean(const gs_measures *to, const void *state, double factor,
                                  cudaStream_t stream);

// A median is found digit by digit, from the top, with one pass over all the pieces for each.
#define GS_MEDIAN_DIGIT_BITS 4

GS_INLINE size_t gs_median_pass_count(bool is_double) {
    return (is_double ? 64U : 32U) / GS_MEDIAN_DIGIT_BITS;
}

// For each of the two middle values: its digits so far, the count of all that are below those, and
// a count for each next digit. And a count of NaNs.
GS_INLINE size_t gs_median_state_bytes(size_t column_count) {
    return column_count * (2 * (2 + (1 << GS_MEDIAN_DIGIT_BITS)) + 1) * sizeof(long long);
}

// Counts a piece's digits. The state must be zeros before the first pass.
cudaError_t gs_launch_count_for_median(void *state, const gs_measures *powers, size_t pass,
                                       cudaStream_t stream);

// Settles a digit. After the last, writes each column's median times `factor`.
cudaError_t gs_launch_end_median_pass(const gs_measures *to, void *state, size_t frame_count,
                                      size_t pass, double factor, cudaStream_t stream);

GS_END_C
