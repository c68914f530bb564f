// The way from spectra back to a *signal*, which is rows of real or complex samples: a filter's
// response multiplies the spectra, and after the inverse transform the frames overlap and add.
#pragma once

#include "kernels/fft/frames.h"

GS_BEGIN_C

typedef struct {
    char *data; // Aligned to a part. Within a row, the parts are packed.
    bool is_double;
    bool is_complex;
    size_t row_count;
    ptrdiff_t row_stride_bytes;
    size_t row_length; // In samples.
} gs_signal;

// For each row, a filter's spectrum over the length of the transform, with all constant factors in
// it. For a real signal it has only the first half of the bins, and the last.
typedef struct {
    const char *data; // Aligned to a complex number.
    ptrdiff_t row_stride_bytes;
} gs_response;

// How the frames of a row make up its signal. Lengths and positions count samples.
typedef struct {
    size_t frame_count;
    size_t hop;
    size_t skip;   // A frame leaves out so many of its first samples,
    size_t length; // and adds the next so many to the signal.
    size_t start;  // Where the signal starts, from the first sample that the first frame adds.
    const void *weights; // NULL, or a weight for each part of a whole frame.

    // NULL, or a factor for each part of the sum. All *hops* of the sum that the same number of
    // frames cover have the same gains, so the table has only one of them: see gs_gains_of_hop.
    const void *gains;
    size_t first_hop; // The number of the first frame in the whole row, of which this is a piece.
    size_t omitted_hops; // How many hops the table lacks.
} gs_overlap;

// Returns how many frames, at most, add to one sample.
GS_INLINE size_t gs_overlap_depth(const gs_overlap *overlap) {
    return (overlap->length - 1) / overlap->hop + 1;
}

// Returns where the gains of a hop start in their table, in samples. `depth` is gs_overlap_depth.
GS_INLINE size_t gs_gains_of_hop(const gs_overlap *overlap, size_t depth, size_t hop_number) {
    const size_t number = overlap->first_hop + hop_number;
    const size_t repeats = number < depth ? 0 : number - (depth - 1);
    return (number - (repeats < overlap->omitted_hops ? repeats : overlap->omitted_hops)) *
           overlap->hop;
}

// Multiplies `frames_per_row` spectra of each of the signal's rows by that row's response, in
// place. Real frames have been transformed as `length` / 2 complex values, and are left fit for the
// inverse of that. One plan of cuFFT then serves both ways.
cudaError_t gs_launch_response(void *spectra, size_t frames_per_row, size_t length,
                               const gs_response *response, const gs_signal *signal,
                               cudaStream_t stream);

// Writes the signal from packed frames of `pitch` cells. A cell has `cell_parts` parts, of which a
// real signal takes the first. Each sum is added in the order of the frames.
cudaError_t gs_launch_overlap_add(const gs_signal *to, const void *frames, size_t pitch,
                                  size_t cell_parts, const gs_overlap *overlap,
                                  cudaStream_t stream);

GS_END_C
