// A stable sort of 1-D host keys that reorders other host arrays along with them.
#pragma once

#include "csrc/ops/plan.h"
#include "csrc/ops/sorter.h"
#include "csrc/runtime/call.h"

typedef struct {
    gs_view keys; // One dimension, not empty.
    gs_codec codec;
    bool returns_keys;
    // Not empty, each with one record for each key along its first dimension.
    const gs_view *values;
    size_t value_count;
    gs_sort_tuning tuning;
} gs_sort_by_key_request;

gs_plan gs_sort_by_key_plan(const gs_sort_by_key_request *request, size_t budget_bytes);

// `results` match the keys, if they are returned, and then the values.
gs_status gs_sort_by_key_run(const gs_sort_by_key_request *request, size_t budget_bytes,
                             const gs_view *results, gs_call *call);
