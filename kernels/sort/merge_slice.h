// The merge of one row's two sorted runs, a slice of the result at a time, so that the first keys
// can be put to use before the last are merged.
#pragma once

#include "kernels/sort/launch.h"

GS_BEGIN_C

// Writes keys `first` to `end` of the result. The task is one row of keys, longer than a tile, and
// needs the merge sort's scratch. Its first run is `head_length` long, and no shorter than the
// second. Both bounds are multiples of GS_MERGE_TILE_KEYS, or the row's length.
cudaError_t gs_launch_merge_slice(const gs_sort_task *task, size_t head_length, size_t first,
                                  size_t end, cudaStream_t stream);

GS_END_C
