// The times of a result's frames or samples. There can be as many as there are samples, so they are
// computed where the result is.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#include "kernels/portable.h"

GS_BEGIN_C

typedef struct {
    double first, step; // In samples. Both are multiples of a half, so that their sums are exact.
    double rate;
    double shift;
} gs_clock;

// The steps are SciPy's, and so are the bits.
GS_INLINE double gs_time_at(const gs_clock *clock, double index) {
    return (clock->first + index * clock->step) / clock->rate - clock->shift;
}

cudaError_t gs_launch_times(void *to, bool is_double, size_t count, const gs_clock *clock,
                            cudaStream_t stream);

GS_END_C
