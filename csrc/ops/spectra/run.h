// Runs a plan: through the pipeline for host arrays, and on its input's stream for device arrays.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/spectra/plan.h"
#include "csrc/runtime/call.h"

// A new result's pages are faulted in early. An `out` may be a file too large for that.
gs_status gs_spectra_run(const gs_spectra_request *request, bool is_result_new, size_t budget_bytes,
                         gs_call *call);

// The result is `out`, or if that is NULL the call's own. `budget_bytes` does not cover it.
gs_status gs_resident_spectra_run(gs_spectra_request *request, cudaStream_t stream,
                                  const gs_device_array *out, size_t budget_bytes, gs_call *call);
