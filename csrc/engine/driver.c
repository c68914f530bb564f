// The one driver: it fits a request's plan to the budget, takes the memory, runs the batches, and
// cleans up however that ends.
#include "csrc/engine/call.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

#include "csrc/runtime/turn.h"
#include "kernels/attributes.h"

// One multiprocessor in so many is left to other libraries' kernels. The link hides the cost of a
// small share, so a call that uses the link always leaves one. Other calls look for a neighbour.
#define SPARED_BESIDE_LINK 16
#define SPARED_FOR_NEIGHBOUR 4
// Fewer elements give no kernel enough blocks to fill a card, and the look would slow their call.
#define MIN_CARD_FILLING_COUNT 32768

static gs_operand *results_of(const gs_request *request) {
    return request->operands + request->input_count;
}

// Planning.

static gs_status prepare(gs_call *call) {
    gs_request *request = call->request;
    const gs_operation *better =
        request->operation->specialise ? request->operation->specialise(request) : NULL;
    request->operation = better ? better : request->operation;
    if (request->column_count > 0 && !request->operation->takes_columns) {
        return gs_fail(GS_INVALID, "%s takes no columns of a table", request->operation->name);
    }
    return request->operation->schedule->prepare(request, &call->state);
}

// What the new results on the device have yet to take.
static size_t unmade_result_bytes(const gs_request *request) {
    size_t bytes = 0;
    for (size_t i = 0; i < request->result_count; i++) {
        const gs_operand *result = &results_of(request)[i];
        if (gs_is_new_on_device(result) && !result->block) {
            bytes += gs_block_footprint(gs_view_bytes(&result->view));
        }
    }
    return bytes;
}

static size_t workspace_bytes(const gs_plan *plan) {
    return gs_workspace_footprint(plan->workspace_bytes +
                                  (plan->cached_plan ? plan->cached_plan->work_bytes : 0));
}

// What the plan takes apart from the results.
static size_t working_bytes(const gs_plan *plan) {
    return workspace_bytes(plan) + (plan->cached_plan ? plan->cached_plan->bytes : 0);
}

static size_t planned_bytes(const gs_call *call) {
    return working_bytes(&call->plan) + unmade_result_bytes(call->request);
}

// Returns false if even the smallest plan is over the budget.
static bool shrink_to(gs_call *call, size_t budget_bytes) {
    const gs_schedule *schedule = call->request->operation->schedule;
    while (planned_bytes(call) > budget_bytes) {
        if (call->plan.batch_count == 0 || !schedule->shrink ||
            !schedule->shrink(call->state, &call->plan)) {
            return false;
        }
    }
    return true;
}

static void describe_plan(const gs_call *call) {
    const gs_plan *plan = &call->plan;
    call->outcome->algorithm = plan->batch_count > 0 ? plan->algorithm : "nothing to do";
    call->outcome->batch_count = plan->has_unlike_batches ? 1 : plan->batch_count;
}

gs_status gs_request_plan(gs_request *request, int device, size_t budget_bytes,
                          gs_outcome *outcome) {
    request->device = device;
    *outcome = (gs_outcome){0};
    gs_call call = {.request = request, .outcome = outcome};
    const gs_status status = prepare(&call);
    if (status == GS_OK) {
        request->operation->schedule->plan(call.state, &call.plan);
        (void)shrink_to(&call, budget_bytes);
        describe_plan(&call);
        outcome->device_bytes = planned_bytes(&call);
    }
    free(call.state);
    return status;
}

static gs_status refuse(const gs_call *call, size_t budget_bytes) {
    return gs_fail(GS_NO_DEVICE_MEMORY, "%s needs %zu bytes, and may take only %zu",
                   call->request->operation->name, planned_bytes(call), budget_bytes);
}

// Asking the card takes a while, and asking a lender longer, so each is asked only if need be.
static gs_status fit_to_device(gs_call *call) {
    const gs_target *target = call->target;
    const gs_pool_usage usage = gs_pool_usage_of(target->device);
    const size_t budget_bytes =
        gs_min(target->max_budget_bytes,
               target->limit_bytes - gs_min(usage.result_bytes, target->limit_bytes));
    if (!shrink_to(call, budget_bytes)) {
        return refuse(call, budget_bytes);
    }
    if (planned_bytes(call) <= usage.cached_bytes + (target->lender ? usage.lent_bytes : 0)) {
        return GS_OK;
    }
    size_t room_bytes = 0;
    size_t spare_bytes = 0;
    GS_TRY(gs_pool_room(target->device, &room_bytes));
    if (planned_bytes(call) > room_bytes && target->lender) {
        GS_TRY(target->lender->count_spare_bytes(target->context, target->device, &spare_bytes));
    }
    return shrink_to(call, room_bytes + spare_bytes) ? GS_OK
                                                     : refuse(call, room_bytes + spare_bytes);
}

// Memory.

gs_status gs_make_result(gs_call *call, gs_operand *result) {
    const gs_target *target = call->target;
    if (!result->is_new || result->view.data) {
        return GS_OK;
    }
    if (result->is_on_host) {
        const size_t position = (size_t)(result - results_of(call->request));
        return target->make_host_result(target->context, position, result);
    }
    GS_TRY(gs_pool_take_result(target->device, gs_view_bytes(&result->view), &result->block));
    result->view.data = result->block->data;
    call->outcome->device_bytes += result->block->bytes;
    return GS_OK;
}

static gs_status make_results(gs_call *call, bool are_counted) {
    for (size_t i = 0; i < call->request->result_count; i++) {
        gs_operand *result = &results_of(call->request)[i];
        GS_TRY(result->is_counted == are_counted ? gs_make_result(call, result) : GS_OK);
    }
    return GS_OK;
}

static void drop_results(const gs_request *request) {
    for (size_t i = 0; i < request->result_count; i++) {
        gs_operand *result = &results_of(request)[i];
        if (result->block) {
            gs_block_drop(result->block);
            result->block = NULL;
        }
    }
}

static gs_status take_working_memory(gs_call *call) {
    const int device = call->target->device;
    if (call->plan.cached_plan) {
        GS_TRY(gs_pool_take_plan(device, call->plan.cached_plan));
    }
    return gs_pool_take_workspace(device, workspace_bytes(&call->plan),
                                  unmade_result_bytes(call->request), &call->workspace);
}

// Memory that seemed free may be in fragments, or another process may have taken it since. A plan
// that is refused therefore gives way to a smaller one.
static gs_status take_memory(gs_call *call) {
    GS_TRY(make_results(call, false));
    gs_status status = GS_OK;
    do {
        status = take_working_memory(call);
    } while (status == GS_NO_DEVICE_MEMORY && shrink_to(call, planned_bytes(call) - 1));
    describe_plan(call);
    call->outcome->device_bytes += working_bytes(&call->plan);
    return status;
}

// Running.

void gs_expect_result(const gs_call *call, const gs_operand *result) {
    if (result->is_on_host && gs_has_elements(result) && !gs_is_uncounted(result) &&
        !result->is_chore) {
        gs_pipeline_expect(call->pipeline, &result->view, result->pooled);
    }
}

// A call returns only when its work is done, so the host may as well do this waiting.
static gs_status await_stream(const gs_call *call, cudaStream_t producer) {
    return producer && producer != call->stream
               ? gs_cuda(cudaStreamSynchronize(producer), "finish the work on an operand")
               : GS_OK;
}

static gs_status await_operands(const gs_call *call) {
    for (size_t i = 0; i < gs_operand_count(call->request); i++) {
        GS_TRY(await_stream(call, call->request->operands[i].stream));
    }
    return await_stream(call, call->target->lender_stream);
}

static gs_status run_on_pipeline(gs_call *call, const gs_turn *turn) {
    GS_TRY(gs_turn_pipeline(turn, &call->pipeline));
    call->stream = gs_pipeline_stream(call->pipeline);
    GS_TRY(await_operands(call));
    gs_spare_multiprocessors(SPARED_BESIDE_LINK);
    gs_pipeline_begin(call->pipeline, (gs_interrupt){gs_should_stop, &call->interrupt},
                      call->target->meter);
    if (call->request->overwrites_input && results_of(call->request)->is_on_host) {
        gs_pipeline_write_in_place(call->pipeline);
    } else {
        for (size_t i = 0; i < call->request->result_count; i++) {
            gs_expect_result(call, &results_of(call->request)[i]);
        }
    }
    return gs_pipeline_end(call->pipeline, gs_queue_batches(call), &call->outcome->phases);
}

static gs_status make_way_for_neighbours(const gs_call *call) {
    const gs_view *keys = &call->request->operands->view;
    bool is_crowded = call->request->operation->has_cooperative_kernels &&
                      gs_view_size(keys) >= MIN_CARD_FILLING_COUNT && !gs_device_is_idle();
    if (is_crowded) { // The work may be only what this call must follow anyway.
        GS_TRY(gs_cuda(cudaStreamSynchronize(call->stream), "finish the work on an operand"));
        is_crowded = !gs_device_is_idle();
    }
    gs_spare_multiprocessors(is_crowded ? SPARED_FOR_NEIGHBOUR : 0);
    return GS_OK;
}

// The stream of the first operand that has one orders the kernels after its work, at no cost.
static gs_status run_on_stream(gs_call *call, const gs_turn *turn) {
    for (size_t i = 0; !call->stream && i < gs_operand_count(call->request); i++) {
        call->stream = call->request->operands[i].stream;
    }
    if (!call->stream) {
        GS_TRY(gs_turn_stream(turn, &call->stream));
    }
    GS_TRY(await_operands(call));
    GS_TRY(make_way_for_neighbours(call));
    const double began_at = gs_now_seconds();
    gs_status status = gs_queue_batches(call);
    // A lender reuses memory in its stream's order, so its code can run while the kernels do.
    if (status == GS_OK && call->stream == call->target->lender_stream) {
        gs_pool_return_borrowed_workspace(call->target->device);
    }
    const cudaError_t error = cudaStreamSynchronize(call->stream);
    if (status == GS_OK) {
        status = gs_cuda(error, "finish its work");
    } else {
        (void)cudaGetLastError();
    }
    call->outcome->phases.compute_seconds = gs_now_seconds() - began_at;
    return status;
}

static bool uses_link(const gs_request *request) {
    bool uses_link = false;
    for (size_t i = 0; i < gs_operand_count(request); i++) {
        uses_link |= request->operands[i].is_on_host && gs_has_elements(&request->operands[i]);
    }
    return uses_link;
}

static gs_status run_in_turn(gs_call *call, const gs_turn *turn) {
    const gs_request *request = call->request;
    request->operation->schedule->plan(call->state, &call->plan);
    GS_TRY(fit_to_device(call));
    GS_TRY(take_memory(call));
    if (call->plan.batch_count == 0) {
        return make_results(call, true);
    }
    // Kernels that write over their input cannot be given up halfway.
    if (!request->overwrites_input || results_of(request)->is_on_host) {
        call->interrupt = call->target->interrupt;
    }
    nvtxRangePushA(request->operation->name);
    const gs_status status = (uses_link(request) ? run_on_pipeline : run_on_stream)(call, turn);
    nvtxRangePop();
    return status;
}

gs_status gs_request_run(gs_request *request, const gs_target *target, gs_outcome *outcome) {
    request->device = target->device;
    *outcome = (gs_outcome){0};
    gs_call call = {.request = request, .target = target, .outcome = outcome};
    gs_turn turn;
    gs_status status = prepare(&call);
    if (status == GS_OK) {
        status = gs_turn_begin(&turn, target->device, target->interrupt, target->patience_seconds);
    }
    if (status == GS_OK) {
        gs_pool_begin(target->device,
                      &(gs_pool_terms){target->limit_bytes, target->lender, target->context});
        status = run_in_turn(&call, &turn);
        gs_pool_end(target->device, status == GS_NO_DEVICE_MEMORY);
        if (status != GS_OK) {
            drop_results(request);
        }
        gs_turn_end(&turn);
    }
    free(call.state);
    return status;
}
