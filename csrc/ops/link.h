// The benchmarks' two yardsticks: the link alone, and the pipeline with nothing to compute.
#pragma once

#include "csrc/runtime/call.h"

typedef struct {
    double upload_bytes_per_second;
    double download_bytes_per_second;
} gs_link_rates;

// The best of a few copies of `bytes` between pinned memory and the device, checked on return.
gs_status gs_measure_link(size_t bytes, gs_link_rates *rates, gs_call *call);

// Uploads all of `source`, then downloads it into `result`, which has the same shape and width.
gs_status gs_round_trip(const gs_view *source, const gs_view *result, gs_call *call);
