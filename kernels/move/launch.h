// Launchers that rearrange bytes on the device without looking at them.
// Sizes are not zero, buffers are aligned to their words, and `from` and `to` do not overlap.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#include "kernels/move/copy.h"

GS_BEGIN_C

// Runs near the speed of a plain copy, transpositions included. It alone needs no alignment.
cudaError_t gs_launch_copy(const gs_copy *copy, cudaStream_t stream);

// With every length above 1, an array of more dimensions would not fit in memory.
#define GS_LAYOUT_DIMS 48

typedef struct {
    int ndim;
    size_t shape[GS_LAYOUT_DIMS];
    size_t strides[GS_LAYOUT_DIMS]; // In elements.
} gs_layout;

// Where the element numbered `position` in C order lies.
GS_INLINE size_t gs_layout_offset(const gs_layout *layout, size_t position) {
    size_t offset = 0;
    for (int dim = layout->ndim - 1; dim > 0; dim--) {
        offset += position % layout->shape[dim] * layout->strides[dim];
        position /= layout->shape[dim];
    }
    return offset + position * layout->strides[0];
}

// Packs the `count` elements that `layout` describes, each 1, 2, 4, 8 or 16 bytes, in C order.
cudaError_t gs_launch_pack(void *to, const void *from, const gs_layout *layout, size_t count,
                           size_t element_bytes, cudaStream_t stream);

// to[i] = from[order[i]] for `count` records of any size. Indices are 4 or 8 bytes.
cudaError_t gs_launch_gather(void *to, const void *from, void *order, size_t index_bytes,
                             size_t count, size_t record_bytes, cudaStream_t stream);

GS_END_C
