// Describes a copy between two strided layouts, and reduces the copy to the fewest dimensions and
// the widest words. The code is plain index arithmetic, so it can be tested without a GPU.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

// Dimensions of length 1 are dropped, and an array with over 48 longer ones would not fit in
// memory. One more dimension holds the words of an element.
#define GS_COPY_DIMS 49

typedef struct {
    size_t length;
    ptrdiff_t to_stride; // Both strides are in bytes, and may be negative.
    ptrdiff_t from_stride;
} gs_copy_dim;

// The pointers and strides need no alignment. An element of `to` must not overlap another element
// of `to`, or any element of `from`.
typedef struct {
    char *to;
    const char *from;
    size_t element_bytes;
    int ndim;
    gs_copy_dim dims[GS_COPY_DIMS]; // From the slowest in `to` to the fastest.
} gs_copy;

// Returns the width of the widest word, up to 16 bytes, that divides `bytes`.
GS_INLINE size_t gs_widest_word_bytes(size_t bytes) {
    return (bytes | 16) & -(bytes | 16);
}

GS_INLINE size_t gs_magnitude(ptrdiff_t stride) {
    return (size_t)(stride < 0 ? -stride : stride);
}

// Inserts a dimension at its place by destination stride, so callers may add dimensions in any
// order.
GS_INLINE void gs_copy_add_dim(gs_copy *copy, gs_copy_dim dim) {
    if (dim.length == 1) {
        return;
    }
    int place = copy->ndim++;
    for (; place > 0 && gs_magnitude(copy->dims[place - 1].to_stride) < gs_magnitude(dim.to_stride);
         place--) {
        copy->dims[place] = copy->dims[place - 1];
    }
    copy->dims[place] = dim;
}

// Merges dimensions where the strides allow it. The same bytes are then copied in at least one
// dimension, and the elements are aligned words.
GS_INLINE void gs_copy_simplify(gs_copy *copy) {
    const gs_copy_dim element = {copy->element_bytes, 1, 1};
    copy->dims[copy->ndim] = element;
    size_t boundaries = (uintptr_t)copy->to | (uintptr_t)copy->from;
    int last = 0;
    for (int i = 1; i <= copy->ndim; i++) {
        const gs_copy_dim outer = copy->dims[last];
        gs_copy_dim inner = copy->dims[i];
        if (outer.to_stride == inner.to_stride * (ptrdiff_t)inner.length &&
            outer.from_stride == inner.from_stride * (ptrdiff_t)inner.length) {
            inner.length *= outer.length;
        } else {
            boundaries |= gs_magnitude(outer.to_stride) | gs_magnitude(outer.from_stride);
            last++;
        }
        copy->dims[last] = inner;
    }

    // The last dimension is now the longest span of bytes that is contiguous on both sides.
    gs_copy_dim *span = &copy->dims[last];
    copy->element_bytes = gs_widest_word_bytes(boundaries | span->length);
    span->length /= copy->element_bytes;
    span->to_stride = span->from_stride = (ptrdiff_t)copy->element_bytes;
    copy->ndim = span->length == 1 && last > 0 ? last : last + 1;
}

typedef struct {
    ptrdiff_t to;
    ptrdiff_t from;
} gs_copy_offsets;

// Returns the byte offsets of element number `position`, counted in C order over the first `ndim`
// dimensions.
GS_INLINE gs_copy_offsets gs_copy_locate(const gs_copy *copy, int ndim, size_t position) {
    gs_copy_offsets offsets = {0, 0};
    for (int i = ndim - 1; i >= 0; i--) {
        const gs_copy_dim *dim = &copy->dims[i];
        const size_t outer = i > 0 ? position / dim->length : 0;
        const ptrdiff_t index = (ptrdiff_t)(position - outer * dim->length);
        offsets.to += index * dim->to_stride;
        offsets.from += index * dim->from_stride;
        position = outer;
    }
    return offsets;
}

// Returns the number of elements in the first `ndim` dimensions.
GS_INLINE size_t gs_copy_size(const gs_copy *copy, int ndim) {
    size_t size = 1;
    for (int i = 0; i < ndim; i++) {
        size *= copy->dims[i].length;
    }
    return size;
}
