// The complex sort turns complex keys into 64-bit words, and hands those to the partition sort. It
// takes the rows that the partition sort takes, with up to 2^32 keys.
#pragma once

#include "kernels/sort/partition/launch.h"

GS_BEGIN_C

// Returns whether the sort can do without indices, by decoding the keys from the sorted words.
GS_INLINE bool gs_complex_sorts_codes(const gs_sort_params *params) {
    return params->codec.key_bytes == 8 && params->index_bytes == 0 && !params->is_stable;
}

// Describes the partition sort of the words, without its buffers.
GS_INLINE gs_sort_params gs_complex_word_sort(const gs_sort_params *params, size_t index_bytes) {
    gs_sort_params words = *params;
    words.codec = gs_make_codec(GS_KEY_UNSIGNED, sizeof(uint64_t), false);
    words.index_bytes = index_bytes;
    words.is_stable = false;
    return words;
}

// Offsets into the scratch, which opens with that of the partition sort.
typedef struct {
    size_t order; // 32-bit indices that are not the result.
    size_t array; // For complex128: the words of an argsort, or else a copy of the keys.
    size_t end;
} gs_complex_layout;

GS_INLINE gs_complex_layout gs_complex_layout_for(const gs_sort_params *params) {
    const size_t count = params->row_count * params->row_length;
    const bool is_wide = params->codec.key_bytes == 16;
    const bool has_indices = params->index_bytes > 0;
    const bool has_order = is_wide || (!has_indices && params->is_stable);
    const gs_sort_params to_result = gs_complex_word_sort(params, params->index_bytes);
    const gs_sort_params to_order = gs_complex_word_sort(params, sizeof(uint32_t));
    const size_t result_bytes = gs_partition_scratch_bytes(&to_result);
    const size_t order_bytes = has_order ? gs_partition_scratch_bytes(&to_order) : 0;

    gs_complex_layout at;
    at.order = gs_scratch_aligned(result_bytes > order_bytes ? result_bytes : order_bytes);
    at.array = at.order + (has_order ? gs_scratch_aligned(count * sizeof(uint32_t)) : 0);
    at.end = at.array + (is_wide ? count * (has_indices ? 8 : 16) : 0);
    return at;
}

GS_INLINE size_t gs_complex_scratch_bytes(const gs_sort_params *params) {
    return gs_complex_layout_for(params).end;
}

// Only complex64 uses `spare`. Its stable sort reads `keys` again at the end, so `spare` may then
// not be `keys`.
cudaError_t gs_launch_complex_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
