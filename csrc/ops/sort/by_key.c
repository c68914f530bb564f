// sort_by_key: an argsort whose indices stay on the device, and then one gather for each array.
// Each array is a batch, so values upload while the keys are sorted and earlier arrays download.
//
// A gather from an array beyond the cache fetches far more than it uses. So where values are on the
// device already, the sort *carries* one array of them with the keys.
#include <stdlib.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/sort/sorter.h"
#include "kernels/sort/partition/launch.h"

// Gathers are quick, so an array is either arriving or leaving.
#define MAX_VALUE_DEPTH 2

enum { KEYS };

typedef struct {
    const gs_request *request;
    const gs_operand *inputs;
    const gs_operand *results;
    size_t length;
    gs_sorter sorter;
    size_t depth;
    size_t carried; // The input whose values go with the keys, or KEYS if none does.

    gs_buffer arrivals[MAX_VALUE_DEPTH];
    gs_buffer departures[MAX_VALUE_DEPTH];
    // Where keys from the host arrive. Keys that are not returned arrive in the spare instead.
    size_t keys_offset;
    size_t order_offset;
    // The sort's spare, and afterwards the sorted keys on their way to the host. A device array
    // that is not packed is packed here too, and may run on over the scratch.
    size_t spare_offset;
    size_t scratch_offset;
} keyed_sort;

static size_t record_bytes_of(const keyed_sort *sort, size_t i) {
    return gs_view_bytes(&sort->inputs[i].view) / sort->length;
}

static bool needs_packing(const keyed_sort *sort, size_t i) {
    const gs_operand *input = &sort->inputs[i];
    return !input->is_on_host &&
           !gs_is_plain_array(&input->view, gs_widest_word_bytes(record_bytes_of(sort, i)));
}

static bool matches(const gs_request *request) {
    const gs_operand *keys = request->operands;
    bool is_right = request->input_count > 0 && request->result_count == request->input_count &&
                    keys->has_codec && keys->view.ndim == 1;
    bool has_device_input = false;
    bool has_host_result = false;
    for (size_t i = 0; is_right && i < request->input_count; i++) {
        const gs_operand *input = &request->operands[i];
        const gs_operand *result = input + request->input_count;
        is_right =
            input->view.ndim > 0 && input->view.shape[0] == keys->view.shape[0] &&
            (!result->is_given ||
             (result->is_new && (!gs_has_elements(result) || gs_view_is_packed(&result->view)) &&
              gs_view_bytes(&result->view) == gs_view_bytes(&input->view)));
        has_device_input |= !input->is_on_host;
        has_host_result |= result->is_on_host;
    }
    return is_right && !(has_device_input && has_host_result);
}

static gs_status prepare(gs_request *request, void **state) {
    if (!matches(request)) {
        return gs_fail(GS_INVALID, "the operands of sort_by_key do not match");
    }
    keyed_sort *sort = *state = calloc(1, sizeof *sort);
    if (!sort) {
        return gs_fail_to_allocate();
    }
    sort->request = request;
    sort->inputs = request->operands;
    sort->results = request->operands + request->input_count;
    sort->length = sort->inputs[KEYS].view.shape[0];
    return GS_OK;
}

static gs_sort_params params_of(const keyed_sort *sort) {
    gs_sort_params params = gs_sorter_params(&sort->sorter, 1, sort->length);
    params.value_bytes = sort->carried == KEYS ? 0 : record_bytes_of(sort, sort->carried);
    return params;
}

static size_t choose_carried(const keyed_sort *sort) {
    const gs_sort_params params = gs_sorter_params(&sort->sorter, 1, sort->length);
    for (size_t i = KEYS + 1; i < sort->request->input_count; i++) {
        const gs_operand *values = &sort->inputs[i];
        if (sort->sorter.algorithm == GS_PARTITION_SORT && !values->is_on_host &&
            sort->results[i].is_given &&
            gs_partition_can_carry(&params, record_bytes_of(sort, i)) && !needs_packing(sort, i) &&
            gs_view_bytes(&values->view) >= gs_sort_tuning.carry_min_bytes) {
            return i;
        }
    }
    return KEYS;
}

static bool needs_order(const keyed_sort *sort) {
    return sort->carried == KEYS || sort->request->input_count > 2;
}

static void lay_out_values(keyed_sort *sort, size_t *bytes) {
    size_t arrival_bytes = 0;
    size_t departure_bytes = 0;
    for (size_t i = KEYS + 1; i < sort->request->input_count; i++) {
        const size_t value_bytes = gs_view_bytes(&sort->inputs[i].view);
        arrival_bytes = gs_max(arrival_bytes, sort->inputs[i].is_on_host ? value_bytes : 0);
        departure_bytes = gs_max(departure_bytes, sort->results[i].is_on_host ? value_bytes : 0);
    }
    for (size_t i = 0; i < sort->depth; i++) {
        sort->arrivals[i].offset = gs_workspace_add(bytes, arrival_bytes);
        sort->departures[i].offset = gs_workspace_add(bytes, departure_bytes);
    }
}

static void lay_out(keyed_sort *sort, gs_plan *plan) {
    const gs_operand *keys = &sort->inputs[KEYS];
    const size_t key_bytes = gs_view_bytes(&keys->view);
    const bool keeps_keys = keys->is_on_host && sort->results[KEYS].is_given;
    const bool has_spare = gs_sorter_needs_spare(&sort->sorter) || needs_packing(sort, KEYS) ||
                           sort->results[KEYS].is_on_host || (keys->is_on_host && !keeps_keys);
    const gs_sort_params params = params_of(sort);
    size_t bytes = 0;
    lay_out_values(sort, &bytes);
    sort->order_offset =
        gs_workspace_add(&bytes, needs_order(sort) ? sort->length * params.index_bytes : 0);
    sort->keys_offset = gs_workspace_add(&bytes, keeps_keys ? key_bytes : 0);
    sort->spare_offset = gs_workspace_add(&bytes, has_spare ? key_bytes : 0);
    sort->scratch_offset = gs_workspace_add(
        &bytes, params.value_bytes > 0 ? gs_partition_scratch_bytes(&params)
                                       : gs_sorter_scratch_bytes(&sort->sorter, 1, sort->length));
    for (size_t i = 0; i < sort->request->input_count; i++) {
        if (needs_packing(sort, i)) {
            bytes = gs_max(bytes, sort->spare_offset + gs_view_bytes(&sort->inputs[i].view));
        }
    }
    *plan = (gs_plan){.algorithm = params.value_bytes > 0 ? "partition sort of pairs"
                                                          : gs_sorter_name(&sort->sorter),
                      .workspace_bytes = bytes,
                      .batch_count = sort->request->input_count,
                      .has_unlike_batches = true};
}

static void plan(void *state, gs_plan *plan) {
    keyed_sort *sort = state;
    const gs_sort_by_key_options *options = sort->request->options;
    const gs_codec *keys = &sort->inputs[KEYS].codec;
    if (sort->length > 0) {
        sort->sorter =
            gs_choose_argsorter(gs_make_codec(keys->kind, keys->key_bytes, options->descending),
                                gs_index_bytes_for(sort->length), 1, sort->length);
        sort->depth = gs_min(MAX_VALUE_DEPTH, sort->request->input_count - 1);
        sort->carried = choose_carried(sort);
        lay_out(sort, plan);
    }
}

static bool shrink(void *state, gs_plan *plan) {
    keyed_sort *sort = state;
    if (sort->depth > 1) {
        sort->depth--;
    } else if (sort->carried != KEYS) {
        sort->carried = KEYS;
    } else if (!gs_sorter_economize(&sort->sorter)) {
        return false;
    }
    lay_out(sort, plan);
    return true;
}

// Records cross the link in C order. `buffer` is NULL for room that only the keys use.
static void use(const gs_batch *batch, size_t i, gs_buffer *buffer, size_t offset) {
    const gs_operand *operand = &batch->request->operands[i];
    const gs_view *home = &operand->view;
    if (operand->is_on_host) {
        const gs_view staged = gs_view_packed_like(
            home, batch->workspace + (buffer ? buffer->offset : offset), home->element_bytes);
        gs_use_staged(&batch->parts[i], home, &staged);
        batch->parts[i].buffer = gs_has_elements(operand) ? buffer : NULL;
    } else if (operand->is_given) {
        gs_use_in_place(&batch->parts[i], home);
    }
}

static void find(gs_batch *batch) {
    keyed_sort *sort = batch->state;
    const size_t i = batch->number;
    const size_t result = sort->request->input_count + i;
    if (i == KEYS) {
        use(batch, i, NULL, sort->keys_offset);
        use(batch, result, NULL, sort->spare_offset);
    } else {
        use(batch, i, &sort->arrivals[(i - 1) % sort->depth], 0);
        use(batch, result, &sort->departures[(i - 1) % sort->depth], 0);
    }
}

// Finds the batch's input as packed records, which it first packs if it must.
static gs_status find_records(const keyed_sort *sort, const gs_batch *batch, char **records) {
    const gs_view *staged = &batch->parts[batch->number].staged;
    if (!needs_packing(sort, batch->number)) {
        *records = staged->data;
        return GS_OK;
    }
    *records = batch->workspace + sort->spare_offset;
    return gs_pack_view(*records, staged, batch->stream);
}

// `sorted_keys` may be NULL.
static gs_status find_order(const keyed_sort *sort, const gs_batch *batch, void *sorted_keys) {
    char *keys = NULL;
    GS_TRY(find_records(sort, batch, &keys));
    gs_sort_params params = params_of(sort);
    params.keys = keys;
    params.spare =
        gs_sorter_needs_spare(&sort->sorter) ? batch->workspace + sort->spare_offset : NULL;
    params.result = needs_order(sort) ? batch->workspace + sort->order_offset : NULL;
    params.sorted_keys = sorted_keys;
    if (sort->carried != KEYS) {
        params.values = sort->inputs[sort->carried].view.data;
        params.sorted_values = sort->results[sort->carried].view.data;
    }
    params.scratch = batch->workspace + sort->scratch_offset;
    return gs_sorter_launch(&sort->sorter, &params, batch->stream);
}

static gs_status launch(gs_batch *batch) {
    const keyed_sort *sort = batch->state;
    const size_t i = batch->number;
    const gs_part *part = &batch->parts[sort->request->input_count + i];
    char *result = gs_has_elements(&sort->results[i]) ? part->staged.data : NULL;
    const bool sort_gives_result = i == KEYS && gs_sorter_offers_keys(&sort->sorter);
    if (i == KEYS) {
        GS_TRY(find_order(sort, batch, sort_gives_result ? result : NULL));
    }
    if (!result || sort_gives_result || (i != KEYS && i == sort->carried)) {
        return GS_OK;
    }
    char *records = NULL;
    GS_TRY(find_records(sort, batch, &records));
    const gs_indices order = {batch->workspace + sort->order_offset, sort->sorter.index_bytes};
    return gs_queue_gather(
        gs_plain_gather(result, records, order, sort->length, record_bytes_of(sort, i)),
        batch->stream);
}

static const gs_option option_list[] = {
    GS_OPTION(gs_sort_by_key_options, descending, GS_FLAG),
    {0},
};

const gs_operation gs_sort_by_key_operation = {
    .name = "sort_by_key",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .has_cooperative_kernels = true,
    .options = option_list,
    .options_bytes = sizeof(gs_sort_by_key_options),
};
