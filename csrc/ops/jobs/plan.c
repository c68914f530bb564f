#include "csrc/ops/jobs/plan.h"

#include "csrc/ops/jobs/windows.h"

static size_t array_count(const gs_job *job) {
    return job->input_count + job->result_count;
}

bool gs_job_uses_link(const gs_job *job) {
    bool uses_link = false;
    for (size_t i = 0; i < array_count(job); i++) {
        uses_link |= job->inputs[i].is_on_host;
    }
    return uses_link;
}

gs_view gs_job_box(const gs_job_plan *plan, const gs_job_array *array, size_t batch) {
    const bool is_whole = array->is_shared || plan->batching.batch_count == 1;
    return is_whole ? array->view : gs_batch_view(&array->view, &plan->batching, batch);
}

gs_view gs_box_in_lane(const gs_job_array *array, gs_view box, char *lane) {
    box.element_bytes /= array->is_widened ? 2 : 1;
    return gs_view_packed_in_memory_order(&box, lane);
}

// Then nothing may be written until all is computed.
static bool overwrites_input(const gs_job *job, const gs_job_array *array) {
    const gs_job_array *input = job->inputs;
    return array >= job->results && !array->is_on_host && array->view.data && !input->is_on_host &&
           gs_views_may_overlap(&array->view, &input->view);
}

// The first batch is the largest, and what holds for its layout holds for the others'.
static bool needs_repacking(const gs_job_plan *plan, const gs_job_array *array) {
    const gs_view box = gs_job_box(plan, array, 0);
    if (array->is_on_host) {
        const gs_view in_lane = gs_box_in_lane(array, box, NULL);
        return !gs_view_is_packed(&in_lane);
    }
    return !gs_view_is_packed(&box) ||
           !gs_view_is_aligned(&array->view, gs_widest_word_bytes(box.element_bytes));
}

gs_job_buffers gs_take_buffers(const gs_job *job, const gs_job_plan *plan,
                               const gs_job_array *array, gs_arena *workspace) {
    gs_job_buffers buffers = {0};
    if (!gs_has_elements(array)) {
        return buffers;
    }
    const size_t bytes =
        gs_job_row_bytes(job, array) * (array->is_shared ? 1 : job->max_batch_rows);
    buffers.is_repacked = needs_repacking(plan, array) || overwrites_input(job, array);
    buffers.rows = gs_arena_take(workspace, buffers.is_repacked ? bytes : 0);
    for (size_t lane = 0; array->is_on_host && lane < plan->lane_count; lane++) {
        buffers.lanes[lane] =
            lane > 0 && array->is_shared ? buffers.lanes[0] : gs_arena_take(workspace, bytes);
    }
    return buffers;
}

static size_t new_result_bytes(const gs_job *job) {
    size_t bytes = 0;
    for (size_t i = 0; i < job->result_count; i++) {
        if (gs_is_new_on_device(&job->results[i])) {
            bytes += gs_block_footprint(gs_view_bytes(&job->results[i].view));
        }
    }
    return bytes;
}

static gs_job_plan lay_out(gs_job *job, size_t max_rows, size_t max_lanes) {
    gs_view rows = job->inputs[0].view;
    rows.ndim = job->batch_ndim + 1;
    rows.shape[job->batch_ndim] = 1;
    gs_job_plan plan = {.batching = gs_batch_rows(&rows, max_rows)};
    const size_t batch_count = job->windows ? job->windows->count : plan.batching.batch_count;
    plan.lane_count = gs_min(max_lanes, batch_count);
    job->max_batch_rows = plan.batching.rows_per_batch;

    gs_arena workspace = {0};
    for (size_t i = 0; i < array_count(job); i++) {
        (void)gs_take_buffers(job, &plan, &job->inputs[i], &workspace);
    }
    (void)gs_arena_take(&workspace, sizeof job->report);
    const char *algorithm = job->type->plan(job, &workspace);
    plan.workspace_bytes = gs_workspace_footprint(workspace.bytes);
    plan.summary = (gs_plan){algorithm, plan.workspace_bytes + new_result_bytes(job), batch_count};
    return plan;
}

// With fewer, a batch of this array would be copied in runs too short for prefetching.
static size_t min_batch_rows(const gs_job *job, const gs_view *view) {
    size_t min_rows = 1;
    size_t inner_rows = 1;
    for (int dim = job->batch_ndim; dim-- > 0; inner_rows *= view->shape[dim]) {
        const size_t stride = gs_magnitude(view->strides[dim]);
        const size_t length = stride > 0 ? job->tuning.min_run_bytes / stride : 0;
        min_rows = length > 1 ? inner_rows * gs_min(length, view->shape[dim]) : min_rows;
    }
    return min_rows;
}

static size_t preferred_batch_rows(const gs_job *job) {
    size_t row_bytes = 0;
    size_t min_rows = 1;
    for (size_t i = 0; i < array_count(job); i++) {
        const gs_job_array *array = &job->inputs[i];
        if (array->is_on_host && !array->is_shared) {
            row_bytes = gs_max(row_bytes, gs_job_row_bytes(job, array));
            min_rows = gs_max(min_rows, min_batch_rows(job, &array->view));
        }
    }
    if (row_bytes == 0) {
        return gs_job_row_count(job);
    }
    const size_t batch_bytes =
        gs_preferred_batch_bytes(&job->tuning, row_bytes * gs_job_row_count(job));
    return gs_max(batch_bytes / row_bytes, min_rows);
}

// To fit, it gives up batch size first, then overlap, and the faster kernels last.
gs_job_plan gs_plan_job(gs_job *job, size_t budget_bytes) {
    job->is_frugal = false;
    if (gs_view_bytes(&job->inputs->view) == 0) {
        return (gs_job_plan){.summary = {"nothing to do", new_result_bytes(job), 1}};
    }
    bool is_divisible = true;
    for (size_t i = 0; i < job->result_count; i++) {
        is_divisible &= !overwrites_input(job, &job->results[i]);
    }
    gs_job_plan plan = lay_out(job, preferred_batch_rows(job), GS_MAX_LANES);
    while (plan.summary.device_bytes > budget_bytes && job->max_batch_rows > 1 && is_divisible) {
        plan = lay_out(job, gs_ceil_div(job->max_batch_rows, 2), GS_MAX_LANES);
    }
    while (plan.summary.device_bytes > budget_bytes && plan.lane_count > 1) {
        plan = lay_out(job, 1, plan.lane_count - 1);
    }
    if (plan.summary.device_bytes > budget_bytes) {
        job->is_frugal = true;
        plan = lay_out(job, job->max_batch_rows, 1);
    }
    return plan;
}
