// An argsort into the workspace, and then one gather for each array. An array that is not packed is
// packed first, into the room that the sort has finished with.
#include "csrc/ops/resident_sort_by_key.h"

typedef struct {
    const gs_resident_by_key_request *request;
    size_t length;
    gs_sorter sorter;
    bool packs_keys;
    bool has_spare;
    size_t order_offset;
    size_t spare_offset; // Values are packed here too, and may run on over the scratch.
    size_t scratch_offset;
    size_t workspace_bytes;
    size_t device_bytes;
} by_key_plan;

static bool can_gather_from(const gs_view *values) {
    return gs_is_plain_array(values,
                             gs_widest_word_bytes(gs_view_bytes(values) / values->shape[0]));
}

static void lay_out(by_key_plan *plan) {
    const gs_resident_by_key_request *request = plan->request;
    plan->has_spare = plan->packs_keys || gs_sorter_needs_spare(&plan->sorter);
    size_t bytes = 0;
    plan->order_offset = gs_workspace_add(&bytes, plan->length * plan->sorter.index_bytes);
    plan->spare_offset =
        gs_workspace_add(&bytes, plan->has_spare ? gs_view_bytes(&request->keys.view) : 0);
    plan->scratch_offset =
        gs_workspace_add(&bytes, gs_sorter_scratch_bytes(&plan->sorter, 1, plan->length));
    for (size_t i = 0; i < request->value_count; i++) {
        const gs_view *values = &request->values[i].view;
        if (!can_gather_from(values)) {
            bytes = gs_max(bytes, plan->spare_offset + gs_view_bytes(values));
        }
    }
    plan->workspace_bytes = gs_workspace_footprint(bytes);
}

static by_key_plan make_plan(const gs_resident_by_key_request *request, size_t budget_bytes) {
    const gs_view *keys = &request->keys.view;
    by_key_plan plan = {.request = request, .length = keys->shape[0]};
    size_t result_bytes = 0;
    for (size_t i = 0; i < request->value_count; i++) {
        result_bytes += gs_block_footprint(gs_view_bytes(&request->values[i].view));
    }
    if (plan.length > 0) {
        plan.sorter =
            gs_choose_sorter(&request->tuning, request->codec, GS_WANT_INDICES, 1, plan.length);
        plan.packs_keys = !gs_is_plain_array(keys, keys->element_bytes);
        lay_out(&plan);
        if (plan.workspace_bytes + result_bytes > budget_bytes &&
            gs_sorter_economize(&plan.sorter)) {
            lay_out(&plan);
        }
    }
    plan.device_bytes = plan.workspace_bytes + result_bytes;
    return plan;
}

gs_plan gs_resident_by_key_plan(const gs_resident_by_key_request *request, size_t budget_bytes) {
    const by_key_plan plan = make_plan(request, budget_bytes);
    return (gs_plan){plan.length > 0 ? gs_sorter_name(&plan.sorter) : "nothing to do",
                     plan.device_bytes, 1};
}

// Whether the sort itself can give the first result, because that is the keys.
static bool sort_gives_first_result(const by_key_plan *plan) {
    if (plan->request->value_count == 0 || !gs_sorter_offers_keys(&plan->sorter)) {
        return false;
    }
    const gs_view *keys = &plan->request->keys.view;
    const gs_view *first = &plan->request->values[0].view;
    return first->data == keys->data && first->strides[0] == keys->strides[0] &&
           first->element_bytes == keys->element_bytes && gs_view_size(first) == plan->length;
}

static gs_status find_order(const by_key_plan *plan, void *sorted_keys, char *workspace) {
    const gs_device_array *keys = &plan->request->keys;
    gs_sort_params task = gs_sorter_params(&plan->sorter, 1, plan->length);
    task.keys = keys->view.data;
    task.spare = plan->has_spare ? workspace + plan->spare_offset : NULL;
    task.result = workspace + plan->order_offset;
    task.sorted_keys = sorted_keys;
    task.scratch = workspace + plan->scratch_offset;
    if (plan->packs_keys) {
        task.keys = task.spare;
        GS_TRY(gs_pack_view(task.spare, &keys->view, keys->stream));
    }
    return gs_sorter_launch(&plan->sorter, &task, keys->stream);
}

static gs_status reorder(const by_key_plan *plan, const gs_device_array *values, char *result,
                         char *workspace) {
    cudaStream_t stream = plan->request->keys.stream;
    const size_t record_bytes = gs_view_bytes(&values->view) / plan->length;
    if (record_bytes == 0) {
        return GS_OK;
    }
    GS_TRY(gs_await_producer(values, stream));
    char *records = values->view.data;
    if (!can_gather_from(&values->view)) {
        records = workspace + plan->spare_offset;
        GS_TRY(gs_pack_view(records, &values->view, stream));
    }
    const gs_indices order = {workspace + plan->order_offset, plan->sorter.index_bytes};
    return gs_queue_gather(gs_plain_gather(result, records, order, plan->length, record_bytes),
                           stream);
}

static gs_status queue_sort_by_key(void *argument, gs_call *call, char *workspace) {
    const by_key_plan *plan = argument;
    if (plan->length == 0) {
        return GS_OK;
    }
    const bool gives_first = sort_gives_first_result(plan);
    GS_TRY(find_order(plan, gives_first ? call->results[0]->data : NULL, workspace));
    for (size_t i = gives_first ? 1 : 0; i < plan->request->value_count; i++) {
        GS_TRY(reorder(plan, &plan->request->values[i], call->results[i]->data, workspace));
    }
    return GS_OK;
}

gs_status gs_resident_by_key_run(const gs_resident_by_key_request *request, size_t budget_bytes,
                                 gs_call *call) {
    by_key_plan plan = make_plan(request, budget_bytes);
    const gs_resident_operation operation = {
        .name = "gpusort.sort_by_key",
        .workspace_bytes = plan.workspace_bytes,
        .stream = request->keys.stream,
        .queue = queue_sort_by_key,
        .argument = &plan,
    };
    return gs_call_run_resident(call, &operation);
}
