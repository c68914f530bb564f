// Which steps a request takes, on how much at a time, and where they keep what.
//
// A *batch* is a box of rows, and within them a *piece*: some of their frames. Its steps are:
//
//     pack -> frame -> cuFFT -> measure -> average -> copy to the result
//              `--- or fused ---'
//
// Any that would change nothing is left out, and the last writes the result itself if it can.
#pragma once

#include "csrc/ops/lanes.h"
#include "csrc/ops/plan.h"
#include "csrc/ops/rows.h"
#include "csrc/ops/spectra/request.h"

typedef struct {
    const gs_spectra_request *request;

    bool is_fused;
    bool uses_cufft;
    gs_cufft_shape cufft; // Its count is that of a whole batch.
    size_t box_lines;     // The product of the outer axes' lengths.
    size_t padded_length; // Of a line on its way into the transform.
    size_t pitch;         // Of a line that comes out, in cells.
    size_t cell_bytes;

    gs_batching rows;
    size_t frames_per_piece;
    size_t piece_count;
    size_t sweep_count; // How often each piece is computed. A median may need several sweeps.
    size_t run_length;  // The frames in each sum of powers.

    bool packs;
    bool writes_frames;
    bool measures;
    bool copies;

    gs_lanes lanes;
    struct {
        size_t window, packed, scratch, frames, spectra, measures, state, averages, work_area;
    } offsets;
    size_t workspace_bytes; // Without cuFFT's work area.
    size_t device_bytes;    // With a bound on that and on its tables.
} gs_spectra_plan;

// A new result's memory is the caller's to count.
void gs_plan_spectra(gs_spectra_plan *plan, const gs_spectra_request *request, size_t budget_bytes);

gs_plan gs_describe_spectra_plan(const gs_spectra_plan *plan);

typedef struct {
    gs_view samples; // In the forms of the request's.
    gs_view result;
    size_t row_count;
    size_t frame_count;
    size_t piece;
    size_t sweep;
} gs_spectra_batch;

size_t gs_spectra_batch_count(const gs_spectra_plan *plan);
gs_spectra_batch gs_spectra_batch_at(const gs_spectra_plan *plan, size_t index);

// With what is on the host as it lies in a lane, having crossed the link in its memory order.
gs_spectra_batch gs_spectra_batch_in_lane(const gs_spectra_plan *plan,
                                          const gs_spectra_batch *batch, gs_lane lane);

// Whether kernels can read `samples`, a batch's, as they lie. If so, gives the stride of its lines.
bool gs_are_plain_lines(const gs_view *samples, ptrdiff_t *stride_bytes);

// The frames that kernels see in a batch, but for where they and the window lie.
gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch);

// Where a batch's outer axes have been padded.
gs_view gs_padded_samples(const gs_spectra_plan *plan, const gs_view *samples, char *data);

static inline size_t gs_window_bytes(const gs_spectra_request *request) {
    const gs_front_end *front = &request->front;
    return front->window ? request->frame_length * gs_part_count(front) * gs_real_bytes(front) : 0;
}

static inline size_t gs_bins_per_line(const gs_spectra_request *request) {
    return request->result.shape[request->result.ndim - 1];
}
