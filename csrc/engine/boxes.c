#include "csrc/engine/boxes.h"

#include "csrc/runtime/base.h"

gs_boxes gs_cut_boxes(const size_t *shape, int ndim, size_t max_rows) {
    if (ndim == 0) {
        return (gs_boxes){.count = 1, .rows_per_box = 1};
    }
    int dim = ndim - 1;
    size_t inner_rows = 1;
    for (; dim > 0 && inner_rows * shape[dim] <= max_rows; dim--) {
        inner_rows *= shape[dim];
    }
    const size_t length = shape[dim];
    const size_t step = gs_ceil_div(length, gs_ceil_div(length, max_rows / inner_rows));
    gs_boxes boxes = {dim, step, gs_ceil_div(length, step), step * inner_rows};
    while (dim-- > 0) {
        boxes.count *= shape[dim];
    }
    return boxes;
}

gs_view gs_box_of(const gs_view *view, const gs_boxes *boxes, size_t number) {
    gs_view box = *view;
    if (boxes->count == 1) {
        return box;
    }
    const size_t length = view->shape[boxes->cut_dim];
    const size_t cuts = gs_ceil_div(length, boxes->step);
    const size_t first = number % cuts * boxes->step;
    gs_view_narrow(&box, boxes->cut_dim, first, gs_min(boxes->step, length - first));
    size_t outer = number / cuts;
    for (int dim = boxes->cut_dim; dim-- > 0; outer /= view->shape[dim]) {
        gs_view_narrow(&box, dim, outer % view->shape[dim], 1);
    }
    return box;
}
