// sort and argsort of a device array along one axis.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/sort.h"

typedef struct {
    gs_device_array keys;
    int axis; // Or GS_FLATTENED, for a result of one dimension.
    gs_codec codec;
    bool is_stable;
    size_t index_bytes; // 0 to get the sorted keys; 8, or 4 if the rows allow it, to get indices.
    // Where sorted keys go, which may overlap the keys. If NULL, the call has one result instead,
    // which is filled in C order.
    const gs_device_array *out;
    bool may_clobber_keys; // They are a copy that was made for this call.
    gs_sort_tuning tuning;
} gs_resident_sort_request;

size_t gs_resident_sort_result_bytes(const gs_resident_sort_request *request);

// The budget and the plan's bytes include the call's result.
gs_plan gs_resident_sort_plan(const gs_resident_sort_request *request, size_t budget_bytes);

gs_status gs_resident_sort_run(const gs_resident_sort_request *request, size_t budget_bytes,
                               gs_call *call);
