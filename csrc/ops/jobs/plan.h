// Cuts a job into batches that fit its budget, and lays out the buffers that they pass through.
//
//     host input --> lane --> rows --> kernels --> rows --> lane --> host result
//
// An array crosses the link in its memory order, and has a buffer of rows only where that order is
// not row after row. A device array has no lanes, and is used in place if its rows are packed.
#pragma once

#include "csrc/ops/jobs/job.h"
#include "csrc/ops/lanes.h"
#include "csrc/ops/rows.h"

typedef struct {
    bool is_repacked;
    char *rows;
    char *lanes[GS_MAX_LANES];
} gs_job_buffers;

typedef struct {
    gs_plan summary;      // Its bytes include the new results on the device.
    gs_batching batching; // One batch, if the job has windows: its views are those of any one.
    size_t lane_count;
    size_t workspace_bytes;
} gs_job_plan;

gs_job_plan gs_plan_job(gs_job *job, size_t budget_bytes);

bool gs_job_uses_link(const gs_job *job);

// One batch's part of an array.
gs_view gs_job_box(const gs_job_plan *plan, const gs_job_array *array, size_t batch);

// Where a host array's box lies in a lane.
gs_view gs_box_in_lane(const gs_job_array *array, gs_view box, char *lane);

// A workspace has each array's buffers in turn, then the report, and then the scratch.
gs_job_buffers gs_take_buffers(const gs_job *job, const gs_job_plan *plan,
                               const gs_job_array *array, gs_arena *workspace);
