#include "csrc/ops/jobs/windows.h"

#include "kernels/move/launch.h"

enum { POSITIONS };

static const gs_slice *slices_of(const gs_windows *windows, size_t window) {
    return windows->slices + window * windows->slice_count;
}

static bool lies_within(size_t first, size_t length, size_t bound) {
    return first <= bound && length <= bound - first;
}

static bool window_suits(const gs_windows *windows, size_t window, size_t row_length) {
    const gs_delivery *delivery = &windows->deliveries[window];
    bool suits = delivery->length > 0 &&
                 lies_within(delivery->skipped, delivery->length, windows->kept_length) &&
                 lies_within(delivery->destination, delivery->length, windows->result_length);
    const gs_slice *slices = slices_of(windows, window);
    size_t reach = 0;
    for (size_t i = 0; i < windows->slice_count; reach = slices[i++].reach) {
        suits &= lies_within(slices[i].first, slices[i].reach - reach, windows->input_length);
    }
    return suits && reach == row_length;
}

bool gs_windows_suit(const gs_windows *windows, const gs_job *job) {
    bool suits = gs_job_row_count(job) == 1 && job->row_length > 0 && job->result_count > 0 &&
                 (windows->slice_count == 1 || !job->results[POSITIONS].is_given);
    for (size_t window = 0; suits && window < windows->count; window++) {
        suits = window_suits(windows, window, job->row_length);
    }
    for (size_t i = 0; suits && i < job->input_count + job->result_count; i++) {
        const gs_job_array *array = &job->inputs[i];
        const bool has_records = i < job->input_count
                                     ? gs_view_size(&array->view) % windows->input_length == 0
                                     : array->view.shape[0] == windows->result_length;
        suits = !array->is_given || (array->is_on_host && !array->is_shared && has_records);
    }
    return suits;
}

void gs_open_windows(gs_windows *windows, gs_job *job) {
    for (size_t i = 0; i < job->input_count + job->result_count; i++) {
        if (!job->inputs[i].is_given) {
            continue;
        }
        gs_view *view = &job->inputs[i].view;
        windows->arrays[i] = *view;
        const size_t size =
            i < job->input_count
                ? gs_view_size(view) / windows->input_length * job->row_length
                : gs_view_size(view) / windows->result_length * windows->kept_length;
        *view = (gs_view){.element_bytes = view->element_bytes, .ndim = 1, .shape = {size}};
        gs_view_set_packed_strides(view);
    }
    job->windows = windows;
}

gs_passage gs_window_passage(const gs_job *job, size_t array, size_t window, char *lane) {
    const gs_windows *windows = job->windows;
    gs_passage passage = {.host = windows->arrays[array], .device = lane};
    if (array < job->input_count) {
        passage.excerpt = (gs_excerpt){slices_of(windows, window), windows->slice_count,
                                       gs_view_size(&passage.host) / windows->input_length};
        return passage;
    }
    const gs_delivery *delivery = &windows->deliveries[window];
    const size_t record_bytes = gs_job_row_bytes(job, &job->inputs[array]) / windows->kept_length;
    gs_view_narrow(&passage.host, 0, delivery->destination, delivery->length);
    passage.device += delivery->skipped * record_bytes;
    return passage;
}

gs_status gs_finish_window(const gs_batch *batch) {
    const gs_windows *windows = batch->job->windows;
    const size_t origin = slices_of(windows, batch->number)->first;
    if (!batch->results[POSITIONS] || origin == 0) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_rebase(gs_batch_indices(batch, POSITIONS), windows->kept_length,
                                    origin, batch->stream),
                   "start adding to positions");
}
