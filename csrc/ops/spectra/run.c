#include "csrc/ops/spectra/run.h"

#include "csrc/ops/spectra/steps.h"

// So many of the largest batches take some milliseconds, which repay a gap between them.
#define BATCHES_IN_FLIGHT 8

typedef struct {
    gs_spectra_task *task;
    gs_spectra_plan plan;
    gs_fixture cufft_plan;
    gs_spectra_steps steps;
} spectra_job;

// NOLINTNEXTLINE(readability-non-const-parameter): the steps write to it.
static gs_status begin(spectra_job *job, char *workspace, cudaStream_t stream) {
    const gs_spectra_task *task = job->task;
    if (task->request.are_samples_resident) {
        GS_TRY(gs_await_producer(&task->samples, stream));
    }
    if (task->request.is_result_resident && !task->is_result_new) {
        GS_TRY(gs_await_producer(&task->result, stream));
    }
    job->steps = (gs_spectra_steps){&job->plan, &job->cufft_plan, workspace, stream};
    return gs_begin_spectra(&job->steps);
}

// Neighbouring pairs, such as a sample's parts, are copied as one.
static gs_view crossing_of(const gs_view *view) {
    gs_view host = gs_view_in_memory_order(view);
    const int last = host.ndim - 1;
    if (last >= 0 && host.shape[last] == 2 && host.element_bytes <= 8 &&
        host.strides[last] == (ptrdiff_t)host.element_bytes) {
        host.element_bytes *= 2;
        host.ndim--;
    }
    return host;
}

static gs_view samples_of(const void *context, size_t item) {
    const spectra_job *job = context;
    const gs_spectra_batch batch = gs_spectra_batch_at(&job->plan, item);
    return crossing_of(&batch.samples);
}

static gs_status process(const void *context, gs_pipeline *pipeline, size_t item, gs_lane lane,
                         gs_ticket *download) {
    const spectra_job *job = context;
    const gs_spectra_batch batch = gs_spectra_batch_at(&job->plan, item);
    const gs_spectra_batch in_lane = gs_spectra_batch_in_lane(&job->plan, &batch, lane);
    GS_TRY(gs_launch_spectra(&job->steps, &in_lane));
    if (job->task->request.is_result_resident || !gs_writes_result(&job->plan, &batch)) {
        return gs_pipeline_mark(pipeline, in_lane.samples.data, download);
    }
    const gs_view result = crossing_of(&batch.result);
    return gs_pipeline_download(pipeline, &result, lane.output, result.element_bytes, download);
}

static gs_status queue_on_pipeline(void *argument, gs_pipeline *pipeline, char *workspace) {
    spectra_job *job = argument;
    const gs_spectra_request *request = &job->task->request;
    if (job->task->is_result_new) {
        gs_pipeline_expect(pipeline, &request->result);
    }
    GS_TRY(begin(job, workspace, gs_pipeline_stream(pipeline)));
    const gs_items items = {gs_spectra_batch_count(&job->plan), job,
                            request->are_samples_resident ? NULL : samples_of, process};
    return gs_stream_items(pipeline, &job->plan.lanes, workspace, &items);
}

static gs_status queue_on_stream(void *argument, gs_call *call, char *workspace) {
    spectra_job *job = argument;
    cudaStream_t stream = job->task->samples.stream;
    if (job->task->is_result_new) {
        job->task->request.result.data = call->results[0]->data;
    }
    GS_TRY(begin(job, workspace, stream));
    double next_check = gs_now_seconds() + GS_INTERRUPT_SECONDS;
    for (size_t item = 0; item < gs_spectra_batch_count(&job->plan); item++) {
        if (item > 0 && item % BATCHES_IN_FLIGHT == 0) {
            GS_TRY(gs_call_catch_up(call, stream, &next_check));
        }
        const gs_spectra_batch batch = gs_spectra_batch_at(&job->plan, item);
        GS_TRY(gs_launch_spectra(&job->steps, &batch));
    }
    return GS_OK;
}

gs_status gs_spectra_run(gs_spectra_task *task, size_t budget_bytes, gs_call *call) {
    spectra_job job = {.task = task};
    gs_plan_spectra(&job.plan, &task->request, budget_bytes);
    if (job.plan.device_bytes > budget_bytes) {
        return gs_fail(GS_NO_DEVICE_MEMORY, "the transform does not fit");
    }
    gs_fixture *fixture = NULL;
    if (job.plan.uses_cufft) {
        job.cufft_plan = gs_cufft_plan(&job.plan.cufft);
        fixture = &job.cufft_plan;
    }
    const char *name = "gpusort.spectra";
    const size_t bytes = job.plan.workspace_bytes;
    if (!gs_is_resident(&task->request)) {
        return gs_call_run(call, &(gs_operation){name, bytes, queue_on_pipeline, &job, fixture});
    }
    return gs_call_run_resident(call, &(gs_resident_operation){name, bytes, task->samples.stream,
                                                               queue_on_stream, &job, fixture});
}
