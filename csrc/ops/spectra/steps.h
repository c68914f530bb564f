// Launches the steps of a plan, for host arrays and device arrays alike.
#pragma once

#include "csrc/ops/spectra/plan.h"

typedef struct {
    const gs_spectra_plan *plan;
    char *workspace;
    cudaStream_t stream;
} gs_spectra_steps;

// Before the first batch.
gs_status gs_begin_spectra(const gs_spectra_steps *steps);

// The batch's views are on the device. They come in order, since an average carries over.
gs_status gs_launch_spectra(const gs_spectra_steps *steps, const gs_spectra_batch *batch);

// Whether that writes the batch's result. An average's is written with its last piece.
bool gs_writes_result(const gs_spectra_plan *plan, const gs_spectra_batch *batch);
