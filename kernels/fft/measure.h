// A *measure* is what is kept of each bin of a spectrum: its power, magnitude, angle or phase. The
// launcher here computes measures from the complex spectra that cuFFT writes.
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
    size_t real_length; // The transform's length if its input was real, and otherwise 0.
} gs_spectra;

// Writes the measure of each bin. `measure` must not be GS_COMPLEX. A phase is an angle that is
// unwrapped along the bins.
//
// For powers, each frame of `to` is the sum of `frames_per_sum` frames of `from`, or of the frames
// that remain in the row. If `to` holds only one side of a real transform, each power includes the
// power of its mirror image.
cudaError_t gs_launch_measure(const gs_measures *to, const gs_spectra *from, gs_measure measure,
                              size_t frames_per_sum, cudaStream_t stream);

GS_END_C
