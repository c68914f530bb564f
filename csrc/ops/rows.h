// Treating one axis of an array as rows, and cutting those into batches.
//
// A *row view* has the rows' axis last. A batch is a box within it, so it is a view itself, and
// crosses the link in the order it has in host memory. Where that is not row after row, a kernel
// rearranges it: the GPU transposes far faster than the CPU.
#pragma once

#include "csrc/runtime/view.h"
#include "kernels/move/copy.h"

// `view` with `axis` last, and the other dimensions in the order they have in the memory of
// `model`, which has the same shape. Those of length 1 are dropped.
gs_view gs_row_view(const gs_view *view, int axis, const gs_view *model);

size_t gs_row_length(const gs_view *rows);
size_t gs_row_count(const gs_view *rows);

// Whether other rows' elements lie between the neighbours in a row.
bool gs_rows_are_interleaved(const gs_view *rows);

// A batch has one index in each dimension before `cut_dim`, up to `step` in that one, and all
// of each dimension after it.
typedef struct {
    int cut_dim;
    size_t step;
    size_t batch_count;
    size_t rows_per_batch;
} gs_batching;

// Near-equal batches of at most `max_rows`, which is not zero.
gs_batching gs_batch_rows(const gs_view *rows, size_t max_rows);

gs_view gs_batch_view(const gs_view *rows, const gs_batching *batching, size_t batch);

// How a batch crosses the link.
typedef struct {
    gs_view batch;
    gs_view host;         // The batch in its memory order.
    bool needs_repacking; // Whether that is not row after row.
} gs_crossing;

gs_crossing gs_plan_crossing(const gs_view *batch);

typedef enum { GS_INTO_ROWS, GS_INTO_MEMORY_ORDER } gs_repacking_goal;

// The copy that turns a packed batch from one of those orders into the other, less its addresses.
gs_copy gs_repacking(const gs_view *batch, size_t element_bytes, gs_repacking_goal goal);
