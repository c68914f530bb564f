// The CPU's half of a transfer: copying between a view and a packed staging buffer. That copy is
// made anyway, so it also absorbs strides, byte order and the widening of indices.
#pragma once

#include "csrc/runtime/view.h"

typedef struct {
    bool widens;         // The packed elements are uint32, and the view's are int64.
    bool bypasses_cache; // Bypass the cache where the layout allows; see streaming.h.
} gs_staging;

// A slice is a stretch of a view's records, in C order. It may be empty.
typedef struct {
    size_t first;
    size_t reach; // The total length of this slice and all the slices before it, in records.
} gs_slice;

// An excerpt is some slices that are read as if they lay end to end. If `slices` is NULL, the
// excerpt is the whole view.
typedef struct {
    const gs_slice *slices;
    size_t slice_count;
    size_t record_elements;
} gs_excerpt;

// Returns the number of elements in the excerpt.
size_t gs_excerpt_size(const gs_view *view, const gs_excerpt *excerpt);

// Packs `count` elements of the excerpt, from its element `first` on, in native byte order.
void gs_stage_in(const gs_view *view, const gs_excerpt *excerpt, size_t first, size_t count,
                 char *packed, gs_staging how);

// Copies `count` elements from `packed` into the view, from its element `first` on. Only this
// direction can widen. It may clobber `packed`.
void gs_stage_out(const gs_view *view, size_t first, size_t count, char *packed, gs_staging how);
