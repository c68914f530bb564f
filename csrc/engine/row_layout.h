// The state behind gs_row_schedule. row_layout.c arranges the operands and plans their buffers, and
// rows.c takes each batch through them.
#pragma once

#include "csrc/engine/boxes.h"
#include "csrc/engine/rows.h"

typedef struct {
    gs_buffer buffers[GS_MAX_DEPTH]; // For an operand on the host.
    bool is_repacked;
    size_t rows_offset; // Where it is repacked, unless it borrows room from another operand.
} gs_row_operand;

typedef struct {
    gs_rows rows;
    const gs_request *request;
    int batch_ndim;
    bool is_divisible; // If not, nothing may be written until all the rows have been read.

    gs_boxes boxes;
    size_t depth;
    // The only input and the only result are both on the host, and each is repacked in the other's
    // buffer.
    bool trades_buffers;
    // The first result is new on the device and is written last, so until then it is free room.
    bool lends_result;
    size_t report_offset;
    size_t scratch_offset;

    // Each has an entry for every operand.
    gs_row_operand *operands;
    char **packed_rows; // Of the current batch.
} gs_row_layout;

static inline const gs_row_operation *gs_row_operation_of(const gs_row_layout *layout) {
    return (const gs_row_operation *)layout->request->operation;
}

// The size of an operand's elements on the device.
static inline size_t gs_staged_element_bytes(const gs_operand *operand) {
    return operand->view.element_bytes / (operand->is_widened ? 2 : 1);
}

gs_status gs_prepare_rows(gs_request *request, void **state);
void gs_plan_rows(void *state, gs_plan *plan);
bool gs_shrink_rows(void *state, gs_plan *plan);
