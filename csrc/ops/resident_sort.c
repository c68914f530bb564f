// The sorts take packed rows and give packed rows. Where the keys or the result are not that, a
// copy comes before or after; where both are, the sort is all there is.
#include "csrc/ops/resident_sort.h"

#include "csrc/ops/rows.h"

typedef struct {
    const gs_resident_sort_request *request;
    gs_view key_rows;
    gs_view result_rows; // Its `data` is NULL until a new result has its memory.
    size_t row_length;
    gs_sorter sorter;
    bool packs_keys;
    bool unpacks_result;
    bool overwrites_keys;
    bool keys_are_spare;
    bool result_is_spare; // A new result that is written last can serve the sort until then.
    gs_batching batching;
    size_t spare_offset;
    size_t sorted_offset;
    size_t scratch_offset;
    size_t workspace_bytes;
    size_t device_bytes;
} resident_plan;

static size_t result_width(const gs_resident_sort_request *request) {
    return request->index_bytes > 0 ? request->index_bytes : request->codec.key_bytes;
}

size_t gs_resident_sort_result_bytes(const gs_resident_sort_request *request) {
    return gs_view_size(&request->keys.view) * result_width(request);
}

static size_t result_footprint(const gs_resident_sort_request *request) {
    return request->out ? 0 : gs_block_footprint(gs_resident_sort_result_bytes(request));
}

static gs_sorter choose_sorter(const gs_resident_sort_request *request, size_t row_count,
                               size_t row_length) {
    if (request->index_bytes > 0) {
        return gs_choose_argsorter(&request->tuning, request->codec, request->index_bytes,
                                   row_count, row_length);
    }
    const gs_sort_goal goal = request->is_stable ? GS_WANT_STABLE_KEYS : GS_WANT_KEYS;
    return gs_choose_sorter(&request->tuning, request->codec, goal, row_count, row_length);
}

static void lay_out(resident_plan *plan, size_t max_rows) {
    const gs_resident_sort_request *request = plan->request;
    plan->batching = request->axis == GS_FLATTENED
                         ? (gs_batching){.batch_count = 1, .rows_per_batch = 1}
                         : gs_batch_rows(&plan->key_rows, max_rows);
    const size_t row_count = plan->batching.rows_per_batch;
    const size_t count = row_count * plan->row_length;
    plan->result_is_spare = !request->out && plan->unpacks_result &&
                            plan->batching.batch_count == 1 &&
                            result_width(request) >= request->codec.key_bytes;
    const bool has_spare = !plan->result_is_spare && !plan->keys_are_spare &&
                           (plan->packs_keys || gs_sorter_needs_spare(&plan->sorter));
    const size_t scratch_bytes =
        gs_sorter_scratch_bytes(&plan->sorter, row_count, plan->row_length);

    size_t bytes = 0;
    plan->spare_offset = gs_workspace_add(&bytes, has_spare ? count * request->codec.key_bytes : 0);
    plan->sorted_offset =
        gs_workspace_add(&bytes, plan->unpacks_result ? count * result_width(request) : 0);
    plan->scratch_offset = gs_workspace_add(&bytes, gs_max(scratch_bytes, 1));
    plan->workspace_bytes = gs_workspace_footprint(bytes);
    plan->device_bytes = plan->workspace_bytes + result_footprint(request);
}

static void find_rows(resident_plan *plan) {
    const gs_resident_sort_request *request = plan->request;
    const gs_view *keys = &request->keys.view;
    const gs_view result =
        request->out ? request->out->view : gs_view_packed_like(keys, NULL, result_width(request));
    if (request->axis == GS_FLATTENED) {
        plan->key_rows = *keys;
        plan->result_rows = result;
        plan->row_length = gs_view_size(keys);
    } else {
        plan->key_rows = gs_row_view(keys, request->axis, &result);
        plan->result_rows = gs_row_view(&result, request->axis, &result);
        plan->row_length = keys->shape[request->axis];
    }
}

// There is at least one key.
static void make_plan(resident_plan *plan, const gs_resident_sort_request *request,
                      size_t budget_bytes) {
    plan->request = request;
    find_rows(plan);
    const size_t row_count = gs_view_size(&plan->key_rows) / plan->row_length;
    plan->sorter = choose_sorter(request, row_count, plan->row_length);
    plan->packs_keys = !gs_is_plain_array(&plan->key_rows, request->codec.key_bytes);
    plan->overwrites_keys =
        request->out && gs_views_may_overlap(&plan->key_rows, &plan->result_rows);
    plan->unpacks_result =
        plan->overwrites_keys || !gs_is_plain_array(&plan->result_rows, result_width(request));
    plan->keys_are_spare = request->may_clobber_keys && !plan->packs_keys && plan->unpacks_result;
    if ((plan->packs_keys || plan->keys_are_spare) && gs_sorter_rereads_keys(&plan->sorter)) {
        (void)gs_sorter_economize(&plan->sorter);
    }

    // In place, nothing may be written until all is sorted, so there can be no batches.
    lay_out(plan, row_count);
    while (plan->device_bytes > budget_bytes && plan->batching.rows_per_batch > 1 &&
           !plan->overwrites_keys) {
        lay_out(plan, gs_ceil_div(plan->batching.rows_per_batch, 2));
    }
    if (plan->device_bytes > budget_bytes && gs_sorter_economize(&plan->sorter)) {
        lay_out(plan, plan->batching.rows_per_batch);
    }
}

gs_plan gs_resident_sort_plan(const gs_resident_sort_request *request, size_t budget_bytes) {
    if (gs_view_size(&request->keys.view) == 0) {
        return (gs_plan){"nothing to do", result_footprint(request), 1};
    }
    resident_plan plan;
    make_plan(&plan, request, budget_bytes);
    return (gs_plan){gs_sorter_name(&plan.sorter), plan.device_bytes, plan.batching.batch_count};
}

static gs_status sort_batch(const resident_plan *plan, const gs_view *keys, const gs_view *result,
                            char *workspace) {
    cudaStream_t stream = plan->request->keys.stream;
    gs_sort_params task =
        gs_sorter_params(&plan->sorter, gs_view_size(keys) / plan->row_length, plan->row_length);
    task.keys = keys->data;
    task.result = plan->unpacks_result ? workspace + plan->sorted_offset : result->data;
    task.scratch = workspace + plan->scratch_offset;
    if (plan->keys_are_spare) {
        task.spare = keys->data;
    } else if (plan->packs_keys || gs_sorter_needs_spare(&plan->sorter)) {
        task.spare = plan->result_is_spare ? result->data : workspace + plan->spare_offset;
    }
    if (plan->packs_keys) {
        task.keys = task.spare;
        GS_TRY(gs_pack_view(task.spare, keys, stream));
    }
    GS_TRY(gs_sorter_launch(&plan->sorter, &task, stream));
    if (!plan->unpacks_result) {
        return GS_OK;
    }
    const gs_view sorted = gs_view_packed_like(result, task.result, result->element_bytes);
    return gs_copy_view(result, &sorted, stream);
}

static gs_status queue_sort(void *argument, gs_call *call, char *workspace) {
    resident_plan *plan = argument;
    if (!plan) {
        return GS_OK;
    }
    if (plan->request->out) {
        GS_TRY(gs_await_producer(plan->request->out, plan->request->keys.stream));
    } else {
        plan->result_rows.data = call->results[0]->data;
    }
    if (plan->batching.batch_count == 1) {
        return sort_batch(plan, &plan->key_rows, &plan->result_rows, workspace);
    }
    double next_check = gs_now_seconds() + GS_INTERRUPT_SECONDS;
    for (size_t batch = 0; batch < plan->batching.batch_count; batch++) {
        const gs_view keys = gs_batch_view(&plan->key_rows, &plan->batching, batch);
        const gs_view result = gs_batch_view(&plan->result_rows, &plan->batching, batch);
        GS_TRY(gs_call_check_interrupt(call, &next_check));
        GS_TRY(sort_batch(plan, &keys, &result, workspace));
    }
    return GS_OK;
}

gs_status gs_resident_sort_run(const gs_resident_sort_request *request, size_t budget_bytes,
                               gs_call *call) {
    gs_resident_operation operation = {
        .name = request->index_bytes > 0 ? "gpusort.argsort" : "gpusort.sort",
        .stream = request->keys.stream,
        .queue = queue_sort,
    };
    resident_plan plan;
    if (gs_view_size(&request->keys.view) > 0) {
        make_plan(&plan, request, budget_bytes);
        operation.workspace_bytes = plan.workspace_bytes;
        operation.argument = &plan;
    }
    return gs_call_run_resident(call, &operation);
}
