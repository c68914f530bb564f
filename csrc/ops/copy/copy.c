// to_device, to_host, and copies within a device. An array travels in the memory order of its
// result. The link copies only packed memory, so a device array that is not packed in that order
// passes through a buffer, a box at a time if memory is short.
#include <stdlib.h>
#include <string.h>

#include "csrc/engine/boxes.h"
#include "csrc/ops/operations.h"

// A smaller box would take far longer to launch than to cross the link.
#define MIN_BOX_BYTES (4 * GS_KIB)

enum { SOURCE, RESULT };

typedef struct {
    const gs_operand *operands;
    bool needs_buffer;
    gs_boxes boxes;
    gs_buffer buffer;
} copy_state;

static gs_status prepare(gs_request *request, void **state) {
    gs_operand *operands = request->operands;
    gs_view *source = &operands[SOURCE].view;
    gs_view *result = &operands[RESULT].view;
    if (request->input_count != 1 || request->result_count != 1 || !operands[RESULT].is_new ||
        source->ndim != result->ndim || source->element_bytes != result->element_bytes ||
        memcmp(source->shape, result->shape, (size_t)source->ndim * sizeof(size_t)) != 0) {
        return gs_fail(GS_INVALID, "the result of a copy does not match its source");
    }
    copy_state *copy = *state = calloc(1, sizeof *copy);
    if (!copy) {
        return gs_fail_to_allocate();
    }
    if (source->swap_bytes == result->swap_bytes) { // Then no bytes need swapping on the way.
        source->swap_bytes = result->swap_bytes = 0;
    }
    int order[GS_MAX_DIMS];
    const int ndim = gs_view_memory_order(result, order);
    *source = gs_view_transposed(source, order, ndim);
    *result = gs_view_transposed(result, order, ndim);
    copy->operands = operands;
    copy->needs_buffer =
        operands[RESULT].is_on_host && (operands[SOURCE].is_on_host || !gs_view_is_packed(source));
    return GS_OK;
}

static void lay_out(copy_state *copy, size_t max_elements, gs_plan *plan) {
    const gs_view *source = &copy->operands[SOURCE].view;
    copy->boxes = gs_cut_boxes(source->shape, source->ndim, max_elements);
    plan->batch_count = copy->boxes.count;
    plan->workspace_bytes =
        copy->needs_buffer ? copy->boxes.rows_per_box * source->element_bytes : 0;
}

static const char *name_of(const copy_state *copy) {
    if (copy->operands[SOURCE].is_on_host) {
        return copy->needs_buffer ? "round trip" : "upload";
    }
    if (copy->operands[RESULT].is_on_host) {
        return copy->needs_buffer ? "pack and download" : "download";
    }
    return "copy";
}

static void plan(void *state, gs_plan *plan) {
    copy_state *copy = state;
    if (gs_has_elements(&copy->operands[SOURCE])) {
        plan->algorithm = name_of(copy);
        lay_out(copy, gs_view_size(&copy->operands[SOURCE].view), plan);
    }
}

static bool shrink(void *state, gs_plan *plan) {
    copy_state *copy = state;
    if (plan->workspace_bytes <= MIN_BOX_BYTES) {
        return false;
    }
    lay_out(copy, gs_ceil_div(copy->boxes.rows_per_box, 2), plan);
    return true;
}

// Both parts are staged in the same place, so the engine's own moves do all the copying.
static void find(gs_batch *batch) {
    copy_state *copy = batch->state;
    const gs_view source = gs_box_of(&copy->operands[SOURCE].view, &copy->boxes, batch->number);
    const gs_view result = gs_box_of(&copy->operands[RESULT].view, &copy->boxes, batch->number);
    gs_part *parts = batch->parts;
    if (copy->needs_buffer) {
        gs_use_buffer(batch, &parts[RESULT], &result, &copy->buffer, result.element_bytes);
        gs_use_staged(&parts[SOURCE], &source, &parts[RESULT].staged);
        parts[SOURCE].buffer = &copy->buffer;
    } else if (copy->operands[RESULT].is_on_host) {
        gs_use_staged(&parts[RESULT], &result, &source);
    } else {
        gs_use_staged(&parts[SOURCE], &source, &result);
    }
}

const gs_operation gs_copy_operation = {
    .name = "copy",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, NULL},
};
