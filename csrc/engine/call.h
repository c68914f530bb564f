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
    bool has_counted; // Parts that were found before a count are out of date.
    gs_interrupt interrupt;
    double next_interrupt_check;
} gs_call;

static inline size_t gs_operand_count(const gs_request *request) {
    return request->input_count + request->result_count;
}

// Gives memory to a new result, unless it has some.
gs_status gs_make_result(gs_call *call, gs_operand *result);

// Lets idle workers fault in the pages of a result that has its memory.
void gs_expect_result(const gs_call *call, const gs_operand *result);

// Queues every batch. It may return at any point, with work still queued.
gs_status gs_queue_batches(gs_call *call);
