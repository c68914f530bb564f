#include "csrc/engine/row_layout.h"

#include <stdlib.h>
#include <string.h>

// Enough batches that filling and draining the pipeline is a small part of the time.
#define PREFERRED_BATCH_COUNT 8
// Small batches take some milliseconds to queue so many, which repay a gap between them.
#define BATCHES_IN_FLIGHT 64

gs_row_thresholds gs_row_tuning = {
    // The first length with an index that does not fit in 32 bits.
    .wide_index_min_length = ((size_t)1 << 32) + 1,
    // Unpacking bypasses the cache, which a smaller result fits.
    .pack_min_bytes = 2 * GS_MIB,
    // A batch must take longer to cross the link than its kernels take to launch.
    .min_batch_bytes = 4 * GS_MIB,
    // The first upload and the last download overlap nothing, so batches stay short.
    .max_batch_bytes = 32 * GS_MIB,
    // A batch of interleaved rows is copied in stretches as wide as itself, and short stretches
    // defeat prefetching.
    .min_stretch_bytes = 2 * GS_KIB,
};

static size_t operand_count(const gs_request *request) {
    return request->input_count + request->result_count;
}

// Arranging the operands.

// Most views are in order already, and copying one takes a share of a small call's time.
static void transpose(gs_view *view, const int *order, int ndim) {
    bool changes = ndim != view->ndim;
    for (int dim = 0; dim < ndim; dim++) {
        changes |= order[dim] != dim;
    }
    if (changes) {
        *view = gs_view_transposed(view, order, ndim);
    }
}

// Puts the dimensions that count rows first. Returns how many there are, or -1 if it cannot.
static int put_rows_last(gs_operand *operand) {
    gs_view *view = &operand->view;
    const int own_ndim = view->ndim - (operand->has_codec ? 0 : 1);
    const int batch_ndim = own_ndim - operand->row_ndim;
    int order[GS_MAX_DIMS];
    bool is_in_row[GS_MAX_DIMS] = {false};
    for (int i = 0; i < operand->row_ndim; i++) {
        const int dim = operand->row_dims[i];
        if (batch_ndim < 0 || dim >= own_ndim || is_in_row[dim]) {
            return -1;
        }
        is_in_row[dim] = true;
        order[batch_ndim + i] = dim;
    }
    for (int dim = 0, count = 0; dim < view->ndim; dim++) {
        if (!is_in_row[dim]) {
            order[dim < own_ndim ? count++ : dim] = dim;
        }
    }
    transpose(view, order, view->ndim);
    return batch_ndim;
}

static bool is_cut(const gs_operand *operand) {
    return operand->is_given && operand->row_ndim != GS_SHARED;
}

// Batches follow the first input's memory order, and dimensions of length 1 are dropped from it.
static bool arrange(gs_row_layout *layout, gs_request *request) {
    gs_operand *operands = request->operands;
    const int given_ndim = is_cut(operands) ? put_rows_last(operands) : -1;
    if (given_ndim < 0) {
        return false;
    }
    for (size_t i = 1; i < operand_count(request); i++) {
        if (is_cut(&operands[i]) && (put_rows_last(&operands[i]) != given_ndim ||
                                     memcmp(operands[i].view.shape, operands->view.shape,
                                            (size_t)given_ndim * sizeof(size_t)) != 0)) {
            return false;
        }
    }
    gs_view model = operands->view;
    model.ndim = given_ndim;
    int order[GS_MAX_DIMS];
    layout->batch_ndim = gs_view_memory_order(&model, order);
    layout->rows.row_count = gs_view_size(&model);
    for (size_t i = 0; i < operand_count(request); i++) {
        int ndim = layout->batch_ndim;
        for (int dim = given_ndim; is_cut(&operands[i]) && dim < operands[i].view.ndim; dim++) {
            order[ndim++] = dim;
        }
        if (is_cut(&operands[i])) {
            transpose(&operands[i].view, order, ndim);
        }
    }
    return true;
}

static bool suits_excerpts(const gs_row_layout *layout) {
    const gs_request *request = layout->request;
    const gs_excerpts *excerpts = &request->excerpts;
    bool suits =
        layout->rows.row_count == 1 && gs_excerpts_are_valid(excerpts, request->row_length);
    for (size_t i = 0; suits && i < operand_count(request); i++) {
        const gs_operand *operand = &request->operands[i];
        const bool has_records = i < request->input_count
                                     ? gs_view_size(&operand->view) % excerpts->input_length == 0
                                     : operand->view.shape[0] == excerpts->result_length;
        suits = !operand->is_given || (operand->is_on_host && is_cut(operand) && has_records);
    }
    return suits;
}

static size_t row_bytes_of(const gs_row_layout *layout, size_t i) {
    const gs_request *request = layout->request;
    const gs_excerpts *excerpts = &request->excerpts;
    const gs_operand *operand = &request->operands[i];
    const size_t bytes = gs_view_size(&operand->view) * gs_staged_element_bytes(operand);
    if (!is_cut(operand) || bytes == 0) {
        return bytes;
    }
    if (excerpts->count == 0) {
        return bytes / layout->rows.row_count;
    }
    return i < request->input_count ? bytes / excerpts->input_length * request->row_length
                                    : bytes / excerpts->result_length * excerpts->kept_length;
}

// Whether a result on the device may share memory with the first input.
static bool overlaps_input(const gs_request *request, size_t i) {
    const gs_operand *operand = &request->operands[i];
    const gs_operand *input = request->operands;
    return i >= request->input_count && !operand->is_new && !operand->is_on_host &&
           !input->is_on_host && gs_has_elements(operand) &&
           gs_views_may_overlap(&operand->view, &input->view);
}

gs_status gs_prepare_rows(gs_request *request, void **state) {
    const size_t count = operand_count(request);
    gs_row_layout *layout = *state = calloc(
        1, sizeof *layout + count * (sizeof(gs_row_operand) + sizeof(char *) + sizeof(size_t)));
    if (!layout) {
        return gs_fail_to_allocate();
    }
    layout->operands = (gs_row_operand *)(layout + 1);
    layout->packed_rows = (char **)(layout->operands + count);
    size_t *row_bytes = (size_t *)(layout->packed_rows + count);
    layout->request = request;
    layout->rows = (gs_rows){.options = request->options,
                             .inputs = request->operands,
                             .results = request->operands + request->input_count,
                             .input_count = request->input_count,
                             .result_count = request->result_count,
                             .fields = request->fields,
                             .field_count = request->field_count,
                             .row_length = request->row_length,
                             .row_bytes = row_bytes};
    if (request->input_count == 0 || !arrange(layout, request) ||
        (request->excerpts.count > 0 && !suits_excerpts(layout))) {
        return gs_fail(GS_INVALID, "the operands of %s do not match", request->operation->name);
    }
    layout->is_divisible = !request->overwrites_input;
    for (size_t i = 0; i < count; i++) {
        gs_operand *operand = &request->operands[i];
        operand->is_widened = operand->is_on_host && operand->index_bound > 0 &&
                              gs_index_bytes_for(operand->index_bound) == 4;
        operand->item_bytes /= operand->is_widened ? 2 : 1;
        row_bytes[i] = row_bytes_of(layout, i);
        layout->is_divisible &= !overlaps_input(request, i);
    }
    return GS_OK;
}

// Laying out the workspace.

// The first batch is the largest, and what holds for its layout holds for the others'.
static bool needs_repacking(const gs_row_layout *layout, size_t i) {
    const gs_operand *operand = &layout->request->operands[i];
    if (layout->rows.row_bytes[i] == 0 || layout->request->excerpts.count > 0) {
        return false;
    }
    const gs_view box =
        is_cut(operand) ? gs_box_of(&operand->view, &layout->boxes, 0) : operand->view;
    if (operand->is_on_host) {
        const gs_view staged = gs_view_packed_in_memory_order(&box, NULL);
        return !gs_view_is_packed(&staged);
    }
    return !gs_view_is_packed(&box) ||
           !gs_view_is_aligned(&operand->view, gs_widest_word_bytes(operand->item_bytes)) ||
           overlaps_input(layout->request, i);
}

static size_t batch_bytes_of(const gs_row_layout *layout, size_t i) {
    return layout->rows.row_bytes[i] *
           (is_cut(&layout->request->operands[i]) ? layout->rows.max_batch_rows : 1);
}

// Trading needs both buffers to be as large as the larger.
static bool gains_by_trading(const gs_row_layout *layout) {
    const gs_rows *rows = &layout->rows;
    if (rows->input_count != 1 || rows->result_count != 1 || !rows->inputs->is_on_host ||
        !rows->results->is_on_host || rows->results->is_counted) {
        return false;
    }
    const size_t *bytes = rows->row_bytes;
    const size_t repacked_bytes =
        layout->operands[0].is_repacked * bytes[0] + layout->operands[1].is_repacked * bytes[1];
    return layout->depth * 2 * gs_max(bytes[0], bytes[1]) <
           layout->depth * (bytes[0] + bytes[1]) + repacked_bytes;
}

static void choose_sharing(gs_row_layout *layout) {
    gs_rows *rows = &layout->rows;
    layout->trades_buffers = gains_by_trading(layout);
    layout->lends_result = rows->result_count > 0 && gs_is_new_on_device(rows->results) &&
                           !rows->results->is_counted && layout->boxes.count == 1 &&
                           layout->operands[rows->input_count].is_repacked &&
                           gs_result_row_bytes(rows, 0) >= rows->row_bytes[0];
    rows->is_input_private = rows->inputs->is_on_host || layout->operands[0].is_repacked;
    rows->has_spare = rows->is_input_private || layout->lends_result;
}

static void lay_out_operand(gs_row_layout *layout, size_t i, size_t *workspace_bytes) {
    const gs_operand *operand = &layout->request->operands[i];
    gs_row_operand *place = &layout->operands[i];
    const size_t bytes = layout->trades_buffers
                             ? gs_max(batch_bytes_of(layout, 0), batch_bytes_of(layout, 1))
                             : batch_bytes_of(layout, i);
    const bool borrows_room = layout->trades_buffers || (i == 0 && layout->lends_result);
    place->rows_offset =
        gs_workspace_add(workspace_bytes, place->is_repacked && !borrows_room ? bytes : 0);
    const size_t buffer_count = is_cut(operand) ? layout->depth : 1;
    for (size_t buffer = 0; operand->is_on_host && buffer < buffer_count; buffer++) {
        place->buffers[buffer].offset = gs_workspace_add(workspace_bytes, bytes);
    }
}

static void lay_out(gs_row_layout *layout, size_t max_rows, size_t max_depth, gs_plan *plan) {
    const gs_request *request = layout->request;
    layout->boxes = gs_cut_boxes(request->operands->view.shape, layout->batch_ndim, max_rows);
    layout->rows.max_batch_rows = layout->boxes.rows_per_box;
    plan->batch_count = request->excerpts.count > 0 ? request->excerpts.count : layout->boxes.count;
    layout->depth = gs_min(max_depth, plan->batch_count);
    for (size_t i = 0; i < operand_count(request); i++) {
        layout->operands[i].is_repacked = needs_repacking(layout, i);
    }
    choose_sharing(layout);

    gs_arena workspace = {0};
    for (size_t i = 0; i < operand_count(request); i++) {
        lay_out_operand(layout, i, &workspace.bytes);
    }
    const gs_row_operation *operation = gs_row_operation_of(layout);
    layout->report_offset =
        gs_workspace_add(&workspace.bytes, operation->has_report ? sizeof(uint64_t) : 0);
    layout->scratch_offset = workspace.bytes;
    plan->algorithm = operation->plan(&layout->rows, &workspace);
    plan->workspace_bytes = workspace.bytes;
    plan->batches_in_flight = BATCHES_IN_FLIGHT;
}

// With fewer rows, a batch of this view would be copied in stretches too short for prefetching.
static size_t min_batch_rows(const gs_row_layout *layout, const gs_view *view) {
    size_t min_rows = 1;
    size_t inner_rows = 1;
    for (int dim = layout->batch_ndim; dim-- > 0; inner_rows *= view->shape[dim]) {
        const size_t stride = gs_magnitude(view->strides[dim]);
        const size_t length = stride > 0 ? gs_row_tuning.min_stretch_bytes / stride : 0;
        min_rows = length > 1 ? inner_rows * gs_min(length, view->shape[dim]) : min_rows;
    }
    return min_rows;
}

static size_t preferred_batch_rows(const gs_row_layout *layout) {
    const gs_rows *rows = &layout->rows;
    size_t row_bytes = 0;
    size_t min_rows = 1;
    for (size_t i = 0; i < operand_count(layout->request); i++) {
        const gs_operand *operand = &layout->request->operands[i];
        if (operand->is_on_host && is_cut(operand)) {
            row_bytes = gs_max(row_bytes, rows->row_bytes[i]);
            // A result that lies across its input must not cost the call its overlap.
            const size_t max_rows = i < rows->input_count
                                        ? SIZE_MAX
                                        : gs_ceil_div(rows->row_count, PREFERRED_BATCH_COUNT);
            min_rows = gs_max(min_rows, gs_min(min_batch_rows(layout, &operand->view), max_rows));
        }
    }
    if (row_bytes == 0 || !layout->is_divisible) {
        return rows->row_count;
    }
    const size_t batch_bytes =
        gs_clamp(row_bytes * rows->row_count / PREFERRED_BATCH_COUNT, gs_row_tuning.min_batch_bytes,
                 gs_row_tuning.max_batch_bytes);
    return gs_max(batch_bytes / row_bytes, min_rows);
}

void gs_plan_rows(void *state, gs_plan *plan) {
    gs_row_layout *layout = state;
    if (gs_has_elements(layout->rows.inputs)) {
        lay_out(layout, preferred_batch_rows(layout), GS_MAX_DEPTH, plan);
    }
}

// It gives up batch size first, then overlap, and the faster kernels last.
bool gs_shrink_rows(void *state, gs_plan *plan) {
    gs_row_layout *layout = state;
    const size_t batch_rows = layout->rows.max_batch_rows;
    if (batch_rows > 1 && layout->is_divisible) {
        lay_out(layout, gs_ceil_div(batch_rows, 2), GS_MAX_DEPTH, plan);
    } else if (layout->depth > 1) {
        lay_out(layout, batch_rows, layout->depth - 1, plan);
    } else if (!layout->rows.is_frugal) {
        layout->rows.is_frugal = true;
        lay_out(layout, batch_rows, 1, plan);
    } else {
        return false;
    }
    return true;
}
