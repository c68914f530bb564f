// The radix sort runs CUB's sort on one row after another, for the indices of 1- and 2-byte keys.
// Such keys need only one or two radix passes, which the partition sort cannot match. Rows may have
// up to 2^32 keys.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

// CUB reports the scratch that it needs only in a process that has a CUDA context, so this function
// gives an upper bound for all cards. If the bound were ever too small, CUB would refuse to start.
GS_INLINE size_t gs_cub_scratch_bytes(const gs_sort_params *params) {
    // CUB's one-sweep sort takes 1 KiB for each tile in a portion, and its tiles have at least
    // `tile_keys` keys.
    const size_t portion = (size_t)1 << 28;
    const size_t tile_keys = 4096;
    const size_t tiles =
        (params->row_length < portion ? params->row_length : portion) / tile_keys + 1;
    const size_t one_sweep_bytes = tiles * 1024 + (params->row_length / portion + 2) * 32768;
    // Before Hopper, CUB uses its older sort, whose histograms grow with the card and not the row.
    const size_t histogram_bytes = (size_t)16 << 20;
    return one_sweep_bytes > histogram_bytes ? one_sweep_bytes : histogram_bytes;
}

GS_INLINE size_t gs_radix_scratch_bytes(const gs_sort_params *params) {
    return gs_spare_arrays_for(params, params->row_length).end_offset +
           gs_cub_scratch_bytes(params);
}

cudaError_t gs_launch_radix_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
