#include "csrc/engine/device_copy.h"

bool gs_is_plain_array(const gs_view *view, size_t word_bytes) {
    return gs_view_is_packed(view) && (uintptr_t)view->data % word_bytes == 0;
}

gs_status gs_copy_view(const gs_view *to, const gs_view *from, cudaStream_t stream) {
    gs_copy copy = {.to = to->data, .from = from->data, .element_bytes = from->element_bytes};
    for (int dim = 0; dim < from->ndim; dim++) {
        gs_copy_add_dim(&copy,
                        (gs_copy_dim){from->shape[dim], to->strides[dim], from->strides[dim]});
    }
    return gs_cuda(gs_launch_copy(&copy, stream), "start a copy");
}

gs_status gs_pack_view(char *buffer, const gs_view *view, cudaStream_t stream) {
    const gs_view packed = gs_view_packed_like(view, buffer, view->element_bytes);
    return gs_copy_view(&packed, view, stream);
}

gs_status gs_queue_gather(gs_gather gather, cudaStream_t stream) {
    return gs_cuda(gs_launch_gather(&gather, stream), "start a gather");
}

gs_status gs_copy_indices(gs_indices to, gs_indices from, size_t count, cudaStream_t stream) {
    gs_gather copy = gs_plain_gather(to.data, from.data, (gs_indices){0}, count, from.index_bytes);
    copy.to_bytes = to.index_bytes;
    return gs_queue_gather(copy, stream);
}
