// CUB's radix sort exactly as a program would call it, for the benchmarks to measure against.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#include "kernels/portable.h"

GS_BEGIN_C

// Sorts unsigned words of 1, 2, 4 or 8 bytes out of place. As in CUB, a NULL `scratch` only sets
// `scratch_bytes`.
cudaError_t gs_launch_plain_cub_sort(void *to, const void *from, size_t count, size_t word_bytes,
                                     void *scratch, size_t *scratch_bytes, cudaStream_t stream);

GS_END_C
