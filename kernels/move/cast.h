// Converts numbers from one of NumPy's dtypes to another, to the bits that `astype` gives.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/sort/codec.h"

GS_BEGIN_C

// Neither type is a time. A complex number becomes only a complex number or a bool.
typedef struct {
    gs_codec from_codec, to_codec;
    const void *from;
    void *to;
    size_t count;
    // Set to 1 if a float is outside the range of its new type. NumPy warns of those, and for an
    // integer type its result depends on the processor.
    uint64_t *is_out_of_range;
} gs_cast;

cudaError_t gs_launch_cast(const gs_cast *cast, cudaStream_t stream);

GS_END_C
