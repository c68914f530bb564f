// Runs a plan: on the samples' stream if all is on the device, and otherwise through the pipeline.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/spectra/plan.h"
#include "csrc/runtime/call.h"

typedef struct {
    gs_spectra_request request;
    gs_device_array samples; // As the caller has them, wherever they are.
    gs_device_array result;
    // A new one on the device is the call's own. A new one on the host has its pages faulted in
    // early, while an `out` may be a file too large for that.
    bool is_result_new;
} gs_spectra_task;

// `budget_bytes` does not cover a new result.
gs_status gs_spectra_run(gs_spectra_task *task, size_t budget_bytes, gs_call *call);
