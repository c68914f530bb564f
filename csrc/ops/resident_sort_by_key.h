// A stable sort of 1-D device keys that reorders device arrays along with them.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/plan.h"
#include "csrc/ops/sorter.h"
#include "csrc/runtime/call.h"

typedef struct {
    gs_device_array keys; // One dimension.
    gs_codec codec;
    // Each has one record for each key along its first dimension. The keys may be among them.
    const gs_device_array *values;
    size_t value_count;
    gs_sort_tuning tuning;
} gs_resident_by_key_request;

// The budget and the plan's bytes include the results.
gs_plan gs_resident_by_key_plan(const gs_resident_by_key_request *request, size_t budget_bytes);

// The call has a result for each of the values, which is filled in C order.
gs_status gs_resident_by_key_run(const gs_resident_by_key_request *request, size_t budget_bytes,
                                 gs_call *call);
