// Launches the steps of a plan, for host arrays and device arrays alike.
#pragma once

#include "csrc/ops/spectra/batch.h"

typedef struct {
    const gs_spectra_plan *plan;
    const gs_spectra_batch *batch; // Its shares are on the device.
    char *workspace;
    cudaStream_t stream;
} gs_spectra_steps;

// Batches come in order, since an average carries over.
gs_status gs_launch_spectra(const gs_spectra_steps *steps);

// Only the files that launch the steps use the functions below.

// Returns where one of the problem's tables has been put, or NULL if it has none.
static inline const void *gs_table_at(const gs_spectra_steps *steps, unsigned table) {
    const gs_spectra_plan *plan = steps->plan;
    return plan->problem->tables[table].data ? steps->workspace + plan->offsets.tables[table]
                                             : NULL;
}

// Packs a source's share if it must, and gives the view that kernels are to read.
gs_status gs_pack_source(const gs_spectra_steps *steps, gs_spectra_role source, gs_view *lines);

// Likewise, and tells where the frames are. It also writes a stream's tail.
gs_status gs_find_frames(const gs_spectra_steps *steps, gs_spectra_role source, gs_frames *frames);

// Frames the samples if it must, and leaves their transforms at `to`.
gs_status gs_transform_with_cufft(const gs_spectra_steps *steps, const gs_frames *frames, char *to);

// Leaves a source's spectra at `to`, or its powers if the plan needs no step to measure them.
gs_status gs_transform_source(const gs_spectra_steps *steps, gs_spectra_role source, char *to);

// Each of these writes the batch's result to `outcome`.
gs_status gs_measure_spectra(const gs_spectra_steps *steps, const gs_view *outcome);
gs_status gs_synthesise(const gs_spectra_steps *steps, const gs_view *outcome);
