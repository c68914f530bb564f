// Takes a batch of rows from its buffers to the operation's kernels, and back.
#include "csrc/engine/row_layout.h"

static gs_buffer *buffer_for(const gs_batch *batch, size_t i) {
    const gs_row_layout *layout = batch->state;
    const bool is_shared = batch->request->operands[i].row_ndim == GS_SHARED;
    return &layout->operands[i].buffers[is_shared ? 0 : batch->number % layout->depth];
}

// A lone input and its result may trade two buffers. Each step, whether a repacking or the kernels,
// then reads one buffer and writes the other. Returns the one with the data after `step_count`
// steps.
static gs_buffer *traded_buffer(const gs_batch *batch, size_t step_count) {
    return buffer_for(batch, step_count % 2);
}

static void find_excerpt(gs_batch *batch, size_t i) {
    const gs_row_layout *layout = batch->state;
    const gs_excerpts *excerpts = &batch->request->excerpts;
    const gs_operand *operand = &batch->request->operands[i];
    gs_part *part = &batch->parts[i];
    gs_view home = operand->view;
    char *data = batch->workspace + buffer_for(batch, i)->offset;
    if (i >= batch->request->input_count) {
        const gs_delivery *delivery = &excerpts->deliveries[batch->number];
        gs_view_narrow(&home, 0, delivery->destination, delivery->length);
        data += delivery->skipped * (layout->rows.row_bytes[i] / excerpts->kept_length);
    }
    const gs_view staged = gs_view_packed_like(&home, data, gs_staged_element_bytes(operand));
    gs_use_staged(part, &home, &staged);
    part->buffer = buffer_for(batch, i);
    if (i < batch->request->input_count) {
        part->excerpt = (gs_excerpt){gs_slices_of(excerpts, batch->number), excerpts->slice_count,
                                     gs_view_size(&home) / excerpts->input_length};
    }
}

static void find_box(gs_batch *batch, size_t i) {
    const gs_row_layout *layout = batch->state;
    const gs_operand *operand = &batch->request->operands[i];
    const gs_view box = operand->row_ndim == GS_SHARED
                            ? operand->view
                            : gs_box_of(&operand->view, &layout->boxes, batch->number);
    if (!operand->is_on_host) {
        gs_use_in_place(&batch->parts[i], &box);
        return;
    }
    const size_t step_count =
        1 + (size_t)layout->operands[0].is_repacked + layout->operands[i].is_repacked;
    gs_buffer *buffer =
        layout->trades_buffers && i == 1 ? traded_buffer(batch, step_count) : buffer_for(batch, i);
    gs_use_buffer(batch, &batch->parts[i], &box, buffer, gs_staged_element_bytes(operand));
}

static void find(gs_batch *batch) {
    const gs_request *request = batch->request;
    for (size_t i = 0; i < request->input_count + request->result_count; i++) {
        const gs_operand *operand = &request->operands[i];
        gs_part *part = &batch->parts[i];
        const bool is_there_already = operand->row_ndim == GS_SHARED && batch->number > 0;
        if (gs_has_elements(operand) && !is_there_already && !gs_is_uncounted(operand)) {
            (request->excerpts.count > 0 ? find_excerpt : find_box)(batch, i);
            part->is_sorted =
                operand->is_sorted && gs_view_bytes(&part->home) >= gs_row_tuning.pack_min_bytes;
        }
    }
}

static char *packed_rows_of(const gs_batch *batch, size_t i) {
    const gs_row_layout *layout = batch->state;
    const gs_part *part = &batch->parts[i];
    if (!layout->operands[i].is_repacked) {
        return part->buffer ? batch->workspace + part->buffer->offset : part->staged.data;
    }
    if (layout->trades_buffers) {
        return batch->workspace + traded_buffer(batch, layout->operands[0].is_repacked + i)->offset;
    }
    return i == 0 && layout->lends_result ? layout->rows.results->view.data
                                          : batch->workspace + layout->operands[i].rows_offset;
}

static void find_packed_rows(const gs_batch *batch) {
    const gs_row_layout *layout = batch->state;
    for (size_t i = 0; i < layout->rows.input_count + layout->rows.result_count; i++) {
        if (batch->parts[i].is_used) {
            layout->packed_rows[i] = packed_rows_of(batch, i);
        }
    }
}

gs_status gs_rows_count(gs_row_batch *batch, size_t count) {
    for (size_t i = 0; i < batch->rows->result_count; i++) {
        GS_TRY(gs_batch_count(batch->base, &batch->rows->results[i], count));
    }
    find(batch->base);
    find_packed_rows(batch->base);
    return GS_OK;
}

// Copies operands from `first` up to `end` to their packed rows if they are inputs, or else back.
static gs_status repack(const gs_batch *batch, size_t first, size_t end) {
    const gs_row_layout *layout = batch->state;
    for (size_t i = first; i < end; i++) {
        const gs_view *staged = &batch->parts[i].staged;
        if (batch->parts[i].is_used && layout->operands[i].is_repacked) {
            const gs_view packed =
                gs_view_packed_like(staged, layout->packed_rows[i], staged->element_bytes);
            GS_TRY(i < layout->rows.input_count ? gs_copy_view(&packed, staged, batch->stream)
                                                : gs_copy_view(staged, &packed, batch->stream));
        }
    }
    return GS_OK;
}

static gs_row_batch row_batch_of(gs_batch *batch) {
    const gs_row_layout *layout = batch->state;
    const gs_rows *rows = &layout->rows;
    gs_row_batch row_batch = {.base = batch,
                              .rows = rows,
                              .row_count = 1,
                              .inputs = layout->packed_rows,
                              .results = layout->packed_rows + rows->input_count,
                              .stream = batch->stream};
    for (int dim = 0; dim < layout->batch_ndim; dim++) {
        row_batch.row_count *= batch->parts[0].home.shape[dim];
    }
    if (rows->has_spare) {
        row_batch.spare = rows->is_input_private ? row_batch.inputs[0] : rows->results->view.data;
    }
    if (gs_row_operation_of(layout)->has_report) {
        row_batch.report = (uint64_t *)(batch->workspace + layout->report_offset);
    }
    return row_batch;
}

static gs_status launch(gs_batch *batch) {
    const gs_row_layout *layout = batch->state;
    const gs_request *request = batch->request;
    find_packed_rows(batch);
    gs_row_batch row_batch = row_batch_of(batch);
    const bool reports = request->wants_report && row_batch.report;
    if (reports && batch->number == 0) {
        GS_TRY(gs_cuda(cudaMemsetAsync(row_batch.report, 0, sizeof(uint64_t), batch->stream),
                       "clear a count"));
    }
    GS_TRY(repack(batch, 0, request->input_count));
    gs_arena scratch = {batch->workspace, layout->scratch_offset};
    GS_TRY(gs_row_operation_of(layout)->process(&row_batch, &scratch));
    GS_TRY(repack(batch, request->input_count, request->input_count + request->result_count));
    const bool is_last = batch->number + 1 == gs_max(layout->boxes.count, request->excerpts.count);
    return reports && is_last ? gs_batch_report(batch, row_batch.report) : GS_OK;
}

const gs_schedule gs_row_schedule = {gs_prepare_rows, gs_plan_rows, gs_shrink_rows, find, launch};
