// One run of a request, as the engine's own files share it.
#pragma once

#include "csrc/engine/operation.h"

typedef struct gs_call {
    gs_request *request;
    const gs_target *target;
    gs_outcome *outcome;
    void *state;
    gs_plan plan;

    char *workspace;
    gs_pipeline *pipeline; // NULL if every operand is on the device.
    cudaStream_t stream;
    gs_interrupt interrupt;
    double next_interrupt_check;
} gs_call;

static inline size_t gs_operand_count(const gs_request *request) {
    return request->input_count + request->result_count;
}

// Gives memory to the new results that are counted, or to those that are not.
gs_status gs_make_results(gs_call *call, bool are_counted);

// Lets idle workers fault in the pages of the same results.
void gs_expect_results(const gs_call *call, bool are_counted);

// Queues every batch. It may return at any point, with work still queued.
gs_status gs_queue_batches(gs_call *call);
