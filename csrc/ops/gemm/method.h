// Chooses the kernel for a product, by estimates of its time on the card. They depend on nothing
// but the shape, the layout and the card's peak rates, so that the same input gives the same bits
// whatever else the card is doing.
#pragma once

#include "csrc/ops/gemm/problem.h"
#include "kernels/gemm/fma.h"

typedef struct {
    bool splits;
    gs_fma_choice fma; // If not.
} gs_gemm_method;

// For all of the problem's rows and columns, and `depth` of its k at a time.
gs_gemm_method gs_choose_gemm_method(const gs_gemm_problem *problem, size_t depth);

const char *gs_gemm_method_name(gs_gemm_method method);
