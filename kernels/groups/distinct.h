// Chooses one row of each group, as a mark at the place that the row has in its table.
#pragma once

#include "kernels/groups/heads.h"

GS_BEGIN_C

// `order` and `heads` are the rows sorted into groups. Marks each group's first row, or its last.
cudaError_t gs_launch_mark_distinct_rows(const gs_heads *marks, const uint32_t *order,
                                         const gs_heads *heads, bool keeps_last,
                                         cudaStream_t stream);

GS_END_C
