// The one loop over batches. Each batch's inputs are brought to the kernels, and its results are
// delivered, whichever side of the link they are on.
//
// The next batch's uploads are queued before this batch's kernels, unless they need one of its
// buffers. An upload waits until the last batch that used its buffer is complete, and kernels wait
// until an earlier result has left theirs. So an operation gets as much overlap as it has buffers.
#include "csrc/engine/call.h"

#include <stdlib.h>

#include "csrc/engine/device_copy.h"
#include "csrc/runtime/turn.h"

// A batch on its way.
typedef struct {
    gs_batch batch;
    bool is_uploading;
    gs_ticket upload;
} flight;

void gs_use_in_place(gs_part *part, const gs_view *home) {
    gs_use_staged(part, home, home);
    part->moves = false;
}

void gs_use_staged(gs_part *part, const gs_view *home, const gs_view *staged) {
    part->is_used = part->moves = true;
    part->home = *home;
    part->staged = *staged;
    part->buffer = NULL;
    part->excerpt = (gs_excerpt){0};
    part->is_sorted = false;
}

void gs_use_whole(const gs_batch *batch, const gs_operand *operand, char *data,
                  size_t element_bytes, gs_buffer *buffer) {
    if (!data || !operand->is_given) {
        return;
    }
    gs_part *part = &batch->parts[operand - batch->request->operands];
    const gs_view staged = gs_view_packed_like(&operand->view, data, element_bytes);
    gs_use_staged(part, &operand->view, &staged);
    part->moves = data != operand->view.data;
    part->excerpt = operand->chunks;
    part->buffer = buffer;
}

void gs_use_buffer(const gs_batch *batch, gs_part *part, const gs_view *home, gs_buffer *buffer,
                   size_t element_bytes) {
    gs_use_staged(part, home, home);
    part->staged.element_bytes = element_bytes;
    part->staged = gs_view_packed_in_memory_order(&part->staged, batch->workspace + buffer->offset);
    part->buffer = buffer;
}

static void find(gs_batch *batch, size_t number) {
    batch->number = number;
    for (size_t i = 0; i < gs_operand_count(batch->request); i++) {
        batch->parts[i].is_used = false;
    }
    const gs_schedule *schedule = batch->request->operation->schedule;
    if (schedule->find) {
        schedule->find(batch);
    }
}

static gs_buffer *buffer_of(const gs_batch *batch, size_t operand) {
    return batch->parts[operand].is_used ? batch->parts[operand].buffer : NULL;
}

static bool moves(const gs_batch *batch, size_t operand, bool is_on_host) {
    const gs_part *part = &batch->parts[operand];
    return part->is_used && part->moves &&
           batch->request->operands[operand].is_on_host == is_on_host &&
           gs_view_bytes(&part->home) > 0;
}

// The part's home, in the order that its elements cross the link. Neighbouring pairs, such as the
// two parts of a sample, are copied as one.
static gs_view crossing_of(const gs_part *part) {
    if (part->excerpt.slice_count > 0) {
        return part->home;
    }
    int order[GS_MAX_DIMS];
    const int ndim = gs_view_memory_order(&part->staged, order);
    gs_view host = gs_view_transposed(&part->home, order, ndim);
    if (ndim > 0 && host.shape[ndim - 1] == 2 && host.element_bytes <= 8 &&
        host.strides[ndim - 1] == (ptrdiff_t)host.element_bytes &&
        host.element_bytes == part->staged.element_bytes && !part->is_sorted) {
        host.element_bytes *= 2;
        host.ndim--;
    }
    return host;
}

// Whether a batch uploads into a buffer that the batch before it uses.
static bool must_upload_late(const gs_batch *batch) {
    bool collides = false;
    for (size_t i = 0; i < batch->request->input_count; i++) {
        const gs_buffer *buffer = buffer_of(batch, i);
        collides |= buffer && buffer->last_batch == batch->number && moves(batch, i, true);
    }
    return collides;
}

static gs_status start_uploads(flight *next) {
    const gs_batch *batch = &next->batch;
    next->is_uploading = true;
    next->upload = 0;
    for (size_t i = 0; i < batch->request->input_count; i++) {
        const gs_part *part = &batch->parts[i];
        if (moves(batch, i, true)) {
            const gs_view host = crossing_of(part);
            GS_TRY(gs_pipeline_upload_excerpt(
                batch->call->pipeline, &host, part->excerpt, part->staged.data,
                part->buffer ? part->buffer->last_use : 0, &next->upload));
        }
    }
    return GS_OK;
}

static void claim_buffers(const gs_batch *batch) {
    for (size_t i = 0; i < gs_operand_count(batch->request); i++) {
        if (buffer_of(batch, i)) {
            buffer_of(batch, i)->last_batch = batch->number + 1;
        }
    }
}

static gs_status await_transfers(const flight *current) {
    const gs_batch *batch = &current->batch;
    gs_ticket download = 0;
    bool uses_stream = batch->request->operation->schedule->launch;
    for (size_t i = 0; i < gs_operand_count(batch->request); i++) {
        download = gs_max(download, buffer_of(batch, i) ? buffer_of(batch, i)->last_download : 0);
        uses_stream |=
            moves(batch, i, false) || (i >= batch->request->input_count && moves(batch, i, true));
    }
    if (!uses_stream) { // Making the stream wait for a mere upload would only add to its time.
        return GS_OK;
    }
    GS_TRY(gs_pipeline_await_download(batch->call->pipeline, download));
    return gs_pipeline_await(batch->call->pipeline, current->upload);
}

static gs_status compute(gs_batch *batch) {
    const gs_request *request = batch->request;
    const gs_part *parts = batch->parts;
    for (size_t i = 0; i < request->input_count; i++) {
        if (moves(batch, i, false)) {
            GS_TRY(gs_copy_view(&parts[i].staged, &parts[i].home, batch->stream));
        }
    }
    const gs_schedule *schedule = request->operation->schedule;
    GS_TRY(schedule->launch ? schedule->launch(batch) : GS_OK);
    if (batch->call->has_counted) {
        find(batch, batch->number);
    }
    for (size_t i = request->input_count; i < gs_operand_count(request); i++) {
        if (moves(batch, i, false)) {
            GS_TRY(gs_copy_view(&parts[i].home, &parts[i].staged, batch->stream));
        }
    }
    return GS_OK;
}

static gs_status download(gs_pipeline *pipeline, const gs_part *part, gs_ticket *ticket) {
    const gs_view host = crossing_of(part);
    const bool widens = part->staged.element_bytes < part->home.element_bytes;
    GS_TRY(part->is_sorted ? gs_pipeline_download_sorted(pipeline, &host, part->staged.data, ticket)
                           : gs_pipeline_download(
                                 pipeline, &host, part->staged.data,
                                 widens ? part->staged.element_bytes : host.element_bytes, ticket));
    if (part->buffer) {
        part->buffer->last_download = *ticket;
    }
    return GS_OK;
}

// A batch is complete when its last download is. One with no download is given a mark instead.
static gs_status start_downloads(const gs_batch *batch) {
    const gs_request *request = batch->request;
    gs_pipeline *pipeline = batch->call->pipeline;
    gs_ticket done = 0;
    for (size_t i = request->input_count; i < gs_operand_count(request); i++) {
        if (moves(batch, i, true)) {
            GS_TRY(download(pipeline, &batch->parts[i], &done));
        }
    }
    const bool is_last = batch->number + 1 == batch->call->plan.batch_count;
    for (size_t i = 0; !is_last && i < gs_operand_count(request); i++) {
        if (buffer_of(batch, i)) {
            if (done == 0) {
                GS_TRY(gs_pipeline_mark(pipeline, batch->parts[i].staged.data, &done));
            }
            buffer_of(batch, i)->last_use = done;
        }
    }
    return GS_OK;
}

static gs_status queue_on_pipeline(const gs_call *call, flight flights[2]) {
    const size_t count = call->plan.batch_count;
    find(&flights[0].batch, 0);
    for (size_t number = 0; number < count; number++) {
        flight *current = &flights[number % 2];
        flight *next = &flights[(number + 1) % 2];
        if (!current->is_uploading) {
            GS_TRY(start_uploads(current));
        }
        claim_buffers(&current->batch);
        if (!call->plan.has_unlike_batches) {
            gs_pipeline_count_batches(call->pipeline, number, count);
        }
        next->is_uploading = false;
        if (number + 1 < count) {
            find(&next->batch, number + 1);
            GS_TRY(must_upload_late(&next->batch) ? GS_OK : start_uploads(next));
        }
        GS_TRY(await_transfers(current));
        GS_TRY(compute(&current->batch));
        GS_TRY(start_downloads(&current->batch));
    }
    return GS_OK;
}

// Waits for the kernels so far, and now and then asks whether to give up.
static gs_status catch_up(gs_call *call) {
    GS_TRY(gs_cuda(cudaStreamSynchronize(call->stream), "finish its work"));
    const double now = gs_now_seconds();
    if (now < call->next_interrupt_check) {
        return GS_OK;
    }
    call->next_interrupt_check = now + GS_INTERRUPT_SECONDS;
    return gs_should_stop(&call->interrupt) ? gs_fail(GS_INTERRUPTED, "the call was interrupted")
                                            : GS_OK;
}

static gs_status queue_on_stream(gs_call *call, gs_batch *batch) {
    const size_t in_flight = call->plan.batches_in_flight;
    for (size_t number = 0; number < call->plan.batch_count; number++) {
        if (number > 0 && in_flight > 0 && number % in_flight == 0) {
            GS_TRY(catch_up(call));
        }
        find(batch, number);
        GS_TRY(compute(batch));
    }
    return GS_OK;
}

gs_status gs_queue_batches(gs_call *call) {
    const size_t part_count = gs_operand_count(call->request);
    gs_part *parts = calloc(2 * part_count, sizeof *parts);
    if (!parts) {
        return gs_fail_to_allocate();
    }
    const gs_batch batch = {.request = call->request,
                            .state = call->state,
                            .parts = parts,
                            .workspace = call->workspace,
                            .workspace_bytes = call->plan.workspace_bytes,
                            .stream = call->stream,
                            .call = call};
    flight flights[2] = {{.batch = batch}, {.batch = batch}};
    flights[1].batch.parts += part_count;
    call->next_interrupt_check = gs_now_seconds() + GS_INTERRUPT_SECONDS;
    const gs_status status = call->pipeline ? queue_on_pipeline(call, flights)
                                            : queue_on_stream(call, &flights[0].batch);
    free(parts);
    return status;
}

gs_status gs_batch_send(const gs_batch *batch, void *device, const void *host, size_t bytes) {
    return gs_cuda(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, batch->stream),
                   "upload a table");
}

gs_status gs_batch_fetch(const gs_batch *batch, void *host, const void *device, size_t bytes) {
    GS_TRY(batch->call->pipeline ? gs_pipeline_await_kernels(batch->call->pipeline) : GS_OK);
    GS_TRY(gs_cuda(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDefault, batch->stream),
                   "download a count"));
    return catch_up(batch->call);
}

void gs_batch_delegate(const gs_batch *batch, gs_chore chore) {
    gs_pipeline_delegate(batch->call->pipeline, chore);
}

gs_status gs_batch_report(const gs_batch *batch, const uint64_t *report) {
    return gs_batch_fetch(batch, &batch->call->outcome->report, report, sizeof *report);
}

gs_status gs_batch_count(gs_batch *batch, const gs_operand *counted, size_t count) {
    gs_call *call = batch->call;
    gs_operand *result = &call->request->operands[counted - call->request->operands];
    if (!gs_is_uncounted(result)) {
        return GS_OK;
    }
    const size_t swap_bytes = result->view.swap_bytes;
    result->view.shape[0] = result->count = count;
    result->view = gs_view_packed_in_memory_order(&result->view, NULL);
    result->view.swap_bytes = swap_bytes;
    GS_TRY(gs_make_result(call, result));
    gs_expect_result(call, result);
    call->has_counted = true;
    return GS_OK;
}
