// The network sort sorts short rows in registers. It takes one launch and uses neither `scratch`
// nor `spare`. It gives keys or indices, stable or not, but takes no complex keys.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

// Returns whether a key, with its position if it needs one, takes more than one register.
GS_INLINE bool gs_network_has_wide_items(const gs_sort_params *params) {
    const bool has_positions = params->index_bytes > 0 || params->is_stable;
    return params->codec.key_bytes > (has_positions ? 2U : 4U);
}

// Returns the longest row that fits in one block.
GS_INLINE size_t gs_network_max_length(const gs_sort_params *params) {
    return gs_network_has_wide_items(params) ? 4096 : 8192;
}

cudaError_t gs_launch_network_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
