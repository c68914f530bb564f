// Cuts the leading dimensions of an array into boxes, one for each batch. A box is a view itself,
// so it can be copied in the order that it has in memory.
#pragma once

#include "csrc/runtime/view.h"

// A *row* is all that has the same indices in the leading dimensions. A box has one index in each
// dimension before `cut_dim`, up to `step` in that one, and all of each dimension after it.
typedef struct {
    int cut_dim;
    size_t step;
    size_t count;
    size_t rows_per_box; // In the first, which is the largest.
} gs_boxes;

// Near-equal boxes of at most `max_rows`, which is not zero. `shape` has `ndim` leading dimensions.
gs_boxes gs_cut_boxes(const size_t *shape, int ndim, size_t max_rows);

// `view` has those leading dimensions, and any others after them.
gs_view gs_box_of(const gs_view *view, const gs_boxes *boxes, size_t number);
