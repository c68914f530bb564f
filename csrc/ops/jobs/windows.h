// Lets the order job work through one row on the host that is too long for the device.
//
// Each batch is a *window*: slices of the row, put end to end as they upload, which the job takes
// for a row of its own. Some stretch of that row's results is then delivered. Cutting the row into
// sorted runs takes one slice to a window, and merging runs takes one from each of them.
#pragma once

#include "csrc/ops/jobs/job.h"

// In records.
typedef struct {
    size_t skipped; // At the start of the window's results.
    size_t length;
    size_t destination; // In the results on the host.
} gs_delivery;

struct gs_windows {
    size_t count;
    size_t slice_count; // In each window. Together they are as long as the job's row.
    const gs_slice *slices;
    const gs_delivery *deliveries;
    size_t input_length;  // Of the inputs on the host, in any shape.
    size_t kept_length;   // Of a window's results.
    size_t result_length; // Of the results on the host, along their first dimension.
    gs_view *arrays;      // Room for the view of each input and result.
};

// Whether the job has one row in host arrays, and every slice and delivery lies within them.
bool gs_windows_suit(const gs_windows *windows, const gs_job *job);

// Moves the job's views into `windows`, and gives it those of a single window instead.
void gs_open_windows(gs_windows *windows, gs_job *job);

gs_passage gs_window_passage(const gs_job *job, size_t array, size_t window, char *lane);

// Follows the job's kernels. Positions are counted from the start of the long row, and may be asked
// for only with one slice to a window.
gs_status gs_finish_window(const gs_batch *batch);
