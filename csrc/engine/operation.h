// What an operation tells the engine: how its work is cut into batches, which part of each operand
// a batch uses, and which kernels to launch on them. The engine does everything else: budgets,
// memory, transfers and their overlap, streams and interrupts.
//
// Most operations work on rows, and need only the simpler interface in rows.h.
#pragma once

#include "csrc/engine/request.h"

// Batches that can be under way at once: one uploading, one computing and one downloading.
#define GS_MAX_DEPTH 3

// Options are a plain struct. Listing its members lets a binding fill it by name.

#define GS_MAX_SIZES 3

typedef struct {
    size_t count;
    size_t values[GS_MAX_SIZES];
} gs_sizes;

// Packed values in host memory. `data` may be NULL.
typedef struct {
    const void *data;
    size_t bytes;
} gs_table;

// bool, size_t, double, an enum, gs_sizes and gs_table.
typedef enum { GS_FLAG, GS_SIZE, GS_REAL, GS_CHOICE, GS_SIZES, GS_TABLE } gs_option_type;

typedef struct {
    const char *name;
    gs_option_type type;
    size_t offset;
    const char *const *choices; // The names of an enum's values, and then NULL.
} gs_option;

#define GS_OPTION(owner, member, type) {#member, type, offsetof(owner, member), NULL}
#define GS_CHOICE_OPTION(owner, member, names) {#member, GS_CHOICE, offsetof(owner, member), names}

typedef struct {
    const char *algorithm;
    size_t workspace_bytes;
    gs_cached_plan *cached_plan; // NULL, or one that the kernels need.
    size_t batch_count;          // 0 if there is nothing to do.
    // With every operand on the device, the engine waits for the GPU after so many batches, so that
    // Ctrl-C need not wait for the rest. 0 never waits.
    size_t batches_in_flight;
    // The batches are steps of different kinds, so their number is not worth reporting.
    bool has_unlike_batches;
} gs_plan;

// A stretch of the workspace that batches use in turn. The engine keeps them from colliding.
typedef struct {
    size_t offset;
    // The engine's own, and zero at first.
    size_t last_batch; // Plus one.
    gs_ticket last_use;
    gs_ticket last_download;
} gs_buffer;

// What a batch uses of one operand.
typedef struct {
    bool is_used;
    gs_view home;   // Where the part lies in the operand.
    gs_view staged; // Where the kernels find it. The link carries it in this view's memory order.
    // The engine brings an input from `home` before the kernels, and delivers a result after them.
    bool moves;
    gs_buffer *buffer;  // The one that holds `staged`, if other batches use it too.
    gs_excerpt excerpt; // An input on the host may be only these slices of `home`.
    bool is_sorted;     // A result on the host is to cross the link as differences.
} gs_part;

typedef struct {
    gs_request *request;
    void *state;
    size_t number;
    gs_part *parts; // One for each operand.
    char *workspace;
    size_t workspace_bytes;
    cudaStream_t stream;
    struct gs_call *call; // The engine's own.
} gs_batch;

typedef struct {
    // Checks the request, and makes the state that the other steps share. The engine frees it.
    gs_status (*prepare)(gs_request *request, void **state);
    // Lays out the fastest plan, whatever memory it takes.
    void (*plan)(void *state, gs_plan *plan);
    // Changes to the next best plan that takes less memory. Returns false if there is none.
    bool (*shrink)(void *state, gs_plan *plan);
    // Fills in the parts that a batch uses. Batches are found in order, at most one ahead.
    void (*find)(gs_batch *batch);
    // Queues the kernels. It may be NULL, as `shrink` and `find` may.
    gs_status (*launch)(gs_batch *batch);
} gs_schedule;

struct gs_operation {
    const char *name; // Labels the call in NVTX timelines too.
    const gs_schedule *schedule;
    const gs_option *options; // Ends with one that has no name. May be NULL.
    size_t options_bytes;
    // May be NULL. Returns another operation that does this request better, or NULL.
    const gs_operation *(*specialise)(const gs_request *request);
    bool takes_columns;
    bool has_cooperative_kernels; // As the sort and the selection do. See gs_spare_multiprocessors.
};

// For `find`.

void gs_use_in_place(gs_part *part, const gs_view *home);

// The part moves to or from `staged`, which has its shape.
void gs_use_staged(gs_part *part, const gs_view *home, const gs_view *staged);

// All of an operand moves to or from `data`, where it lies in C order and its elements have
// `element_bytes`. Nothing moves if the operand is not given, or if `data` is NULL or its own.
// `buffer` may be NULL.
void gs_use_whole(const gs_batch *batch, const gs_operand *operand, char *data,
                  size_t element_bytes, gs_buffer *buffer);

// The part moves through `buffer`, where it lies packed in its own memory order. Its elements there
// have `element_bytes`.
void gs_use_buffer(const gs_batch *batch, gs_part *part, const gs_view *home, gs_buffer *buffer,
                   size_t element_bytes);

// For `launch`.

// Copy small tables and counts in ordinary memory. A fetch waits for the kernels so far, while
// transfers go on.
gs_status gs_batch_send(const gs_batch *batch, void *device, const void *host, size_t bytes);
gs_status gs_batch_fetch(const gs_batch *batch, void *host, const void *device, size_t bytes);

// Has idle workers write a result that `is_chore` and is not empty. Use it at most once in a
// request.
void gs_batch_delegate(const gs_batch *batch, gs_chore chore);

// Fetches the request's report from the device.
gs_status gs_batch_report(const gs_batch *batch, const uint64_t *report);

// If `counted` is a result that has yet to be counted, this cuts its first dimension to `count` and
// gives it its memory. That must happen by the end of the launch that delivers it. From then on,
// the engine finds each batch's parts again after its launch.
gs_status gs_batch_count(gs_batch *batch, const gs_operand *counted, size_t count);
