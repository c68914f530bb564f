// The counting sort takes keys of one or two bytes, in rows of any length. Such keys have few
// enough values to count each one. The sort gives no indices, and does not use `spare`.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

// A row's table has a 64-bit count for each code.
GS_INLINE size_t gs_counting_table_bytes(const gs_sort_params *params) {
    return sizeof(uint64_t) << 8 * params->codec.key_bytes;
}

// Rows go through in groups, whose tables stay within the cache of a large card.
GS_INLINE size_t gs_counting_group_rows(const gs_sort_params *params) {
    const size_t max_rows = ((size_t)32 << 20) / gs_counting_table_bytes(params);
    return params->row_count < max_rows ? params->row_count : max_rows;
}

#define GS_COUNTING_PAGE_COUNTS 256

// The tables, and after them a total for each page of counts.
GS_INLINE size_t gs_counting_scratch_bytes(const gs_sort_params *params) {
    const size_t bytes = gs_counting_group_rows(params) * gs_counting_table_bytes(params);
    return bytes + bytes / GS_COUNTING_PAGE_COUNTS;
}

cudaError_t gs_launch_counting_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
