#include "csrc/runtime/view.h"

#include <stdint.h>

size_t gs_view_size(const gs_view *view) {
    size_t size = 1;
    for (int dim = 0; dim < view->ndim; dim++) {
        size *= view->shape[dim];
    }
    return size;
}

size_t gs_view_bytes(const gs_view *view) {
    return gs_view_size(view) * view->element_bytes;
}

void gs_view_narrow(gs_view *view, int dim, size_t first, size_t length) {
    view->data += (ptrdiff_t)first * view->strides[dim];
    view->shape[dim] = length;
}

void gs_view_insert(gs_view *view, int dim, size_t length, ptrdiff_t stride) {
    for (int moved = view->ndim++; moved > dim; moved--) {
        view->shape[moved] = view->shape[moved - 1];
        view->strides[moved] = view->strides[moved - 1];
    }
    view->shape[dim] = length;
    view->strides[dim] = stride;
}

gs_view gs_view_transposed(const gs_view *view, const int *order, int ndim) {
    gs_view result = *view;
    result.ndim = ndim;
    for (int dim = 0; dim < ndim; dim++) {
        result.shape[dim] = view->shape[order[dim]];
        result.strides[dim] = view->strides[order[dim]];
    }
    return result;
}

// Returns the size of a dimension's stride. A broadcast dimension counts as the slowest, which
// keeps elements that are neighbours in memory together.
static ptrdiff_t slowness(const gs_view *view, int dim) {
    const ptrdiff_t stride = view->strides[dim];
    if (stride == 0) {
        return PTRDIFF_MAX;
    }
    return stride < 0 ? -stride : stride;
}

int gs_view_memory_order(const gs_view *view, int *order) {
    int count = 0;
    for (int dim = 0; dim < view->ndim; dim++) {
        if (view->shape[dim] != 1) {
            int place = count++;
            for (; place > 0 && slowness(view, order[place - 1]) < slowness(view, dim); place--) {
                order[place] = order[place - 1];
            }
            order[place] = dim;
        }
    }
    return count;
}

gs_view gs_view_in_memory_order(const gs_view *view) {
    int order[GS_MAX_DIMS];
    const int ndim = gs_view_memory_order(view, order);
    return gs_view_transposed(view, order, ndim);
}

gs_view gs_view_packed_in_memory_order(const gs_view *view, char *data) {
    gs_view packed = *view;
    packed.data = data;
    packed.swap_bytes = 0;
    for (int dim = 0; dim < view->ndim; dim++) {
        packed.strides[dim] = 0;
    }
    int order[GS_MAX_DIMS];
    size_t stride = view->element_bytes;
    for (int i = gs_view_memory_order(view, order); i-- > 0; stride *= view->shape[order[i]]) {
        packed.strides[order[i]] = (ptrdiff_t)stride;
    }
    return packed;
}

gs_view gs_view_collapsed(const gs_view *view) {
    gs_view result = *view;
    int last = 0;
    result.shape[0] = 1;
    result.strides[0] = (ptrdiff_t)view->element_bytes;
    for (int dim = 0; dim < view->ndim; dim++) {
        const size_t length = view->shape[dim];
        if (length == 1) {
            continue;
        }
        if (result.shape[last] == 1 ||
            result.strides[last] == view->strides[dim] * (ptrdiff_t)length) {
            result.shape[last] *= length;
        } else {
            result.shape[++last] = length;
        }
        result.strides[last] = view->strides[dim];
    }
    result.ndim = last + 1;
    return result;
}

bool gs_view_is_dense(const gs_view *view) {
    int order[GS_MAX_DIMS];
    ptrdiff_t expected_stride = (ptrdiff_t)view->element_bytes;
    for (int i = gs_view_memory_order(view, order); i-- > 0;) {
        if (view->strides[order[i]] != expected_stride) {
            return false;
        }
        expected_stride *= (ptrdiff_t)view->shape[order[i]];
    }
    return true;
}

bool gs_view_is_packed(const gs_view *view) {
    ptrdiff_t expected_stride = (ptrdiff_t)view->element_bytes;
    for (int dim = view->ndim; dim-- > 0; expected_stride *= (ptrdiff_t)view->shape[dim]) {
        if (view->shape[dim] > 1 && view->strides[dim] != expected_stride) {
            return false;
        }
    }
    return true;
}

bool gs_view_is_aligned(const gs_view *view, size_t word_bytes) {
    uintptr_t bits = (uintptr_t)view->data;
    for (int dim = 0; dim < view->ndim; dim++) {
        bits |= view->shape[dim] > 1 ? (uintptr_t)view->strides[dim] : 0;
    }
    return bits % word_bytes == 0;
}

void gs_view_set_packed_strides(gs_view *view) {
    size_t stride = view->element_bytes;
    for (int dim = view->ndim; dim-- > 0; stride *= view->shape[dim] > 0 ? view->shape[dim] : 1) {
        view->strides[dim] = (ptrdiff_t)stride;
    }
}

gs_view gs_view_packed_like(const gs_view *model, char *data, size_t element_bytes) {
    gs_view packed = *model;
    packed.data = data;
    packed.element_bytes = element_bytes;
    gs_view_set_packed_strides(&packed);
    return packed;
}

typedef struct {
    uintptr_t begin;
    uintptr_t end;
} span;

// Returns the range of addresses that the view covers. Unless `period` is 0, dimensions whose
// stride is a multiple of `period` are left out.
static span span_of(const gs_view *view, ptrdiff_t period) {
    span bounds = {(uintptr_t)view->data, (uintptr_t)view->data + view->element_bytes};
    for (int dim = 0; dim < view->ndim; dim++) {
        if (period == 0 || view->strides[dim] % period != 0) {
            const uintptr_t reach = (uintptr_t)view->strides[dim] * (view->shape[dim] - 1);
            *(view->strides[dim] < 0 ? &bounds.begin : &bounds.end) += reach;
        }
    }
    return bounds;
}

// Returns whether the views occupy separate parts of every `period` bytes. Blocks that lie side by
// side in one matrix do so, with the stride of its rows as the period.
static bool alternate(const gs_view *a, const gs_view *b, size_t period) {
    const span first = span_of(a, (ptrdiff_t)period);
    const span second = span_of(b, (ptrdiff_t)period);
    const size_t lead = (second.begin % period + period - first.begin % period) % period;
    return lead >= first.end - first.begin && period - lead >= second.end - second.begin;
}

bool gs_views_may_overlap(const gs_view *a, const gs_view *b) {
    const span first = span_of(a, 0);
    const span second = span_of(b, 0);
    bool may_overlap = first.begin < second.end && second.begin < first.end;
    for (int dim = 0; may_overlap && dim < a->ndim; dim++) {
        may_overlap = a->strides[dim] == 0 || !alternate(a, b, (size_t)slowness(a, dim));
    }
    return may_overlap;
}
