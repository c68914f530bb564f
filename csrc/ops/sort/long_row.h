// The sort of one long row on the host. None of the row can come back until all of it has arrived,
// so its head is sorted while its tail uploads, and the two are merged in slices while earlier
// slices download.
#pragma once

#include "csrc/engine/operation.h"

// Returns that operation if it suits this request for gs_sort_operation, and otherwise NULL.
const gs_operation *gs_long_row_sort_for(const gs_request *request);
