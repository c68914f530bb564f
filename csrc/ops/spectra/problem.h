// One problem describes every function of gpusort.fft and gpusort.signal: cut rows of samples into
// frames and transform each. Then either keep some measure of each spectrum, and perhaps average
// over the frames; or go back to a signal, by a *synthesis*.
//
// A plain transform has one frame to a row. In a conversion each sample is a frame, so that a long
// row can be cut anywhere.
#pragma once

#include "csrc/engine/operation.h"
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

typedef enum {
    GS_NO_SYNTHESIS,
    GS_OVERLAP_ADD, // The input is spectra, and a frame is all those that add to one hop.
    GS_FILTER,      // The transform is followed by a response, and by its own inverse.
    GS_RESAMPLE,    // There is no transform, and a frame is one period of a polyphase filter.
} gs_synthesis;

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

// The operands, in their order. Only GS_SAMPLES and GS_OUTPUT are always given. All have the same
// dimensions of rows, the slowest first, and then those that are shown here.
typedef enum {
    GS_SAMPLES, // [the transform's axes][parts], or for overlap-add [spectra][bins][parts]
    GS_PARTNER, // Likewise: the second samples of a cross measure, or a filter's response.
    // A *stream* is a mean that goes on from one request to the next. Its operands are on the
    // device.
    GS_HEAD,   // Samples that come before GS_SAMPLES, and that no frame has yet finished with.
    GS_SUMS,   // The doubles so far. The result is these with the new frames added.
    GS_OUTPUT, // [frames, or 1 for an average][the transform's axes], or for a signal [samples][1]
    GS_TAIL,   // A frame's worth of room, which starts with the head for the next request.
    GS_ARRAY_COUNT,
} gs_spectra_role;

// The samples and their partner are the *sources*.
#define GS_SOURCE_COUNT 2

// Which entries of the dimension after the rows belong to a frame: `length` of them, from
// number * hop - lead on, as far as they exist. An array that is not cut has a hop of 0.
typedef struct {
    size_t hop, length, lead;
    size_t mirrored;  // Frames that reach past an end also need so many entries at that end.
    size_t remainder; // The last frame also needs so many entries after it.
} gs_cut;

typedef struct {
    bool is_given;
    bool is_resident;
    gs_view view; // It is not empty.
    gs_cut cut;
} gs_spectra_array;

// The problem's small tables. Tables 0 and 1 are the windows of the two sources.
typedef enum { GS_WEIGHTS = GS_SOURCE_COUNT, GS_GAINS, GS_TABLE_COUNT } gs_spectra_table;

typedef struct {
    gs_spectra_array arrays[GS_ARRAY_COUNT];
    int row_ndim;
    gs_table tables[GS_TABLE_COUNT];

    gs_transform transform;
    int rank;
    size_t lengths[GS_MAX_RANK];
    // What a transform takes from the last axis. Shorter outer axes are padded with zeros too.
    size_t frame_length;
    size_t frame_count;
    gs_front_end fronts[GS_SOURCE_COUNT]; // Their windows are in host memory.
    bool conjugates; // The half spectrum of a real transform, whether it goes in or comes out.

    gs_measure measure;
    gs_average average;
    double average_factor; // Multiplies the sum or the median.
    bool in_decibels;

    gs_synthesis synthesis;
    size_t added_length;
    size_t phase_shift;

    int device;
} gs_spectra_problem;

static inline bool gs_is_resident(const gs_spectra_problem *problem) {
    bool is_resident = true;
    for (int role = 0; role < GS_ARRAY_COUNT; role++) {
        is_resident &= problem->arrays[role].is_resident || !problem->arrays[role].is_given;
    }
    return is_resident;
}

static inline bool gs_is_double(const gs_spectra_problem *problem) {
    return problem->fronts->is_double;
}

static inline bool gs_is_cross(const gs_spectra_problem *problem) {
    return problem->measure == GS_CROSS || problem->measure == GS_COHERENCE;
}

// How many of the sources are cut into frames and transformed.
static inline unsigned gs_framed_source_count(const gs_spectra_problem *problem) {
    return gs_is_cross(problem) ? 2 : 1;
}

static inline size_t gs_length_along(const gs_spectra_problem *problem, int axis) {
    return problem->lengths[axis]; // NOLINT(clang-analyzer-security.ArrayBound)
}

static inline size_t gs_last_length(const gs_spectra_problem *problem) {
    return gs_length_along(problem, problem->rank - 1);
}

// The length of the dimension that is cut, or 0 if the array is not given.
static inline size_t gs_cut_length(const gs_spectra_problem *problem, gs_spectra_role role) {
    const gs_spectra_array *array = &problem->arrays[role];
    return array->is_given ? array->view.shape[problem->row_ndim] : 0;
}

// Returns how many entries `frame_count` consecutive frames cover.
static inline size_t gs_span_of_frames(const gs_cut *cut, size_t frame_count) {
    return (frame_count - 1) * cut->hop + cut->length;
}

static inline size_t gs_bins_per_line(const gs_spectra_problem *problem) {
    const gs_view *result = &problem->arrays[GS_OUTPUT].view;
    return result->shape[result->ndim - 1];
}

// Whether any frame of a source reaches past an end of its row, and of the head before that.
bool gs_has_edges(const gs_spectra_problem *problem, gs_spectra_role source);

bool gs_is_result_complex(const gs_spectra_problem *problem);
size_t gs_result_element_bytes(const gs_spectra_problem *problem);
