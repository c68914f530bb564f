#include "csrc/ops/rows.h"

#include "csrc/runtime/base.h"

gs_view gs_row_view(const gs_view *view, int axis, const gs_view *model) {
    int order[GS_MAX_DIMS];
    const int long_dims = gs_view_memory_order(model, order);
    int ndim = 0;
    for (int i = 0; i < long_dims; i++) {
        if (order[i] != axis) {
            order[ndim++] = order[i];
        }
    }
    order[ndim++] = axis;
    return gs_view_transposed(view, order, ndim);
}

size_t gs_row_length(const gs_view *rows) {
    return rows->shape[rows->ndim - 1];
}

size_t gs_row_count(const gs_view *rows) {
    return gs_view_size(rows) / gs_row_length(rows);
}

bool gs_rows_are_interleaved(const gs_view *rows) {
    int order[GS_MAX_DIMS];
    const int long_dims = gs_view_memory_order(rows, order);
    return long_dims > 0 && order[long_dims - 1] != rows->ndim - 1;
}

gs_batching gs_batch_rows(const gs_view *rows, size_t max_rows) {
    if (rows->ndim == 1) {
        return (gs_batching){.step = rows->shape[0], .batch_count = 1, .rows_per_batch = 1};
    }
    int dim = rows->ndim - 2;
    size_t inner_rows = 1;
    for (; dim > 0 && inner_rows * rows->shape[dim] <= max_rows; dim--) {
        inner_rows *= rows->shape[dim];
    }
    const size_t length = rows->shape[dim];
    const size_t step = gs_ceil_div(length, gs_ceil_div(length, max_rows / inner_rows));
    return (gs_batching){
        .cut_dim = dim,
        .step = step,
        .batch_count = gs_row_count(rows) / (inner_rows * length) * gs_ceil_div(length, step),
        .rows_per_batch = step * inner_rows,
    };
}

gs_view gs_batch_view(const gs_view *rows, const gs_batching *batching, size_t batch) {
    gs_view box = *rows;
    const size_t length = rows->shape[batching->cut_dim];
    const size_t cuts = gs_ceil_div(length, batching->step);
    const size_t first = batch % cuts * batching->step;
    gs_view_narrow(&box, batching->cut_dim, first, gs_min(batching->step, length - first));
    size_t outer = batch / cuts;
    for (int dim = batching->cut_dim; dim-- > 0; outer /= rows->shape[dim]) {
        gs_view_narrow(&box, dim, outer % rows->shape[dim], 1);
    }
    return box;
}

gs_crossing gs_plan_crossing(const gs_view *batch) {
    int order[GS_MAX_DIMS] = {0};
    const int long_dims = gs_view_memory_order(batch, order);
    gs_crossing crossing = {.batch = *batch, .host = gs_view_transposed(batch, order, long_dims)};
    for (int i = 1; i < long_dims; i++) {
        crossing.needs_repacking |= order[i] < order[i - 1];
    }
    return crossing;
}

gs_copy gs_repacking(const gs_view *batch, size_t element_bytes, gs_repacking_goal goal) {
    int order[GS_MAX_DIMS] = {0};
    ptrdiff_t link_strides[GS_MAX_DIMS] = {0};
    ptrdiff_t stride = (ptrdiff_t)element_bytes;
    for (int i = gs_view_memory_order(batch, order) - 1; i >= 0; i--) {
        link_strides[order[i]] = stride;
        stride *= (ptrdiff_t)batch->shape[order[i]];
    }
    gs_copy copy = {.element_bytes = element_bytes};
    stride = (ptrdiff_t)element_bytes;
    for (int dim = batch->ndim - 1; dim >= 0; dim--) {
        const size_t length = batch->shape[dim];
        gs_copy_add_dim(&copy, goal == GS_INTO_ROWS
                                   ? (gs_copy_dim){length, stride, link_strides[dim]}
                                   : (gs_copy_dim){length, link_strides[dim], stride});
        stride *= (ptrdiff_t)length;
    }
    return copy;
}
