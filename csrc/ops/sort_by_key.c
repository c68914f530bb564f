// An argsort whose indices stay on the device, and then one gather for each array. Values upload
// while the keys are sorted and while earlier arrays download.
#include "csrc/ops/sort_by_key.h"

#include "csrc/ops/device_array.h"
#include "csrc/ops/lanes.h"
#include "csrc/runtime/device_pool.h"

// Gathers are quick, so an array is either arriving or leaving.
#define VALUE_LANES 2

typedef struct {
    gs_sorter sorter;
    size_t keys_offset;      // The sort's spare, and then the sorted keys.
    size_t originals_offset; // The keys as they arrive: the same place, unless they are returned.
    size_t order_offset;
    size_t scratch_offset;
    gs_lanes lanes;
    size_t device_bytes;
} by_key_plan;

static by_key_plan lay_out(const gs_sort_by_key_request *request, gs_sorter sorter,
                           size_t max_lanes) {
    const size_t length = request->keys.shape[0];
    const size_t key_bytes = gs_view_bytes(&request->keys);
    size_t value_bytes = 0;
    for (size_t i = 0; i < request->value_count; i++) {
        value_bytes = gs_max(value_bytes, gs_view_bytes(&request->values[i]));
    }

    by_key_plan plan = {.sorter = sorter};
    size_t bytes = 0;
    plan.keys_offset = gs_workspace_add(&bytes, key_bytes);
    plan.originals_offset =
        request->returns_keys ? gs_workspace_add(&bytes, key_bytes) : plan.keys_offset;
    plan.order_offset = gs_workspace_add(&bytes, length * plan.sorter.index_bytes);
    plan.scratch_offset =
        gs_workspace_add(&bytes, gs_sorter_scratch_bytes(&plan.sorter, 1, length));
    plan.lanes =
        gs_lay_out_lanes(&bytes, gs_min(max_lanes, request->value_count), value_bytes, value_bytes);
    plan.device_bytes = gs_workspace_footprint(bytes);
    return plan;
}

static by_key_plan make_plan(const gs_sort_by_key_request *request, size_t budget_bytes) {
    gs_sorter sorter = gs_choose_sorter(&request->tuning, request->codec, GS_WANT_INDICES, 1,
                                        request->keys.shape[0]);
    by_key_plan plan = lay_out(request, sorter, VALUE_LANES);
    if (plan.device_bytes > budget_bytes) {
        plan = lay_out(request, sorter, 1);
    }
    if (plan.device_bytes > budget_bytes && gs_sorter_economize(&sorter)) {
        plan = lay_out(request, sorter, 1);
    }
    return plan;
}

gs_plan gs_sort_by_key_plan(const gs_sort_by_key_request *request, size_t budget_bytes) {
    const by_key_plan plan = make_plan(request, budget_bytes);
    return (gs_plan){gs_sorter_name(&plan.sorter), plan.device_bytes, 1};
}

typedef struct {
    const gs_sort_by_key_request *request;
    const gs_view *results;
    by_key_plan plan;
    char *workspace;
} by_key_job;

static gs_status gather_and_download(const by_key_job *job, gs_pipeline *pipeline, gs_lane lane,
                                     const gs_view *result, gs_ticket *download) {
    const size_t length = job->request->keys.shape[0];
    const gs_indices order = {job->workspace + job->plan.order_offset,
                              job->plan.sorter.index_bytes};
    GS_TRY(gs_queue_gather(
        gs_plain_gather(lane.output, lane.input, order, length, gs_view_bytes(result) / length),
        gs_pipeline_stream(pipeline)));
    return gs_pipeline_download(pipeline, result, lane.output, result->element_bytes, download);
}

static gs_status sort_keys(const by_key_job *job, gs_pipeline *pipeline) {
    const gs_view *keys = &job->request->keys;
    const by_key_plan *plan = &job->plan;
    const gs_lane buffers = {job->workspace + plan->originals_offset,
                             job->workspace + plan->keys_offset};
    cudaStream_t stream = gs_pipeline_stream(pipeline);
    gs_ticket ticket = 0;
    GS_TRY(gs_pipeline_upload(pipeline, keys, buffers.input, 0, &ticket));
    GS_TRY(gs_pipeline_await(pipeline, ticket));

    const bool gathers_keys = job->request->returns_keys && !gs_sorter_offers_keys(&plan->sorter);
    gs_sort_params task = gs_sorter_params(&plan->sorter, 1, keys->shape[0]);
    task.keys = buffers.input;
    task.spare = buffers.output;
    task.result = job->workspace + plan->order_offset;
    task.sorted_keys = job->request->returns_keys && !gathers_keys ? buffers.output : NULL;
    task.scratch = job->workspace + plan->scratch_offset;
    GS_TRY(gs_sorter_launch(&plan->sorter, &task, stream));
    if (gathers_keys) {
        return gather_and_download(job, pipeline, buffers, &job->results[0], &ticket);
    }
    return task.sorted_keys ? gs_pipeline_download(pipeline, &job->results[0], task.sorted_keys,
                                                   keys->element_bytes, &ticket)
                            : GS_OK;
}

static gs_view value_array(const void *context, size_t item) {
    const by_key_job *job = context;
    return job->request->values[item];
}

static gs_status reorder_values(const void *context, gs_pipeline *pipeline, size_t item,
                                gs_lane lane, gs_ticket *download) {
    const by_key_job *job = context;
    const gs_view *result = &job->results[item + job->request->returns_keys];
    return gather_and_download(job, pipeline, lane, result, download);
}

static gs_status queue_sort_by_key(void *argument, gs_pipeline *pipeline, char *workspace) {
    by_key_job *job = argument;
    job->workspace = workspace;
    const size_t value_count = job->request->value_count;
    for (size_t i = 0; i < value_count + job->request->returns_keys; i++) {
        gs_pipeline_expect(pipeline, &job->results[i]);
    }
    GS_TRY(sort_keys(job, pipeline));
    const gs_items values = {value_count, job, value_array, reorder_values};
    return gs_stream_items(pipeline, &job->plan.lanes, workspace, &values);
}

gs_status gs_sort_by_key_run(const gs_sort_by_key_request *request, size_t budget_bytes,
                             const gs_view *results, gs_call *call) {
    by_key_job job = {request, results, make_plan(request, budget_bytes), NULL};
    return gs_call_run(call, &(gs_operation){"gpusort.sort_by_key", job.plan.device_bytes,
                                             queue_sort_by_key, &job, NULL});
}
