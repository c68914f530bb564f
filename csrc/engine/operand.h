// An operand is an input or a result of a request: values on the host or on a device, with any
// strides. It does not own its memory, except that a new result on the device comes with a block.
#pragma once

#include "csrc/runtime/block.h"
#include "csrc/runtime/staging_copy.h"
#include "kernels/sort/codec.h"

// As an operand's `row_ndim`: every row of the request is given the whole operand.
#define GS_SHARED (-1)

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the members are grouped by meaning.
typedef struct gs_operand {
    bool is_given; // If not, the rest is zero.
    bool is_on_host;
    // The items are numbers that kernels can compare. Any others are moved as plain words, which
    // add a last dimension to `view`.
    bool has_codec;
    gs_codec codec;    // Ascending.
    size_t item_bytes; // On the device.
    gs_view view;
    cudaStream_t stream; // Work on a device operand may still be queued here. NULL if none can be.

    // The buffer of a table's column may be in chunks, which are these slices of `view`.
    gs_excerpt chunks;

    // For operations on rows: the dimensions that make up a row, the most significant first.
    int row_ndim;
    uint8_t row_dims[GS_MAX_DIMS];

    // The rest is for results. A new one is packed, and has no `data` until the engine gives it
    // some.
    bool is_new;
    bool is_counted; // It is new, and its length is only a bound until gs_batch_count sets `count`.
    bool is_sorted;  // Sorted keys can cross the link as differences, which take fewer bytes.
    bool is_chore;   // It is on the host, and the operation has a chore write it.
    bool is_widened; // The engine sets it for positions that cross the link as uint32.
    // For int64 positions, a bound on their values, or 0 if none is known. A low one allows
    // widening.
    size_t index_bound;
    size_t count;
    gs_block *block; // After a successful run, the caller must drop it.
    void *pooled;    // The buffer of a new result on the host, if it is from the result pool.
} gs_operand;

static inline bool gs_has_elements(const gs_operand *operand) {
    return operand->is_given && gs_view_bytes(&operand->view) > 0;
}

static inline bool gs_is_uncounted(const gs_operand *operand) {
    return operand->is_counted && !operand->view.data;
}

static inline bool gs_is_new_on_device(const gs_operand *operand) {
    return operand->is_new && !operand->is_on_host;
}
