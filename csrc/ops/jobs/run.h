// Moves a job's batches through its buffers and its kernels.
#pragma once

#include "csrc/ops/jobs/plan.h"

// The call has a block for each new result on the device, in their order.
gs_status gs_job_run(gs_job *job, size_t budget_bytes, gs_call *call);
