#include "csrc/runtime/staging_copy.h"

#include <stdint.h>
#include <string.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/streaming.h"

// Walks a range of a view's elements, one stretch of its last dimension at a time.
typedef struct {
    const gs_view *view;
    size_t index[GS_MAX_DIMS];
    ptrdiff_t offset_bytes;
    size_t remaining;
} stretch_walker;

static void start_walk(stretch_walker *walker, const gs_view *view, size_t first, size_t count) {
    walker->view = view;
    walker->offset_bytes = 0;
    walker->remaining = count;
    for (int dim = view->ndim; dim-- > 0; first /= view->shape[dim]) {
        walker->index[dim] = first % view->shape[dim];
        walker->offset_bytes += (ptrdiff_t)walker->index[dim] * view->strides[dim];
    }
}

// Sets `*start` to the next stretch and returns its length, or returns 0 at the end.
static inline size_t next_stretch(stretch_walker *walker, char **start) {
    const gs_view *view = walker->view;
    int dim = view->ndim - 1;
    const size_t length = gs_min(walker->remaining, view->shape[dim] - walker->index[dim]);
    *start = view->data + walker->offset_bytes;
    walker->remaining -= length;
    for (; walker->remaining > 0 && dim > 0; dim--) {
        walker->offset_bytes -= (ptrdiff_t)walker->index[dim] * view->strides[dim];
        walker->index[dim] = 0;
        if (walker->index[dim - 1] + 1 < view->shape[dim - 1]) {
            walker->index[dim - 1]++;
            walker->offset_bytes += view->strides[dim - 1];
            break;
        }
    }
    return length;
}

static inline void copy_each(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t count, size_t element_bytes) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        memcpy(to + i * to_stride, from + i * from_stride, element_bytes);
    }
}

// Each case hands copy_each a constant width, which turns its memcpy into one move.
static void copy_stretch(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                         size_t count, size_t element_bytes) {
    if (to_stride == from_stride) { // One side is packed, so both are.
        memcpy(to, from, count * element_bytes);
        return;
    }
    switch (element_bytes) {
    case 1:
        copy_each(to, to_stride, from, from_stride, count, 1);
        break;
    case 2:
        copy_each(to, to_stride, from, from_stride, count, 2);
        break;
    case 4:
        copy_each(to, to_stride, from, from_stride, count, 4);
        break;
    case 8:
        copy_each(to, to_stride, from, from_stride, count, 8);
        break;
    default:
        copy_each(to, to_stride, from, from_stride, count, 16);
    }
}

static void widen_stretch(char *to, ptrdiff_t to_stride, const uint32_t *from, size_t count) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const int64_t wide = from[i];
        memcpy(to + i * to_stride, &wide, sizeof wide);
    }
}

static void swap_words(void *packed, size_t bytes, size_t word_bytes) {
    if (word_bytes == 2) {
        for (uint16_t *word = packed, *end = word + bytes / 2; word < end; word++) {
            *word = __builtin_bswap16(*word);
        }
    } else if (word_bytes == 4) {
        for (uint32_t *word = packed, *end = word + bytes / 4; word < end; word++) {
            *word = __builtin_bswap32(*word);
        }
    } else if (word_bytes == 8) {
        for (uint64_t *word = packed, *end = word + bytes / 8; word < end; word++) {
            *word = __builtin_bswap64(*word);
        }
    }
}

static void stage_in(const gs_view *view, size_t first, size_t count, char *packed,
                     gs_staging how) {
    const size_t width = view->element_bytes;
    const ptrdiff_t stride = view->strides[view->ndim - 1];
    const bool streams = how.bypasses_cache && stride == (ptrdiff_t)width && view->swap_bytes == 0;
    stretch_walker walker;
    start_walk(&walker, view, first, count);
    char *stretch = NULL;
    char *to = packed;
    for (size_t length; (length = next_stretch(&walker, &stretch)) > 0; to += length * width) {
        if (streams) {
            gs_stream_copy(to, stretch, length * width);
        } else {
            copy_stretch(to, (ptrdiff_t)width, stretch, stride, length, width);
        }
    }
    if (streams) {
        gs_stream_fence();
    }
    swap_words(packed, count * width, view->swap_bytes);
}

// Returns where a slice starts within the excerpt, in elements. For the slice after the last, that
// is the excerpt's size.
static size_t start_of(const gs_excerpt *excerpt, size_t slice) {
    return slice == 0 ? 0 : excerpt->slices[slice - 1].reach * excerpt->record_elements;
}

size_t gs_excerpt_size(const gs_view *view, const gs_excerpt *excerpt) {
    return excerpt->slices ? start_of(excerpt, excerpt->slice_count) : gs_view_size(view);
}

static size_t slice_holding(const gs_excerpt *excerpt, size_t element) {
    size_t slice = 0;
    for (size_t last = excerpt->slice_count - 1; slice < last;) {
        const size_t middle = (slice + last + 1) / 2;
        if (start_of(excerpt, middle) <= element) {
            slice = middle;
        } else {
            last = middle - 1;
        }
    }
    return slice;
}

void gs_stage_in(const gs_view *view, const gs_excerpt *excerpt, size_t first, size_t count,
                 char *packed, gs_staging how) {
    if (!excerpt->slices) {
        stage_in(view, first, count, packed, how);
        return;
    }
    const size_t end = first + count;
    for (size_t slice = slice_holding(excerpt, first); first < end; slice++) {
        const size_t length = gs_min(start_of(excerpt, slice + 1), end) - first;
        if (length > 0) {
            const size_t origin = excerpt->slices[slice].first * excerpt->record_elements;
            stage_in(view, origin + first - start_of(excerpt, slice), length, packed, how);
        }
        first += length;
        packed += length * view->element_bytes;
    }
}

void gs_stage_out(const gs_view *view, size_t first, size_t count, char *packed, gs_staging how) {
    const size_t width = how.widens ? sizeof(uint32_t) : view->element_bytes;
    const ptrdiff_t stride = view->strides[view->ndim - 1];
    const bool streams = how.bypasses_cache && stride == (ptrdiff_t)view->element_bytes;
    swap_words(packed, count * width, view->swap_bytes);
    stretch_walker walker;
    start_walk(&walker, view, first, count);
    char *stretch = NULL;
    for (size_t length; (length = next_stretch(&walker, &stretch)) > 0; packed += length * width) {
        if (how.widens && streams) {
            gs_stream_widen((int64_t *)stretch, (const uint32_t *)packed, length);
        } else if (how.widens) {
            widen_stretch(stretch, stride, (const uint32_t *)packed, length);
        } else if (streams) {
            gs_stream_copy(stretch, packed, length * width);
        } else {
            copy_stretch(stretch, stride, packed, (ptrdiff_t)width, length, width);
        }
    }
    if (streams) {
        gs_stream_fence();
    }
}
