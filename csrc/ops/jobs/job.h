// A *job* turns the rows of some arrays into the rows of others: their order, their quantiles,
// their groups. Each type of job sees only packed rows on the device. Whatever else is done here,
// once for all of them: either side of the link, any layout, batches, and the memory budget.
#pragma once

#include "csrc/ops/device_array.h"
#include "csrc/ops/plan.h"
#include "csrc/ops/sorter.h"
#include "csrc/runtime/call.h"

typedef struct {
    // The job's batch dimensions come first, unless it is shared, and the rest make up a row. A new
    // result on the device has no `data` until the call gives it some.
    gs_view view;
    cudaStream_t stream;
    bool is_given; // If not, the rest is zero.
    bool is_on_host;
    bool is_shared;  // Every batch gets the whole of this input.
    bool is_sorted;  // So it may download packed.
    bool is_widened; // Its int64 indices are uint32 on the device.
    bool has_codec;
    gs_codec codec;    // Ascending.
    size_t item_bytes; // On the device.
} gs_job_array;

// Only a value that moves with its key may be empty, unless the first input is.
static inline bool gs_has_elements(const gs_job_array *array) {
    return array->is_given && gs_view_bytes(&array->view) > 0;
}

static inline bool gs_is_new_on_device(const gs_job_array *array) {
    return array->is_given && !array->is_on_host && !array->view.data;
}

// `count` neighbouring numbers in each record of an input.
typedef struct {
    size_t input;
    size_t offset_bytes;
    size_t count;
    gs_codec codec;
    bool is_swapped;
    bool is_in_structure;
} gs_field;

// Hands out a workspace piece by piece. With no `base` it only measures, so one function can both
// plan a job's memory and find it.
typedef struct {
    char *base;
    size_t bytes;
} gs_arena;

static inline void *gs_arena_take(gs_arena *arena, size_t bytes) {
    const size_t offset = gs_workspace_add(&arena->bytes, bytes);
    return arena->base ? arena->base + offset : NULL;
}

typedef struct gs_job gs_job;
typedef struct gs_windows gs_windows;

typedef struct {
    gs_job *job;
    size_t number;
    size_t row_count;
    char *const *inputs; // Packed rows, as are the results. NULL where there are no elements.
    char *const *results;
    uint64_t *report; // Becomes the job's, if that is wanted. It starts as 0.
    cudaStream_t stream;
    gs_call *call;
    double next_interrupt_check;
} gs_batch;

typedef struct {
    const char *name;
    // Measures the scratch for the job's largest batch, and names the algorithm.
    const char *(*plan)(const gs_job *job, gs_arena *scratch);
    // Queues a batch's kernels. The scratch keeps its contents from one batch to the next.
    gs_status (*process)(gs_batch *batch, gs_arena *scratch);
} gs_job_type;

struct gs_job {
    const gs_job_type *type;
    const void *options;
    gs_job_array *inputs; // The results follow them in the same array.
    gs_job_array *results;
    size_t input_count;
    size_t result_count;
    int batch_ndim;
    size_t row_length;      // In keys or records.
    const gs_field *fields; // What records are compared by, the most significant first.
    size_t field_count;
    const gs_windows *windows; // NULL, unless each batch is a window on one long row.
    gs_sort_tuning tuning;
    bool wants_report;
    uint64_t report; // One number for the caller, which each type defines.

    // Set by the plan.
    size_t max_batch_rows;
    bool is_frugal; // Memory is short, so it counts for more than speed.
};

size_t gs_job_row_count(const gs_job *job);

// On the device.
size_t gs_job_row_bytes(const gs_job *job, const gs_job_array *array);

static inline size_t gs_job_record_bytes(const gs_job *job, size_t input) {
    return gs_job_row_bytes(job, &job->inputs[input]) / job->row_length;
}

// The narrowest indices that reach `length` places.
static inline size_t gs_job_index_bytes(const gs_job *job, size_t length) {
    return length >= job->tuning.wide_index_min_length ? 8 : 4;
}

static inline gs_indices gs_batch_indices(const gs_batch *batch, size_t result) {
    return (gs_indices){batch->results[result], batch->job->results[result].item_bytes};
}

// One array's part of a batch, as it crosses the link.
typedef struct {
    gs_view host;
    gs_excerpt excerpt;
    char *device;
} gs_passage;

// For small tables and counts in ordinary memory. A fetch waits for the batch's kernels so far.
gs_status gs_batch_send(const gs_batch *batch, void *device, const void *host, size_t bytes);
gs_status gs_batch_fetch(gs_batch *batch, void *host, const void *device, size_t bytes);
