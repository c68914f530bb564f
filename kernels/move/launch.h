// Launchers that rearrange bytes on the device without looking at them.
// Sizes are not zero, buffers are aligned to their words, and `from` and `to` do not overlap.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#include "kernels/indices.h"
#include "kernels/move/copy.h"

GS_BEGIN_C

// Copies at nearly the speed of a contiguous copy, even when it transposes. The arrays need no
// alignment.
cudaError_t gs_launch_copy(const gs_copy *copy, cudaStream_t stream);

// to[r][i] = from[r][order[r][i]], for the first `to_length` entries in each row of the order.
typedef struct {
    void *to;
    const void *from;
    gs_indices order; // If order.data is NULL, the records keep their places.
    size_t row_count;
    size_t to_length;
    size_t from_length;
    size_t order_length;
    // The widths of a record on each side. They may differ only for indices, which are converted.
    size_t to_bytes;
    size_t from_bytes;
} gs_gather;

// Describes a gather of all `length` records of one row.
GS_INLINE gs_gather gs_plain_gather(void *to, const void *from, gs_indices order, size_t length,
                                    size_t record_bytes) {
    const gs_gather gather = {to,     from,   order,        1,           length,
                              length, length, record_bytes, record_bytes};
    return gather;
}

// Returns the number of the record in `from` that goes to column i of `row`.
GS_INLINE size_t gs_gather_source(const gs_gather *gather, size_t row, size_t i) {
    const size_t entry = row * gather->order_length + i;
    return row * gather->from_length +
           (gather->order.data ? gs_load_index(gather->order, entry) : i);
}

cudaError_t gs_launch_gather(const gs_gather *gather, cudaStream_t stream);

// Adds `origin` to each position, which turns positions within a part of a row into positions in
// the whole row.
cudaError_t gs_launch_rebase(gs_indices positions, size_t count, size_t origin,
                             cudaStream_t stream);

GS_END_C
