// The engine's interface. A request is an operation, its options, its inputs and its results. The
// engine plans and runs it under the device's lock, so a plan cannot go stale.
//
// A *budget* is the device memory that one request may take, all told: its workspace, its new
// results and any cached plan. Plans and outcomes count their `device_bytes` in the same way.
#pragma once

#include "csrc/engine/columns.h"
#include "csrc/engine/excerpts.h"
#include "csrc/engine/operand.h"
#include "csrc/runtime/device_pool.h"
#include "csrc/runtime/pipeline.h"

typedef struct gs_operation gs_operation;

// `count` neighbouring numbers in each record of an input.
typedef struct {
    size_t input;
    size_t offset_bytes;
    size_t count;
    gs_codec codec;
    bool is_swapped;
    bool is_in_structure;
} gs_field;

// csrc/ops/operations.h says what each operation takes and gives. Planning or running a request
// rearranges its operands, so it can be used only once.
typedef struct {
    const gs_operation *operation;
    const void *options;
    gs_operand *operands; // The inputs, and then the results.
    size_t input_count;
    size_t result_count;
    // A result that the caller supplies shares storage with an input. Once the result is partly
    // written, interrupts must wait, or neither the old values nor the new would be left.
    bool overwrites_input;
    int device; // The engine sets it, for the operations whose plans depend on the card.

    // For operations on rows.
    size_t row_length;      // In keys or records.
    const gs_field *fields; // What records are compared by, the most significant first.
    size_t field_count;
    gs_excerpts excerpts; // Their count is 0 unless each batch is an excerpt of one long row.
    bool wants_report;

    // For operations on tables. The columns' operands are the last of the inputs, and a field's
    // `input` is the number of a column.
    const gs_table_column *columns;
    size_t column_count;
} gs_request;

static inline const gs_operand *gs_inputs_of(const gs_request *request, size_t column) {
    return request->operands + request->input_count -
           (request->column_count - column) * GS_COLUMN_INPUTS;
}

// Where a request runs, and within what bounds.
typedef struct {
    int device;
    size_t limit_bytes;      // On all that the device's pool holds, earlier results included.
    size_t max_budget_bytes; // The budget is the least of this, the limit's room and the card's.
    gs_interrupt interrupt;
    double patience_seconds;    // If not 0, a longer wait for the device's turn ends in GS_BUSY.
    gs_meter *meter;            // May be NULL.
    const gs_lender *lender;    // May be NULL.
    cudaStream_t lender_stream; // Work on borrowed memory may still be queued here.
    // Gives memory to a new result on the host that has none yet.
    gs_status (*make_host_result)(void *context, size_t position, gs_operand *result);
    void *context; // For the lender too.
} gs_target;

typedef struct {
    const char *algorithm;
    size_t device_bytes;
    size_t batch_count;

    // Only a run fills these.
    gs_phases phases;
    uint64_t report; // One number for the caller, which each operation defines.
} gs_outcome;

// Finds the best plan within the budget, or else the smallest. It touches no data, and opens the
// device only to ask cuFFT. `device` may be -1, except for products and transforms.
gs_status gs_request_plan(gs_request *request, int device, size_t budget_bytes,
                          gs_outcome *outcome);

// Returns when the work is finished or given up. The thread's current device is left as it was.
// It waits only for the operands' streams, unless memory can be had in no other way.
gs_status gs_request_run(gs_request *request, const gs_target *target, gs_outcome *outcome);
