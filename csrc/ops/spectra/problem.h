// One problem describes every function of gpusort.fft and gpusort.signal: cut rows of samples into
// frames, transform each, keep some measure of its spectrum, and perhaps average over the frames.
//
// A plain transform has one frame to a row. In a conversion each sample is a frame, so that a long
// row can be cut anywhere.
#pragma once

#include "csrc/runtime/cufft.h"
#include "csrc/runtime/view.h"
#include "kernels/fft/measure.h"

typedef enum {
    GS_NO_TRANSFORM,
    GS_FORWARD,
    GS_FORWARD_REAL,
    GS_INVERSE,
    GS_INVERSE_REAL,
} gs_transform;

typedef enum { GS_NO_AVERAGE, GS_MEAN, GS_MEDIAN } gs_average;

// gs_spectra_tuning explains them. Only tests change them.
typedef struct {
    size_t min_batch_bytes;
    size_t max_batch_bytes;
    size_t min_stretch_bytes;
    size_t max_workspace_bytes;
    size_t max_batch_frames;
    size_t max_frames_per_sum;
    size_t fuses;
} gs_spectra_thresholds;

extern gs_spectra_thresholds gs_spectra_tuning;

typedef struct {
    // Neither is empty, and they have one or more dimensions of rows, the slowest first.
    gs_view samples; // [rows...][the transform's axes][parts]
    gs_view result;  // [rows...][frames, or 1 for an average][the transform's axes]
    int rank;
    size_t lengths[GS_MAX_RANK];

    // Along the last axis. Shorter outer axes are padded with zeros too.
    size_t frame_length;
    size_t hop;
    size_t frame_count;

    gs_front_end front; // Its window is in host memory.
    gs_transform transform;
    bool conjugates; // The half spectrum of a real transform, whether it goes in or comes out.
    gs_measure measure;
    gs_average average;
    double average_factor; // Multiplies the sum or the median.

    int device;
    bool are_samples_resident;
    bool is_result_resident;
} gs_spectra_problem;

// Puts the views in the form above. They come with the caller's dimensions, which `axes` names, and
// then one for the parts and one for the frames. Returns false if they do not match the problem.
bool gs_arrange_spectra(gs_spectra_problem *problem, const int *axes);

static inline bool gs_is_resident(const gs_spectra_problem *problem) {
    return problem->are_samples_resident && problem->is_result_resident;
}

// The dimensions of rows come before this one. In the result, it counts the frames.
static inline int gs_first_axis_dim(const gs_spectra_problem *problem) {
    return problem->samples.ndim - 1 - problem->rank;
}

static inline size_t gs_last_length(const gs_spectra_problem *problem) {
    return problem->lengths[problem->rank - 1]; // NOLINT(clang-analyzer-security.ArrayBound)
}

static inline size_t gs_sample_bytes(const gs_spectra_problem *problem) {
    return problem->samples.element_bytes * gs_part_count(&problem->front);
}

// The samples under so many frames.
static inline size_t gs_frames_span(const gs_spectra_problem *problem, size_t frame_count) {
    return (frame_count - 1) * problem->hop + problem->frame_length;
}

size_t gs_result_element_bytes(const gs_spectra_problem *problem);
