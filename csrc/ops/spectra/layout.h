// The parts of a plan that follow from the problem and from the size of its batches.
#pragma once

#include "csrc/ops/spectra/plan.h"

// Chooses between the fused kernels and cuFFT, whatever the batches.
void gs_choose_transform(gs_spectra_plan *plan);

// Chooses the other steps and lays out the workspace, once the batches and the depth are set.
void gs_lay_out_spectra(gs_spectra_plan *plan);
