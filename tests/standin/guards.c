// Checks and poison around some of the product's own functions. The linker sends each call of `f`
// to `__wrap_f`, and `__real_f` is the original.
//
// Device memory is poisoned each time that it is handed out. Otherwise a kernel that wrote nothing
// might find the right answer there, from the call before.
#include "tests/standin/standin.h"

#include <pthread.h>
#include <string.h>

#include "csrc/ops/sorter.h"
#include "csrc/runtime/device_pool.h"
#include "kernels/pack/deltas.h"

// The pool rounds the size of a result up, so the size that was asked for is noted here. A block
// gets its memory in the call that has created it.
#define NOTE_COUNT 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const gs_block *block;
    size_t bytes;
} notes[NOTE_COUNT];
static size_t next_note;

static size_t asked_bytes(const gs_block *block) {
    size_t bytes = block->bytes;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < NOTE_COUNT; i++) { // From the oldest, since addresses are reused.
        const size_t note = (next_note + i) % NOTE_COUNT;
        bytes = notes[note].block == block ? notes[note].bytes : bytes;
    }
    pthread_mutex_unlock(&lock);
    return bytes;
}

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
WRAP(gs_block_create);
WRAP(gs_pool_take);
WRAP(gs_sorter_launch);
WRAP(gs_launch_pack_deltas);

gs_block *__wrap_gs_block_create(int device, size_t bytes) {
    gs_block *block = __real_gs_block_create(device, bytes);
    pthread_mutex_lock(&lock);
    notes[next_note].block = block;
    notes[next_note].bytes = bytes;
    next_note = (next_note + 1) % NOTE_COUNT;
    pthread_mutex_unlock(&lock);
    return block;
}

gs_status __wrap_gs_pool_take(int device, const gs_pool_request *request, char **workspace) {
    GS_TRY(__real_gs_pool_take(device, request, workspace));
    size_t workspace_bytes =
        gs_pool_request_bytes(request) - (request->fixture ? request->fixture->bytes : 0);
    for (size_t i = 0; i < request->result_count; i++) {
        hand_out(request->results[i]->data, asked_bytes(request->results[i]));
        workspace_bytes -= request->results[i]->bytes;
    }
    hand_out(*workspace, workspace_bytes);
    return GS_OK;
}

// The batches and rounds of one call share a scratch, so each of their sorts gets it poisoned anew.
gs_status __wrap_gs_sorter_launch(const gs_sorter *sorter, const gs_sort_params *task,
                                  cudaStream_t stream) {
    const size_t count = task->row_count * task->row_length;
    const size_t result_bytes = task->index_bytes > 0 ? task->index_bytes : task->codec.key_bytes;
    standin_require_device_memory(task->keys, count * task->codec.key_bytes);
    standin_require_device_memory(task->result, count * result_bytes);
    const region scratch = {task->scratch,
                            gs_sorter_scratch_bytes(sorter, task->row_count, task->row_length)};
    if (scratch.bytes > 0) {
        standin_require_device_memory(scratch.data, scratch.bytes);
        GS_TRY(gs_cuda(standin_enqueue(stream, poison_region, &scratch, sizeof scratch),
                       "start a sort"));
    }
    return __real_gs_sorter_launch(sorter, task, stream);
}

cudaError_t __wrap_gs_launch_pack_deltas(gs_delta_block *parcels, const void *keys, size_t bytes,
                                         size_t key_bytes, cudaStream_t stream) {
    const size_t count = gs_ceil_div(bytes, GS_DELTA_KEY_BYTES);
    standin_require(standin_is_pinned(parcels, count * sizeof *parcels),
                    "parcels in memory that is not pinned");
    return __real_gs_launch_pack_deltas(parcels, keys, bytes, key_bytes, stream);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
