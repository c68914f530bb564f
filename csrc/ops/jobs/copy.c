// Copies rows: for results whose size is not known until they are computed, or that the caller has
// a place for.
#include "csrc/ops/jobs/types.h"

static const char *plan(const gs_job *job, gs_arena *scratch) {
    (void)job;
    (void)scratch;
    return "copy";
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    (void)scratch;
    const gs_job *job = batch->job;
    for (size_t i = 0; i < job->input_count; i++) {
        const size_t item_bytes = job->inputs[i].item_bytes;
        const size_t count = batch->row_count * gs_job_row_bytes(job, &job->inputs[i]) / item_bytes;
        gs_gather gather = gs_plain_gather(batch->results[i], batch->inputs[i], (gs_indices){0},
                                           count, item_bytes);
        gather.to_bytes = job->results[i].item_bytes;
        GS_TRY(gs_queue_gather(gather, batch->stream));
    }
    return GS_OK;
}

const gs_job_type gs_copy_job = {"gpusort.copy", plan, process};
