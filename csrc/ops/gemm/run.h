// Runs a product: through the pipeline for host arrays, and on the stream of `a` for device arrays.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/gemm/plan.h"
#include "csrc/runtime/call.h"

typedef struct {
    gs_gemm_request request;
    cudaStream_t streams[GS_OPERAND_COUNT]; // Where producers may have work queued.
} gs_gemm_task;

// A new result on the device is the call's own, and `budget_bytes` does not cover it. On the host,
// the result may be c, and overlaps nothing else.
gs_status gs_gemm_run(gs_gemm_task *task, size_t budget_bytes, gs_call *call);
