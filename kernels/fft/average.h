// Means and medians of powers, or of products of spectra, over frames. The frames arrive piece by
// piece, and the state does not grow with their number. Both averages give the same bits every
// time. A *column* is one bin of one row.
#pragma once

#include "kernels/fft/measure.h"

GS_BEGIN_C

// What becomes of a column's sum or median on its way to the result.
typedef struct {
    const double *earlier_sums; // NULL, or a term to add to each column's sum.
    bool is_coherence;          // Each four sums of GS_COHERENCE become their one ratio.
    double factor;
    bool in_decibels;
} gs_finish;

// Returns how many partial sums a mean keeps for each column. With few columns it keeps many, so
// that there are enough threads to fill the GPU.
GS_INLINE size_t gs_mean_slice_count(size_t column_count) {
    size_t count = 1;
    while (count < 256 && count * column_count < ((size_t)1 << 17)) {
        count *= 2;
    }
    return count;
}

// Returns a size of state that is enough for any number of columns up to `column_count`.
GS_INLINE size_t gs_mean_state_bytes(size_t column_count) {
    const size_t sliced = column_count < 1024 ? 256 * column_count : (size_t)1 << 18;
    return (column_count > sliced ? column_count : sliced) * sizeof(double);
}

// Adds one piece's powers to the partial sums in `state`, which are doubles. The first piece
// overwrites the state, so the caller need not clear it.
cudaError_t gs_launch_add_to_mean(void *state, const gs_measures *powers, bool is_first,
                                  cudaStream_t stream);

// Returns the partial sums in `state`, as the frames of one long row.
GS_INLINE gs_measures gs_partial_sums(void *state, size_t column_count) {
    const gs_measures sums = {state, true, 1, gs_mean_slice_count(column_count), column_count};
    return sums;
}

// Adds up the frames of `sums`, which are the partial sums, or else all the powers if they are no
// more. `to` has one frame for each row, in either precision.
cudaError_t gs_launch_finish_mean(const gs_measures *to, const gs_measures *sums,
                                  const gs_finish *finish, cudaStream_t stream);

// A median is found by radix selection, from the most significant digit down. Each digit takes one
// pass over all the pieces.
#define GS_MEDIAN_DIGIT_BITS 4

GS_INLINE size_t gs_median_pass_count(bool is_double) {
    return (is_double ? 64U : 32U) / GS_MEDIAN_DIGIT_BITS;
}

// For each of its two middle values, a column's state holds the digits found so far, the count of
// powers below those digits, and a count for each possible next digit. It also holds a count of
// NaNs.
GS_INLINE size_t gs_median_state_bytes(size_t column_count) {
    return column_count * (2 * (2 + (1 << GS_MEDIAN_DIGIT_BITS)) + 1) * sizeof(long long);
}

// Counts a piece's digits. The state must be zeros before the first pass.
cudaError_t gs_launch_count_for_median(void *state, const gs_measures *powers, size_t pass,
                                       cudaStream_t stream);

// Chooses this pass's digit. The last pass also writes each column's median.
cudaError_t gs_launch_end_median_pass(const gs_measures *to, void *state, size_t frame_count,
                                      size_t pass, const gs_finish *finish, cudaStream_t stream);

GS_END_C
