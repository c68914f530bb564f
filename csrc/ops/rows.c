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

// The layout that lists the dimensions `wanted` of an array packed in the order `packed`.
static gs_layout repacking(const gs_view *batch, int ndim, const int *packed, const int *wanted) {
    size_t strides[GS_MAX_DIMS] = {0};
    size_t stride = 1;
    for (int i = ndim; i-- > 0; stride *= batch->shape[packed[i]]) {
        strides[packed[i]] = stride;
    }
    gs_layout layout = {.ndim = ndim};
    for (int i = 0; i < ndim; i++) {
        layout.shape[i] = batch->shape[wanted[i]];
        layout.strides[i] = strides[wanted[i]];
    }
    return layout;
}

gs_crossing gs_plan_crossing(const gs_view *batch) {
    int memory_order[GS_MAX_DIMS] = {0};
    int row_order[GS_MAX_DIMS] = {0};
    const int ndim = gs_view_memory_order(batch, memory_order);
    gs_crossing crossing = {.host = gs_view_transposed(batch, memory_order, ndim)};
    for (int dim = 0, i = 0; dim < batch->ndim; dim++) {
        if (batch->shape[dim] > 1) {
            crossing.needs_repacking |= memory_order[i] != dim;
            row_order[i++] = dim;
        }
    }
    crossing.to_rows = repacking(batch, ndim, memory_order, row_order);
    crossing.from_rows = repacking(batch, ndim, row_order, memory_order);
    return crossing;
}
