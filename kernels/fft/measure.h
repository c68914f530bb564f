// A *measure* is what is kept of each bin of a spectrum: its power, magnitude, angle or phase, or
// its product with another spectrum's. The launchers here compute measures from complex spectra.
#pragma once

#include "kernels/fft/frames.h"

GS_BEGIN_C

typedef enum {
    GS_COMPLEX,
    GS_POWER,
    GS_MAGNITUDE,
    GS_ANGLE,
    GS_PHASE,
    GS_CROSS,     // Two numbers for each bin: the conjugate of one spectrum, times the other.
    GS_COHERENCE, // Four: those, and the power of each spectrum.
} gs_measure;

GS_INLINE size_t gs_numbers_per_bin(gs_measure measure) {
    if (measure == GS_COHERENCE) {
        return 4;
    }
    return measure == GS_COMPLEX || measure == GS_CROSS ? 2 : 1;
}

// A packed array of [row_count][frames_per_row][bin_count] floats or doubles. Where a measure has
// several numbers, each counts as a bin.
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

// Writes the power, magnitude, angle or phase of each bin, and the first two perhaps in decibels. A
// phase is an angle that is unwrapped along the bins.
//
// For powers, each frame of `to` is the sum of `frames_per_sum` frames of `from`, or of the frames
// that remain in the row. If `to` holds only one side of a real transform, each power includes the
// power of its mirror image.
cudaError_t gs_launch_measure(const gs_measures *to, const gs_spectra *from, gs_measure measure,
                              bool in_decibels, size_t frames_per_sum, cudaStream_t stream);

// Two sets of spectra of one shape. The power of each counts in only so many of a row's frames.
typedef struct {
    gs_spectra spectra[2];
    size_t powered_frames[2];
} gs_spectrum_pairs;

// Writes GS_CROSS or GS_COHERENCE, which are summed and folded as powers are.
cudaError_t gs_launch_cross_measure(const gs_measures *to, const gs_spectrum_pairs *from,
                                    gs_measure measure, size_t frames_per_sum, cudaStream_t stream);

GS_END_C
