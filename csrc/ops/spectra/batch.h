// What each batch of a plan takes of the problem's arrays, and how kernels see that.
#pragma once

#include "csrc/ops/spectra/plan.h"

// A batch's share of one array.
typedef struct {
    gs_view view;    // In the form of the problem's.
    size_t first;    // Where the view starts, along the dimension that is cut.
    ptrdiff_t start; // Where the batch's first frame starts, from there.
} gs_share;

typedef struct {
    gs_share shares[GS_ARRAY_COUNT]; // Only those of the given arrays are set.
    size_t row_count;
    size_t first_frame;
    size_t frame_count;
    size_t piece;
    size_t sweep;
} gs_spectra_batch;

void gs_find_spectra_batch(const gs_spectra_plan *plan, size_t index, gs_spectra_batch *batch);

// A batch whose shares are as long as any, and so no more regular. Only their layouts have meaning.
void gs_model_spectra_batch(const gs_spectra_plan *plan, gs_spectra_batch *batch);

// Whether the batch writes its result. An average's is written with its last piece.
bool gs_writes_result(const gs_spectra_plan *plan, const gs_spectra_batch *batch);

// Whether both sources are on the host, alike in layout, and closer together than their samples.
bool gs_are_interleaved(const gs_spectra_problem *problem);

// Returns a view of a batch's interleaved sources, which has a first dimension for the two.
gs_view gs_joint_sources(const gs_spectra_problem *problem, const gs_spectra_batch *batch);

// Points the batch's sources into `joint`, which has that form.
void gs_split_sources(const gs_spectra_problem *problem, const gs_view *joint,
                      gs_spectra_batch *batch);

// Whether kernels can take an array's share as it lies: as lines that are packed, evenly spaced,
// and aligned to `word_bytes`. It gives their stride.
bool gs_are_plain_lines(const gs_spectra_problem *problem, gs_spectra_role role,
                        const gs_view *share, size_t word_bytes, ptrdiff_t *stride_bytes);

// Returns a source's share when packed at `data`, with its outer axes padded and room before it for
// `head_length` samples.
gs_view gs_packed_source(const gs_spectra_problem *problem, const gs_view *share,
                         size_t head_length, char *data);

// The frames that kernels see in a source's share, but for where they and the window lie.
gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch,
                       gs_spectra_role source);
