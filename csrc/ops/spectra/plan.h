// Which steps a problem takes, on how much at a time, and where they keep what.
//
// A *batch* is a box of rows, and within them a *piece*: some of their frames. Its steps are:
//
//     pack -> frame -> cuFFT -> measure -> average -> copy to the result
//              `--- or fused ---'
//
// Any that would change nothing is left out, and the last writes the result itself if it can.
#pragma once

#include "csrc/engine/boxes.h"
#include "csrc/engine/operation.h"
#include "csrc/ops/spectra/problem.h"

typedef struct {
    const gs_spectra_problem *problem;

    bool is_fused;
    bool uses_cufft;
    gs_cufft_shape cufft; // Its count is that of a whole batch.
    size_t box_lines;     // The product of the outer axes' lengths.
    size_t padded_length; // Of a line on its way into the transform.
    size_t pitch;         // Of a line that comes out, in cells.
    size_t cell_bytes;

    gs_boxes rows;
    size_t frames_per_piece;
    size_t piece_count;
    size_t sweep_count;    // How often each piece is computed. A median may need several sweeps.
    size_t frames_per_sum; // The frames in each sum of powers.

    bool packs;
    bool writes_frames;
    bool measures;
    bool copies;

    // Shrinking halves `max_frames` down to `min_frames`, and takes `min_rows` together.
    size_t max_frames, min_frames, min_rows;

    size_t depth; // How many buffers each array on the host has.
    gs_buffer sample_buffers[GS_MAX_DEPTH];
    gs_buffer result_buffers[GS_MAX_DEPTH];
    struct {
        size_t window, packed, scratch, frames, spectra, measures, state, averages, work_area;
    } offsets;
    size_t workspace_bytes;    // Without cuFFT's work area.
    gs_cached_plan cufft_plan; // Set once the plan is given to the engine.
} gs_spectra_plan;

// The fastest plan, and then the next best that takes less memory, if there is one.
void gs_plan_spectra(gs_spectra_plan *plan, const gs_spectra_problem *problem);
bool gs_shrink_spectra(gs_spectra_plan *plan);

typedef struct {
    gs_view samples; // In the forms of the problem's.
    gs_view result;
    size_t row_count;
    size_t frame_count;
    size_t piece;
    size_t sweep;
} gs_spectra_batch;

size_t gs_spectra_batch_count(const gs_spectra_plan *plan);
gs_spectra_batch gs_spectra_batch_at(const gs_spectra_plan *plan, size_t index);

// Whether kernels can read `samples`, a batch's, as they lie. If so, gives the stride of its lines.
bool gs_are_plain_lines(const gs_view *samples, ptrdiff_t *stride_bytes);

// The frames that kernels see in a batch, but for where they and the window lie.
gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch);

// Where a batch's outer axes have been padded.
gs_view gs_padded_samples(const gs_spectra_plan *plan, const gs_view *samples, char *data);

static inline size_t gs_window_bytes(const gs_spectra_problem *problem) {
    const gs_front_end *front = &problem->front;
    return front->window ? problem->frame_length * gs_part_count(front) * gs_real_bytes(front) : 0;
}

static inline size_t gs_bins_per_line(const gs_spectra_problem *problem) {
    return problem->result.shape[problem->result.ndim - 1];
}
