// Copies within a device, in terms of views.
#pragma once

#include "csrc/runtime/status.h"
#include "csrc/runtime/view.h"
#include "kernels/move/launch.h"

// Whether a kernel can treat `view` as consecutive words of `word_bytes`, in C order.
bool gs_is_plain_array(const gs_view *view, size_t word_bytes);

// Queues a copy between views of one shape and element size, which are not empty and lie apart.
gs_status gs_copy_view(const gs_view *to, const gs_view *from, cudaStream_t stream);

// Queues a copy of `view` to `buffer`, in C order.
gs_status gs_pack_view(char *buffer, const gs_view *view, cudaStream_t stream);

gs_status gs_queue_gather(gs_gather gather, cudaStream_t stream);

// The two widths may differ.
gs_status gs_copy_indices(gs_indices to, gs_indices from, size_t count, cudaStream_t stream);
