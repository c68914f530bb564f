// The stand-in's strided copy. It moves the words that the real launcher would, one at a time.
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/move/launch.h"

static void run_copy(const void *argument) {
    const gs_copy *copy = argument;
    if (copy->ndim < 1 || copy->ndim > GS_COPY_DIMS) {
        abort();
    }
    const size_t count = gs_copy_size(copy, copy->ndim);
    for (size_t i = 0; i < count; i++) {
        const gs_copy_offsets offsets = gs_copy_locate(copy, copy->ndim, i);
        char *to = copy->to + offsets.to;
        const char *from = copy->from + offsets.from;
        standin_require(((uintptr_t)to | (uintptr_t)from) % copy->element_bytes == 0,
                        "a word that is not aligned");
        memcpy(to, from, copy->element_bytes);
    }
}

cudaError_t gs_launch_copy(const gs_copy *copy, cudaStream_t stream) {
    standin_require_device_memory(copy->to, copy->element_bytes);
    standin_require_device_memory(copy->from, copy->element_bytes);
    gs_copy words = *copy;
    gs_copy_simplify(&words);
    return standin_enqueue(stream, run_copy, &words, sizeof words);
}
