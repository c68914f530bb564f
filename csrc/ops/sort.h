// sort and argsort of a host array along one axis.
#pragma once

#include "csrc/ops/plan.h"
#include "csrc/ops/sorter.h"
#include "csrc/runtime/call.h"

// The axis that makes all the keys, in C order, one row.
#define GS_FLATTENED (-1)

typedef struct {
    gs_view keys; // Not empty.
    int axis;
    gs_codec codec;
    gs_sort_goal goal;
    // The result shares memory with the keys. That is allowed only if the plan has one batch.
    bool in_place;
    gs_sort_tuning tuning;
} gs_sort_request;

gs_plan gs_sort_plan(const gs_sort_request *request, size_t budget_bytes);

// `result` has the keys' shape, and holds keys or aligned int64 indices.
gs_status gs_sort_run(const gs_sort_request *request, size_t budget_bytes, const gs_view *result,
                      gs_call *call);
