// The CPU's half of a transfer: copying between a view and a packed staging buffer. That copy is
// made anyway, so it also absorbs strides, byte order and the widening of indices.
#pragma once

#include "csrc/runtime/view.h"

typedef struct {
    bool widens;         // The packed elements are uint32, and the view's are int64.
    bool bypasses_cache; // Where the layout allows; see streaming.h.
} gs_staging;

// Packs `count` elements of `view`, from element `first` in C order, in native byte order.
void gs_stage_in(const gs_view *view, size_t first, size_t count, char *packed, gs_staging how);

// The reverse, and the only direction that widens. It may clobber `packed`.
void gs_stage_out(const gs_view *view, size_t first, size_t count, char *packed, gs_staging how);
