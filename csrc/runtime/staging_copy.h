// The CPU's half of a transfer: copying between a view and a packed staging buffer. That copy is
// made anyway, so it also absorbs strides, byte order and the widening of indices.
#pragma once

#include "csrc/runtime/view.h"

// Packs `count` elements of `view`, from element `first` in C order, in native byte order.
void gs_stage_in(const gs_view *view, size_t first, size_t count, char *packed);

typedef struct {
    bool widens;         // The packed elements are uint32, and the view's are int64.
    bool bypasses_cache; // For results too large to stay cached: saves reading what is overwritten.
} gs_unpacking;

// The reverse of gs_stage_in. It may clobber `packed`.
void gs_stage_out(const gs_view *view, size_t first, size_t count, char *packed, gs_unpacking how);
