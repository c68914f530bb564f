// Moving one array to the device, or back.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/plan.h"
#include "csrc/runtime/call.h"

// Fills the call's one result with `source`, in C order.
gs_status gs_upload_run(const gs_view *source, gs_call *call);

gs_plan gs_download_plan(const gs_device_array *source);

// `result` has as many bytes as `source`, which is not empty. Both are taken in C order.
gs_status gs_download_run(const gs_device_array *source, const gs_view *result, gs_call *call);
