// What is kept of a frame's spectrum.
#pragma once

#include "kernels/fft/frames.h"

GS_BEGIN_C

typedef enum { GS_COMPLEX, GS_POWER, GS_MAGNITUDE, GS_ANGLE, GS_PHASE } gs_measure;

// A packed array of [row_count][frames_per_row][bin_count] floats or doubles.
typedef struct {
    void *data;
    bool is_double;
    size_t row_count, frames_per_row, bin_count;
} gs_measures;

typedef struct {
    const void *data; // Complex: [row_count][frames_per_row][pitch].
    size_t frames_per_row;
    size_t pitch;
    size_t real_length; // Of the transform, if its input was real. Otherwise 0.
} gs_spectra;

// Each frame of `to` is the sum over `run_length` of those of `from`, or what remains of a row. If
// it has fewer bins than a real transform has, each power includes that of its mirror image.
// `measure` is not GS_COMPLEX, and a phase is an angle unwrapped along the bins.
cudaError_t gs_launch_measure(const gs_measures *to, const gs_spectra *from, gs_measure measure,
                              size_t frames_per_sum, cudaStream_t stream);

GS_END_C
