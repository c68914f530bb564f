// Operations that turn the rows of some arrays into the rows of others: their order, their
// quantiles, their groups. Such an operation sees only packed rows on the device, and says only how
// much scratch a batch needs and which kernels to launch.
//
//     host input --> buffer --> rows --> kernels --> rows --> buffer --> host result
//
// An operand crosses the link in its memory order, and is *repacked* on the GPU where that order is
// not row after row, since the GPU transposes far faster than the CPU. A device operand has no
// buffers, and is used in place if its rows are packed.
#pragma once

#include "csrc/engine/device_copy.h"
#include "csrc/engine/operation.h"

// gs_row_tuning explains them. Only tests change them, to reach every path with few keys.
typedef struct {
    size_t wide_index_min_length;
    size_t pack_min_bytes;
    size_t min_batch_bytes;
    size_t max_batch_bytes;
    size_t min_stretch_bytes;
} gs_row_thresholds;

extern gs_row_thresholds gs_row_tuning;

// The narrowest indices that reach `length` places.
static inline size_t gs_index_bytes_for(size_t length) {
    return length >= gs_row_tuning.wide_index_min_length ? 8 : 4;
}

// A request, as an operation on rows sees it. In each operand that is not shared, the dimensions
// that count the rows now come first.
typedef struct {
    const void *options;
    const gs_operand *inputs;
    const gs_operand *results;
    size_t input_count;
    size_t result_count;
    const gs_field *fields;
    size_t field_count;
    size_t row_count;
    size_t row_length;
    const size_t *row_bytes; // On the device, for each input and then each result.

    // These depend on the plan.
    size_t max_batch_rows;
    bool is_frugal;        // Memory is short, so it counts for more than speed.
    bool is_input_private; // The first input's rows are a copy, which the kernels may overwrite.
    bool has_spare;        // Batches come with a `spare`.
} gs_rows;

static inline size_t gs_record_bytes(const gs_rows *rows, size_t input) {
    return rows->row_bytes[input] / rows->row_length;
}

static inline size_t gs_result_row_bytes(const gs_rows *rows, size_t result) {
    return rows->row_bytes[rows->input_count + result];
}

typedef struct {
    gs_batch *base;
    const gs_rows *rows;
    size_t row_count;
    char *const *inputs; // Packed rows, as are the results. NULL where there are no elements.
    char *const *results;
    // Scratch as large as the first input's rows. It is `inputs[0]` itself if the input is private.
    char *spare;
    uint64_t *report; // Becomes the request's, if that is wanted, and then starts as 0.
    cudaStream_t stream;
} gs_row_batch;

static inline gs_indices gs_result_indices(const gs_row_batch *batch, size_t result) {
    return (gs_indices){batch->results[result], batch->rows->results[result].item_bytes};
}

// Counts all the results of a request's sole batch, after which the batch has those results too.
gs_status gs_rows_count(gs_row_batch *batch, size_t count);

// Hands out a workspace piece by piece. With no `base` it only measures, so one function can both
// plan an operation's scratch and find it.
typedef struct {
    char *base;
    size_t bytes;
} gs_arena;

static inline void *gs_arena_take(gs_arena *arena, size_t bytes) {
    const size_t offset = gs_workspace_add(&arena->bytes, bytes);
    return arena->base ? arena->base + offset : NULL;
}

typedef struct {
    gs_operation base; // Its schedule is gs_row_schedule.
    // Measures the scratch for the largest batch, and names the algorithm.
    const char *(*plan)(const gs_rows *rows, gs_arena *scratch);
    // Queues a batch's kernels. The scratch keeps its contents from one batch to the next.
    gs_status (*process)(gs_row_batch *batch, gs_arena *scratch);
    bool has_report;
} gs_row_operation;

extern const gs_schedule gs_row_schedule;
