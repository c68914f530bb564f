#include "csrc/ops/jobs/run.h"

#include <stdlib.h>

#include "csrc/ops/jobs/windows.h"

// Small batches take some milliseconds to queue so many, which repay a gap between them.
#define BATCHES_IN_FLIGHT 64

typedef struct {
    gs_job *job;
    gs_job_plan plan;
    size_t array_count;
    gs_job_buffers *buffers; // For each array, as is the next.
    char **rows;
    gs_arena scratch;
    gs_batch batch;
    gs_pipeline *pipeline; // NULL if every array is on the device.
} job_run;

// NOLINTNEXTLINE(readability-non-const-parameter): the kernels write to it.
static gs_status begin(job_run *run, char *workspace, cudaStream_t stream) {
    gs_job *job = run->job;
    gs_batch *batch = &run->batch;
    gs_block *const *block = batch->call->results;
    run->scratch = (gs_arena){workspace, 0};
    for (size_t i = 0; i < run->array_count; i++) {
        gs_job_array *array = &job->inputs[i];
        run->buffers[i] = gs_take_buffers(job, &run->plan, array, &run->scratch);
        if (i >= job->input_count && gs_is_new_on_device(array)) {
            array->view.data = (*block++)->data;
        } else if (array->is_given && !array->is_on_host) {
            GS_TRY(gs_await_stream(array->stream, stream));
        }
    }
    batch->report = gs_arena_take(&run->scratch, sizeof job->report);
    batch->stream = stream;
    batch->next_interrupt_check = gs_now_seconds() + GS_INTERRUPT_SECONDS;
    // A mark reads the report too.
    const bool is_read = job->wants_report || (run->pipeline && run->plan.summary.batch_count > 1);
    return is_read ? gs_cuda(cudaMemsetAsync(batch->report, 0, sizeof job->report, stream),
                             "clear a count")
                   : GS_OK;
}

// An array's part of the batch, as it lies on the device.
static gs_view box_on_device(const job_run *run, size_t i) {
    const gs_job_array *array = &run->job->inputs[i];
    const gs_view box = gs_job_box(&run->plan, array, run->batch.number);
    char *lane = run->buffers[i].lanes[run->batch.number % run->plan.lane_count];
    return array->is_on_host ? gs_box_in_lane(array, box, lane) : box;
}

static gs_status process(job_run *run, size_t number) {
    const gs_job *job = run->job;
    gs_batch *batch = &run->batch;
    batch->number = number;
    for (size_t i = 0; i < run->array_count; i++) {
        if (!gs_has_elements(&job->inputs[i]) || (job->inputs[i].is_shared && number > 0)) {
            continue;
        }
        const gs_view box = box_on_device(run, i);
        run->rows[i] = run->buffers[i].is_repacked ? run->buffers[i].rows : box.data;
        if (i == 0) {
            batch->row_count = gs_view_bytes(&box) / gs_job_row_bytes(job, &job->inputs[0]);
        }
        if (run->buffers[i].is_repacked && i < job->input_count) {
            GS_TRY(gs_pack_view(run->rows[i], &box, batch->stream));
        }
    }
    gs_arena scratch = run->scratch;
    GS_TRY(job->type->process(batch, &scratch));
    if (job->windows) {
        return gs_finish_window(batch);
    }
    for (size_t i = job->input_count; i < run->array_count; i++) {
        if (run->buffers[i].is_repacked) {
            const gs_view box = box_on_device(run, i);
            const gs_view rows = gs_view_packed_like(&box, run->rows[i], box.element_bytes);
            GS_TRY(gs_copy_view(&box, &rows, batch->stream));
        }
    }
    return GS_OK;
}

static gs_status finish(job_run *run) {
    gs_job *job = run->job;
    return job->wants_report
               ? gs_batch_fetch(&run->batch, &job->report, run->batch.report, sizeof job->report)
               : GS_OK;
}

static gs_passage passage_of(const job_run *run, size_t i, size_t number) {
    char *lane = run->buffers[i].lanes[number % run->plan.lane_count];
    if (run->job->windows) {
        return gs_window_passage(run->job, i, number, lane);
    }
    const gs_view box = gs_job_box(&run->plan, &run->job->inputs[i], number);
    return (gs_passage){.host = gs_view_in_memory_order(&box), .device = lane};
}

static gs_status upload(const job_run *run, size_t number, gs_ticket after, gs_ticket *last) {
    for (size_t i = 0; i < run->job->input_count; i++) {
        const gs_job_array *input = &run->job->inputs[i];
        if (input->is_on_host && gs_has_elements(input) && (number == 0 || !input->is_shared)) {
            const gs_passage passage = passage_of(run, i, number);
            GS_TRY(gs_pipeline_upload_excerpt(run->pipeline, &passage.host, passage.excerpt,
                                              passage.device, after, last));
        }
    }
    return GS_OK;
}

// Once `*last` is complete, the batch's lane is free.
static gs_status download(const job_run *run, size_t number, gs_ticket *last) {
    const gs_job *job = run->job;
    const gs_ticket earlier = *last;
    for (size_t i = job->input_count; i < run->array_count; i++) {
        const gs_job_array *result = &job->inputs[i];
        if (!result->is_on_host || !gs_has_elements(result)) {
            continue;
        }
        const gs_passage passage = passage_of(run, i, number);
        const gs_view *host = &passage.host;
        const size_t element_bytes = host->element_bytes / (result->is_widened ? 2 : 1);
        GS_TRY(
            result->is_sorted && gs_view_bytes(host) >= job->tuning.pack_min_bytes
                ? gs_pipeline_download_sorted(run->pipeline, host, passage.device, last)
                : gs_pipeline_download(run->pipeline, host, passage.device, element_bytes, last));
    }
    const bool is_reused = number + run->plan.lane_count < run->plan.summary.batch_count;
    return *last == earlier && is_reused ? gs_pipeline_mark(run->pipeline, run->batch.report, last)
                                         : GS_OK;
}

static gs_status queue_on_pipeline(void *argument, gs_pipeline *pipeline, char *workspace) {
    job_run *run = argument;
    const gs_job *job = run->job;
    run->pipeline = pipeline;
    GS_TRY(begin(run, workspace, gs_pipeline_stream(pipeline)));
    for (size_t i = 0; i < job->result_count; i++) {
        if (job->results[i].is_on_host) {
            gs_pipeline_expect(pipeline, job->windows ? &job->windows->arrays[job->input_count + i]
                                                      : &job->results[i].view);
        }
    }
    const size_t count = run->plan.summary.batch_count;
    const size_t lane_count = run->plan.lane_count;
    const size_t lead = lane_count > 1 ? 1 : 0;
    gs_ticket uploads[GS_MAX_LANES] = {0};
    gs_ticket downloads[GS_MAX_LANES] = {0};
    for (size_t number = 0, next = 0; number < count; number++) {
        for (; next < gs_min(number + lead + 1, count); next++) {
            GS_TRY(upload(run, next, downloads[next % lane_count], &uploads[next % lane_count]));
        }
        gs_pipeline_count_batches(pipeline, number, count);
        GS_TRY(gs_pipeline_await(pipeline, uploads[number % lane_count]));
        GS_TRY(gs_pipeline_await_download(pipeline, downloads[number % lane_count]));
        GS_TRY(process(run, number));
        GS_TRY(download(run, number, &downloads[number % lane_count]));
    }
    return finish(run);
}

static gs_status queue_on_stream(void *argument, gs_call *call, char *workspace) {
    job_run *run = argument;
    GS_TRY(begin(run, workspace, run->job->inputs[0].stream));
    for (size_t number = 0; number < run->plan.summary.batch_count; number++) {
        if (number > 0 && number % BATCHES_IN_FLIGHT == 0) {
            GS_TRY(gs_call_catch_up(call, run->batch.stream, &run->batch.next_interrupt_check));
        }
        GS_TRY(process(run, number));
    }
    return finish(run);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is gs_resident_operation's.
static gs_status queue_nothing(void *argument, gs_call *call, char *workspace) {
    (void)argument;
    (void)call;
    (void)workspace;
    return GS_OK;
}

static gs_status run_planned(job_run *run, gs_call *call) {
    const gs_job *job = run->job;
    const size_t bytes = run->plan.workspace_bytes;
    run->batch = (gs_batch){.job = run->job,
                            .inputs = run->rows,
                            .results = run->rows + job->input_count,
                            .call = call};
    const char *name = job->type->name;
    if (!gs_has_elements(job->inputs)) { // Its empty results still take their blocks.
        const gs_resident_operation nothing = {
            .name = name, .stream = cudaStreamLegacy, .queue = queue_nothing};
        return gs_call_run_resident(call, &nothing);
    }
    if (gs_job_uses_link(job)) {
        return gs_call_run(call, &(gs_operation){name, bytes, queue_on_pipeline, run, NULL});
    }
    return gs_call_run_resident(call, &(gs_resident_operation){name, bytes, job->inputs[0].stream,
                                                               queue_on_stream, run, NULL});
}

gs_status gs_job_run(gs_job *job, size_t budget_bytes, gs_call *call) {
    job_run run = {.job = job,
                   .plan = gs_plan_job(job, budget_bytes),
                   .array_count = job->input_count + job->result_count};
    run.buffers = calloc(run.array_count, sizeof *run.buffers);
    run.rows = (char **)calloc(run.array_count, sizeof *run.rows);
    const gs_status status =
        run.buffers && run.rows ? run_planned(&run, call) : gs_fail_to_allocate();
    free(run.buffers);
    free((void *)run.rows);
    return status;
}
