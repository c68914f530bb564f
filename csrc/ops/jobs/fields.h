// From the fields that a job compares to the columns that kernels read.
#pragma once

#include "csrc/ops/jobs/job.h"
#include "kernels/records/columns.h"

// Whether the job compares one whole number, which is its first input. The sorts take that as it
// is.
bool gs_has_plain_keys(const gs_job *job);

size_t gs_column_count(const gs_job *job);

// Writes a field's columns, and returns the end of them.
gs_column *gs_list_columns(gs_column *columns, const gs_field *field, const char *records,
                           size_t record_bytes);
