// result = alpha a b^T + beta c, for float32 arrays that are all on the host or all on the device.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/view.h"

typedef enum { GS_A, GS_B, GS_C, GS_RESULT, GS_OPERAND_COUNT } gs_operand;

// gs_default_gemm_tuning explains them.
typedef struct {
    size_t min_panel_bytes;
    size_t max_panel_bytes;
    size_t max_panel_terms;
    size_t max_panel_side;
    size_t max_panel_depth;
    size_t max_panel_count;
    size_t kernel;
    size_t slice_count;
} gs_gemm_tuning;

// The value of `kernel` that forces the split product. Each from 1 up to it forces the
// gs_fma_kernel that is one less.
#define GS_FORCE_SPLIT 5

extern const gs_gemm_tuning gs_default_gemm_tuning;

typedef struct {
    // Each is [batch...][rows][columns], with the same one or more dimensions of batch, and a
    // stride of 0 where it is broadcast. a is m by k, b is n by k, and m is at least n. Only k may
    // be 0.
    gs_view operands[GS_OPERAND_COUNT];
    float alpha, beta; // With a beta of 0, c is the result.
    bool may_split;
    bool is_resident;
    bool is_result_new;
    gs_gemm_tuning tuning;
} gs_gemm_request;

// Puts operands that have the shapes of numpy.matmul's in the form above, with as few dimensions of
// batch as it can. Returns false if they do not match, or the result is empty.
bool gs_arrange_gemm(gs_gemm_request *request);

// True if a and b are the same view on the device, so that half of the sums give all the result.
bool gs_gemm_is_symmetric(const gs_gemm_request *request);

static inline int gs_batch_ndim(const gs_gemm_request *request) {
    return request->operands[GS_A].ndim - 2;
}

// NOLINTBEGIN(clang-analyzer-security.ArrayBound): matrices have two dimensions or more.
static inline size_t gs_rows_of(const gs_view *matrices) {
    return matrices->shape[matrices->ndim - 2];
}

static inline size_t gs_columns_of(const gs_view *matrices) {
    return matrices->shape[matrices->ndim - 1];
}
// NOLINTEND(clang-analyzer-security.ArrayBound)
