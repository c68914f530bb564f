// Reads a request into a problem, and checks that its options and its arrays agree.
#pragma once

#include "csrc/ops/spectra/problem.h"

// Returns false if the options and the arrays disagree.
bool gs_read_spectra(gs_spectra_problem *problem, const gs_request *request);
