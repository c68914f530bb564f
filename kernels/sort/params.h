// The parameters that every sort launcher takes. Launchers queue work on a stream, and never
// allocate or wait. Their scratch sizes are plain arithmetic, so that a call can be planned without
// a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/sort/codec.h"

// Describes a sort of each row of a packed array. Neither `row_count` nor `row_length` may be zero.
// Indices are always stable.
typedef struct {
    gs_codec codec;
    size_t row_count;
    size_t row_length;
    size_t index_bytes; // 0 to get the sorted keys; 4 or 8 to get their positions in the row.
    bool is_stable;     // For sorted keys: tied zeros and tied NaNs must keep their order.
    const void *keys;   // `keys`, `spare` and `result` are each aligned to one element.
    void *spare;  // Room for a copy of the keys, which the sort may overwrite. It may be `keys`.
    void *result; // The result must overlap neither `keys` nor `spare`.
    // An argsort also writes the sorted keys here, if its launcher offers that. Otherwise NULL.
    void *sorted_keys;
    // If its launcher offers that, an argsort also carries a value of 1, 2, 4 or 8 bytes with each
    // key. `result` may then be NULL. Both arrays are aligned to one value.
    size_t value_bytes;
    const void *values;
    void *sorted_values;
    void *scratch; // Aligned to 256 bytes.
} gs_sort_params;

GS_INLINE size_t gs_scratch_aligned(size_t bytes) {
    return (bytes + 255) / 256 * 256;
}

// The scratch of a merge argsort opens with a second array of keys and a second array of indices.
typedef struct {
    size_t indices_offset;
    size_t end_offset;
} gs_spare_arrays;

GS_INLINE gs_spare_arrays gs_spare_arrays_for(const gs_sort_params *params, size_t count) {
    const size_t key_bytes = params->index_bytes > 0 ? count * params->codec.key_bytes : 0;
    gs_spare_arrays spare = {gs_scratch_aligned(key_bytes), 0};
    spare.end_offset = spare.indices_offset + gs_scratch_aligned(count * params->index_bytes);
    return spare;
}
