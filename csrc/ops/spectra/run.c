#include "csrc/ops/spectra/run.h"

#include "csrc/ops/spectra/steps.h"

typedef struct {
    gs_spectra_plan plan;
    gs_fixture cufft_plan;
    gs_spectra_steps steps;
} spectra_job;

static gs_status prepare(spectra_job *job, const gs_spectra_request *request, size_t budget_bytes) {
    gs_plan_spectra(&job->plan, request, budget_bytes);
    if (job->plan.device_bytes > budget_bytes) {
        return gs_fail(GS_NO_DEVICE_MEMORY, "the transform does not fit");
    }
    if (job->plan.uses_cufft) {
        job->cufft_plan = gs_cufft_plan(&job->plan.cufft);
    }
    return GS_OK;
}

static gs_fixture *fixture_of(spectra_job *job) {
    return job->plan.uses_cufft ? &job->cufft_plan : NULL;
}

static gs_status begin(spectra_job *job, char *workspace, cudaStream_t stream) {
    job->steps = (gs_spectra_steps){&job->plan, &job->cufft_plan, workspace, stream};
    return gs_begin_spectra(&job->steps);
}

static const char *name_of(const gs_spectra_request *request) {
    return request->measure == GS_COMPLEX && request->frame_count == 1 ? "gpusort.fft"
           : request->transform == GS_NO_TRANSFORM                     ? "gpusort.fft.to_float"
                                                                       : "gpusort.signal";
}

// How a view crosses the link. Neighbouring pairs, such as a sample's parts, are copied as one.
static gs_view in_memory_order(const gs_view *view) {
    int order[GS_MAX_DIMS];
    const int ndim = gs_view_memory_order(view, order);
    gs_view host = gs_view_transposed(view, order, ndim);
    if (ndim > 0 && host.shape[ndim - 1] == 2 && host.element_bytes <= 8 &&
        host.strides[ndim - 1] == (ptrdiff_t)host.element_bytes) {
        host.element_bytes *= 2;
        host.ndim--;
    }
    return host;
}

static gs_view samples_of(const void *context, size_t item) {
    const spectra_job *job = context;
    const gs_spectra_batch batch = gs_spectra_batch_at(&job->plan, item);
    return in_memory_order(&batch.samples);
}

static gs_status process(const void *context, gs_pipeline *pipeline, size_t item, gs_lane lane,
                         gs_ticket *download) {
    const spectra_job *job = context;
    const gs_spectra_batch batch = gs_spectra_batch_at(&job->plan, item);
    const gs_spectra_batch in_lane = gs_spectra_batch_in_lane(&batch, lane);
    GS_TRY(gs_launch_spectra(&job->steps, &in_lane));
    if (!gs_writes_result(&job->plan, &batch)) {
        return gs_pipeline_mark(pipeline, lane.input, download);
    }
    const gs_view result = in_memory_order(&batch.result);
    return gs_pipeline_download(pipeline, &result, lane.output, result.element_bytes, download);
}

typedef struct {
    spectra_job common;
    bool is_result_new;
} host_job;

static gs_status queue_on_pipeline(void *argument, gs_pipeline *pipeline, char *workspace) {
    host_job *job = argument;
    const gs_spectra_plan *plan = &job->common.plan;
    if (job->is_result_new) {
        gs_pipeline_expect(pipeline, &plan->request->result);
    }
    GS_TRY(begin(&job->common, workspace, gs_pipeline_stream(pipeline)));
    const gs_items items = {gs_spectra_batch_count(plan), &job->common, samples_of, process};
    return gs_stream_items(pipeline, &plan->lanes, workspace, &items);
}

gs_status gs_spectra_run(const gs_spectra_request *request, bool is_result_new, size_t budget_bytes,
                         gs_call *call) {
    host_job job = {.is_result_new = is_result_new};
    GS_TRY(prepare(&job.common, request, budget_bytes));
    const gs_operation operation = {name_of(request), job.common.plan.workspace_bytes,
                                    queue_on_pipeline, &job, fixture_of(&job.common)};
    return gs_call_run(call, &operation);
}

typedef struct {
    spectra_job common;
    gs_spectra_request *request;
    cudaStream_t stream;
    const gs_device_array *out;
} resident_job;

static gs_status queue_on_stream(void *argument, gs_call *call, char *workspace) {
    resident_job *job = argument;
    const gs_spectra_plan *plan = &job->common.plan;
    if (job->out) {
        GS_TRY(gs_await_producer(job->out, job->stream));
    } else {
        job->request->result.data = call->results[0]->data;
    }
    GS_TRY(begin(&job->common, workspace, job->stream));
    double next_check = gs_now_seconds() + GS_INTERRUPT_SECONDS;
    for (size_t item = 0; item < gs_spectra_batch_count(plan); item++) {
        const gs_spectra_batch batch = gs_spectra_batch_at(plan, item);
        GS_TRY(gs_call_check_interrupt(call, &next_check));
        GS_TRY(gs_launch_spectra(&job->common.steps, &batch));
    }
    return GS_OK;
}

gs_status gs_resident_spectra_run(gs_spectra_request *request, cudaStream_t stream,
                                  const gs_device_array *out, size_t budget_bytes, gs_call *call) {
    resident_job job = {.request = request, .stream = stream, .out = out};
    GS_TRY(prepare(&job.common, request, budget_bytes));
    const gs_resident_operation operation = {
        name_of(request),       job.common.plan.workspace_bytes, stream, queue_on_stream, &job,
        fixture_of(&job.common)};
    return gs_call_run_resident(call, &operation);
}
