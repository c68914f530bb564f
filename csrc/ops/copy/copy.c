// to_device, to_host, and copies within a device. An array travels in the memory order of its
// result. The link copies only packed memory, so a device array that is not packed in that order
// passes through a buffer, a box at a time if memory is short.
#include <stdlib.h>
#include <string.h>

#include "csrc/engine/boxes.h"
#include "csrc/ops/operations.h"

// A smaller box would take far longer to launch than to cross the link.
#define MIN_BOX_BYTES (4 * GS_KIB)

typedef struct {
    const gs_operand *sources;
    const gs_operand *results;
    size_t count;
    bool needs_buffer;
    gs_boxes boxes; // Of the array that needs it.
    gs_buffer buffer;
} copy_state;

// Puts both views in the result's memory order. Returns false if they do not match.
static bool arrange(gs_operand *source_operand, gs_operand *result_operand) {
    gs_view *source = &source_operand->view;
    gs_view *result = &result_operand->view;
    if (!result_operand->is_new || source->ndim != result->ndim ||
        source->element_bytes != result->element_bytes ||
        memcmp(source->shape, result->shape, (size_t)source->ndim * sizeof(size_t)) != 0) {
        return false;
    }
    if (source->swap_bytes == result->swap_bytes) { // Then no bytes need swapping on the way.
        source->swap_bytes = result->swap_bytes = 0;
    }
    int order[GS_MAX_DIMS];
    const int ndim = gs_view_memory_order(result, order);
    *source = gs_view_transposed(source, order, ndim);
    *result = gs_view_transposed(result, order, ndim);
    return true;
}

static gs_status prepare(gs_request *request, void **state) {
    copy_state *copy = *state = calloc(1, sizeof *copy);
    if (!copy) {
        return gs_fail_to_allocate();
    }
    gs_operand *sources = request->operands;
    gs_operand *results = sources + request->input_count;
    *copy = (copy_state){.sources = sources, .results = results, .count = request->input_count};
    bool matches = copy->count > 0 && request->result_count == copy->count;
    for (size_t i = 0; matches && i < copy->count; i++) {
        matches = arrange(&sources[i], &results[i]);
        copy->needs_buffer |= results[i].is_on_host && gs_has_elements(&sources[i]) &&
                              (sources[i].is_on_host || !gs_view_is_packed(&sources[i].view));
    }
    return matches && (copy->count == 1 || !copy->needs_buffer)
               ? GS_OK
               : gs_fail(GS_INVALID, "the results of a copy do not match its sources");
}

static void lay_out_buffer(copy_state *copy, size_t max_elements, gs_plan *plan) {
    const gs_view *source = &copy->sources->view;
    copy->boxes = gs_cut_boxes(source->shape, source->ndim, max_elements);
    plan->batch_count = copy->boxes.count;
    plan->workspace_bytes = copy->boxes.rows_per_box * source->element_bytes;
}

static void plan(void *state, gs_plan *plan) {
    copy_state *copy = state;
    const bool uploads = copy->sources->is_on_host;
    if (copy->needs_buffer) {
        plan->algorithm = uploads ? "round trip" : "pack and download";
        lay_out_buffer(copy, gs_view_size(&copy->sources->view), plan);
    } else if (copy->count > 1 || gs_has_elements(copy->sources)) {
        const char *from_device = copy->results->is_on_host ? "download" : "copy";
        *plan = (gs_plan){.algorithm = uploads ? "upload" : from_device,
                          .batch_count = copy->count,
                          .has_unlike_batches = true};
    }
}

static bool shrink(void *state, gs_plan *plan) {
    copy_state *copy = state;
    if (plan->workspace_bytes <= MIN_BOX_BYTES) {
        return false;
    }
    lay_out_buffer(copy, gs_ceil_div(copy->boxes.rows_per_box, 2), plan);
    return true;
}

// A source and its result are staged in the same place, so the engine's moves do all the copying.
static void find(gs_batch *batch) {
    copy_state *copy = batch->state;
    const size_t i = copy->needs_buffer ? 0 : batch->number;
    const gs_view *source = &copy->sources[i].view;
    const gs_view *result = &copy->results[i].view;
    gs_part *from = &batch->parts[i];
    gs_part *to = &batch->parts[copy->count + i];
    if (copy->needs_buffer) {
        const gs_view source_box = gs_box_of(source, &copy->boxes, batch->number);
        const gs_view result_box = gs_box_of(result, &copy->boxes, batch->number);
        gs_use_buffer(batch, to, &result_box, &copy->buffer, result->element_bytes);
        gs_use_staged(from, &source_box, &to->staged);
        from->buffer = &copy->buffer;
    } else if (copy->results[i].is_on_host) {
        gs_use_staged(to, result, source);
    } else {
        gs_use_staged(from, source, result);
    }
}

const gs_operation gs_copy_operation = {
    .name = "copy",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, NULL},
};
