// result = alpha a b^T + beta c, in the form that the planner takes.
#pragma once

#include "csrc/engine/operand.h"
#include "csrc/runtime/card.h"

typedef enum { GS_A, GS_B, GS_C, GS_RESULT, GS_ROLE_COUNT } gs_gemm_role;

// gs_gemm_tuning explains them. Only tests change them.
typedef struct {
    size_t min_panel_bytes;
    size_t max_panel_bytes;
    size_t max_panel_terms;
    size_t max_panel_side;
    size_t max_panel_depth;
    size_t max_panel_count;
    size_t kernel;
    size_t slice_count;
} gs_gemm_thresholds;

// The value of `kernel` that forces the split product. Each from 1 up to it forces the
// gs_fma_kernel that is one less.
#define GS_FORCE_SPLIT 5

extern gs_gemm_thresholds gs_gemm_tuning;

typedef struct {
    // Each is [batch...][rows][columns], with the same one or more dimensions of batch, and a
    // stride of 0 where it is broadcast. a is m by k, b is n by k, and m is at least n. Only k may
    // be 0.
    gs_view operands[GS_ROLE_COUNT];
    const gs_operand *sources[GS_ROLE_COUNT]; // The request's own operand for each role.
    float alpha, beta;                        // With a beta of 0, c is the result.
    bool may_split;
    gs_card_speeds card;
} gs_gemm_problem;

// Puts operands that have the shapes of numpy.matmul's in the form above, with as few dimensions of
// batch as it can. Returns false if they do not match, or the result is empty.
bool gs_arrange_gemm(gs_gemm_problem *problem);

// True if a and b are the same view on the device, so that half of the sums give all the result.
bool gs_gemm_is_symmetric(const gs_gemm_problem *problem);

// If not, the operand is of narrower numbers, which are widened a panel at a time.
static inline bool gs_is_float32(const gs_operand *operand) {
    return operand->codec.kind == GS_KEY_FLOAT && operand->item_bytes == sizeof(float);
}

static inline int gs_batch_ndim(const gs_gemm_problem *problem) {
    return problem->operands[GS_A].ndim - 2;
}

// NOLINTBEGIN(clang-analyzer-security.ArrayBound): matrices have two dimensions or more.
static inline size_t gs_rows_of(const gs_view *matrices) {
    return matrices->shape[matrices->ndim - 2];
}

static inline size_t gs_columns_of(const gs_view *matrices) {
    return matrices->shape[matrices->ndim - 1];
}
// NOLINTEND(clang-analyzer-security.ArrayBound)
