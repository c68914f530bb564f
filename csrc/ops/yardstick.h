// The benchmarks' yardstick for device arrays: plain CUB.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/runtime/call.h"

// Sorts packed `keys` as unsigned words, into the call's one result. The call's compute time runs
// from the first launch to the end of the work, with all memory allocated beforehand.
gs_status gs_plain_cub_sort(const gs_device_array *keys, gs_call *call);
