// The enumeration sort is the quickest for a few thousand keys. It takes one launch and uses
// neither `scratch` nor `spare`, but its work is the square of the row length. It is always stable.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

// All rows together must have fewer than 2^31 keys.
cudaError_t gs_launch_enumeration_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
