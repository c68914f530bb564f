#include "csrc/ops/jobs/job.h"

size_t gs_job_row_count(const gs_job *job) {
    size_t count = 1;
    for (int dim = 0; dim < job->batch_ndim; dim++) {
        count *= job->inputs[0].view.shape[dim];
    }
    return count;
}

size_t gs_job_row_bytes(const gs_job *job, const gs_job_array *array) {
    const size_t bytes = gs_view_bytes(&array->view) / (array->is_widened ? 2 : 1);
    return array->is_shared || bytes == 0 ? bytes : bytes / gs_job_row_count(job);
}

gs_status gs_batch_send(const gs_batch *batch, void *device, const void *host, size_t bytes) {
    return gs_cuda(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, batch->stream),
                   "upload a table");
}

gs_status gs_batch_fetch(gs_batch *batch, void *host, const void *device, size_t bytes) {
    GS_TRY(gs_cuda(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDefault, batch->stream),
                   "download a count"));
    return gs_call_catch_up(batch->call, batch->stream, &batch->next_interrupt_check);
}
