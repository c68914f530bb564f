// Checks and poison around some of the product's own functions. The linker sends each call of `f`
// to `__wrap_f`, and `__real_f` is the original.
//
// Device memory is poisoned each time that it is handed out. Otherwise a kernel that wrote nothing
// might find the right answer there, from the call before.
#include "tests/standin/standin.h"

#include <string.h>

#include "csrc/ops/sort/sorter.h"
#include "csrc/runtime/device_pool.h"
#include "csrc/runtime/driver.h"
#include "csrc/runtime/pages.h"
#include "kernels/pack/deltas.h"
#include "kernels/sort/partition/launch.h"

static void hand_out(char *data, size_t bytes) {
    if (data) {
        standin_fence(data, bytes);
        standin_poison(data, bytes);
    }
}

typedef struct {
    void *data;
    size_t bytes;
} region;

static void poison_region(const void *argument) {
    const region *scratch = argument;
    memset(scratch->data, STANDIN_POISON, scratch->bytes);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(gs_pool_take_result);
WRAP(gs_pool_take_workspace);
WRAP(gs_sorter_launch);
WRAP(gs_launch_pack_deltas);
WRAP(gs_pages_move);
WRAP(gs_driver_has_device_files);

bool __wrap_gs_driver_has_device_files(void) {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess && version > 0;
}

bool __wrap_gs_pages_move(char *to, char *from, size_t bytes) {
    const bool is_moved = __real_gs_pages_move(to, from, bytes);
    if (is_moved) {
        standin_move_pages(to, from);
    }
    return is_moved;
}

gs_status __wrap_gs_pool_take_result(int device, size_t bytes, gs_block **result) {
    GS_TRY(__real_gs_pool_take_result(device, bytes, result));
    hand_out((*result)->data, bytes);
    return GS_OK;
}

gs_status __wrap_gs_pool_take_workspace(int device, size_t bytes, size_t later_bytes,
                                        char **workspace) {
    GS_TRY(__real_gs_pool_take_workspace(device, bytes, later_bytes, workspace));
    hand_out(*workspace, bytes);
    return GS_OK;
}

// The batches and rounds of one call share a scratch, so each of their sorts gets it poisoned anew.
gs_status __wrap_gs_sorter_launch(const gs_sorter *sorter, const gs_sort_params *params,
                                  cudaStream_t stream) {
    const size_t count = params->row_count * params->row_length;
    const size_t result_bytes =
        params->index_bytes > 0 ? params->index_bytes : params->codec.key_bytes;
    standin_require_device_memory(params->keys, count * params->codec.key_bytes);
    if (params->value_bytes > 0) {
        standin_require_device_memory(params->values, count * params->value_bytes);
        standin_require_device_memory(params->sorted_values, count * params->value_bytes);
    }
    if (params->result || params->value_bytes == 0) {
        standin_require_device_memory(params->result, count * result_bytes);
    }
    const region scratch = {
        params->scratch,
        params->value_bytes > 0
            ? gs_partition_scratch_bytes(params)
            : gs_sorter_scratch_bytes(sorter, params->row_count, params->row_length)};
    if (scratch.bytes > 0) {
        standin_require_device_memory(scratch.data, scratch.bytes);
        GS_TRY(gs_cuda(standin_enqueue(stream, poison_region, &scratch, sizeof scratch),
                       "start a sort"));
    }
    return __real_gs_sorter_launch(sorter, params, stream);
}

cudaError_t __wrap_gs_launch_pack_deltas(gs_delta_block *blocks, const void *keys, size_t bytes,
                                         size_t key_bytes, cudaStream_t stream) {
    const size_t count = gs_ceil_div(bytes, GS_DELTA_KEY_BYTES);
    standin_require(standin_is_pinned(blocks, count * sizeof *blocks),
                    "delta blocks in memory that is not pinned");
    return __real_gs_launch_pack_deltas(blocks, keys, bytes, key_bytes, stream);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
