// Which steps a problem takes, on how much at a time, and where they keep what.
//
// A *batch* is a box of rows, and within them a *piece*: some of their frames. Its steps are:
//
//     pack -> frame -> cuFFT -> measure -> average ------------> copy to the result
//                        |                                   |
//                        `-> respond -> cuFFT -> overlap-add -'
//
// A fused kernel can take the place of those from the frames up to the measure or the signal. Any
// step that would change nothing is left out, and the last writes the result itself if it can.
#pragma once

#include "csrc/engine/boxes.h"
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

    bool joins_sources; // They are interleaved on the host, and cross the link as one array.
    bool packs[GS_SOURCE_COUNT];
    bool writes_frames;
    bool measures;
    bool copies;

    // Shrinking halves `max_frames` down to `min_frames`, and takes `min_rows` together.
    size_t max_frames, min_frames, min_rows;

    size_t depth; // How many buffers each array on the host has.
    gs_buffer buffers[GS_ARRAY_COUNT][GS_MAX_DEPTH];
    struct {
        size_t tables[GS_TABLE_COUNT], packed[GS_SOURCE_COUNT], spectra[GS_SOURCE_COUNT];
        size_t scratch, frames, measures, state, outcome, work_area;
    } offsets;
    size_t workspace_bytes;    // Without cuFFT's work area.
    gs_cached_plan cufft_plan; // Set once the plan is given to the engine.
} gs_spectra_plan;

// The fastest plan, and then the next best that takes less memory, if there is one.
void gs_plan_spectra(gs_spectra_plan *plan, const gs_spectra_problem *problem);
bool gs_shrink_spectra(gs_spectra_plan *plan);

static inline size_t gs_spectra_batch_count(const gs_spectra_plan *plan) {
    return plan->rows.count * plan->sweep_count * plan->piece_count;
}
