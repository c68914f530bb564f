// The stand-in's launchers: qsort and memcpy, which spoil every buffer that the real ones may.
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/move/launch.h"
#include "kernels/sort/counting.h"
#include "kernels/sort/enumeration.h"
#include "kernels/sort/merge.h"
#include "kernels/sort/network.h"
#include "kernels/sort/partition/launch.h"
#include "kernels/sort/radix.h"

#define SPOILED 0xA5

typedef struct {
    gs_sort_task task;
    size_t scratch_bytes;
    bool compares_codes;
} sort_launch;

typedef struct {
    gs_complex_rank rank;
    size_t position;
} entry;

static int compare_entries(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    if (a->rank.high != b->rank.high) {
        return a->rank.high < b->rank.high ? -1 : 1;
    }
    if (a->rank.low != b->rank.low) {
        return a->rank.low < b->rank.low ? -1 : 1;
    }
    return a->position < b->position ? -1 : 1;
}

static entry entry_for(const sort_launch *launch, const char *row, size_t position) {
    const gs_codec *codec = &launch->task.codec;
    const char *key = row + position * codec->key_bytes;
    uint64_t bits[2] = {0};
    if (codec->kind == GS_KEY_COMPLEX) {
        const size_t part_bytes = codec->key_bytes / 2;
        memcpy(&bits[0], key, part_bytes);
        memcpy(&bits[1], key + part_bytes, part_bytes);
        return (entry){gs_rank_complex(codec, bits[0], bits[1], part_bytes), position};
    }
    memcpy(bits, key, codec->key_bytes);
    const uint64_t rank = launch->compares_codes ? gs_encode(codec, bits[0], codec->key_bytes)
                                                 : gs_rank(codec, bits[0], codec->key_bytes);
    return (entry){{rank, 0}, position};
}

static void run_sort(const void *argument) {
    const sort_launch *launch = argument;
    const gs_sort_task *task = &launch->task;
    const size_t key_bytes = task->codec.key_bytes;
    if (launch->scratch_bytes > 0) {
        memset(task->scratch, SPOILED, launch->scratch_bytes);
    }
    entry *entries = calloc(task->row_length, sizeof *entries);
    if (!entries) {
        abort();
    }
    char *result = task->result;
    for (size_t r = 0; r < task->row_count; r++) {
        const char *row = (const char *)task->keys + r * task->row_length * key_bytes;
        for (size_t i = 0; i < task->row_length; i++) {
            entries[i] = entry_for(launch, row, i);
        }
        qsort(entries, task->row_length, sizeof *entries, compare_entries);
        for (size_t i = 0; i < task->row_length; i++) {
            const size_t *position = &entries[i].position;
            const size_t bytes = task->index_bytes ? task->index_bytes : key_bytes;
            memcpy(result, task->index_bytes ? (const char *)position : row + *position * key_bytes,
                   bytes);
            result += bytes;
            if (task->sorted_keys) {
                memcpy((char *)task->sorted_keys + (r * task->row_length + i) * key_bytes,
                       row + *position * key_bytes, key_bytes);
            }
        }
    }
    free(entries);
    if (task->spare) {
        memset(task->spare, SPOILED, task->row_count * task->row_length * key_bytes);
    }
}

static cudaError_t enqueue_sort(sort_launch launch, cudaStream_t stream) {
    const gs_sort_task *task = &launch.task;
    const size_t count = task->row_count * task->row_length;
    const size_t result_width = task->index_bytes ? task->index_bytes : task->codec.key_bytes;
    standin_require_device_memory(task->keys, count * task->codec.key_bytes);
    if (task->spare) {
        standin_require_device_memory(task->spare, count * task->codec.key_bytes);
    }
    standin_require_device_memory(task->result, count * result_width);
    if (launch.scratch_bytes > 0) {
        standin_require_device_memory(task->scratch, launch.scratch_bytes);
    }
    return standin_enqueue(stream, run_sort, &launch, sizeof launch);
}

static gs_sort_task without_spare(gs_sort_task task) {
    task.spare = NULL;
    return task;
}

cudaError_t gs_launch_enumeration_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->codec.kind != GS_KEY_COMPLEX, "not a task for the enumeration sort");
    return enqueue_sort((sort_launch){without_spare(*task), 0, false}, stream);
}

cudaError_t gs_launch_network_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->codec.kind != GS_KEY_COMPLEX &&
                        task->row_length <= gs_network_max_length(task),
                    "not a task for the network sort");
    const bool compares_codes = !task->index_bytes && !task->is_stable;
    return enqueue_sort((sort_launch){without_spare(*task), 0, compares_codes}, stream);
}

cudaError_t gs_launch_counting_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->codec.key_bytes <= 2 && !task->index_bytes,
                    "not a task for the counting sort");
    return enqueue_sort(
        (sort_launch){without_spare(*task), gs_counting_scratch_bytes(task), !task->is_stable},
        stream);
}

cudaError_t gs_launch_partition_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->codec.kind != GS_KEY_COMPLEX && task->codec.key_bytes >= 4 &&
                        (task->index_bytes || task->spare) &&
                        !(task->is_stable && task->spare == task->keys),
                    "not a task for the partition sort");
    const bool compares_codes = !task->index_bytes && !task->is_stable;
    return enqueue_sort((sort_launch){task->index_bytes ? without_spare(*task) : *task,
                                      gs_partition_scratch_bytes(task), compares_codes},
                        stream);
}

cudaError_t gs_launch_radix_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->codec.key_bytes <= 2 && task->index_bytes && task->spare &&
                        !task->sorted_keys,
                    "not a task for the radix sort");
    return enqueue_sort((sort_launch){*task, gs_radix_scratch_bytes(task), false}, stream);
}

cudaError_t gs_launch_merge_sort(const gs_sort_task *task, cudaStream_t stream) {
    standin_require(task->spare && !task->sorted_keys, "not a task for the merge sort");
    return enqueue_sort((sort_launch){*task, gs_merge_scratch_bytes(task), false}, stream);
}

typedef struct {
    char *to;
    const char *from;
    size_t count;
    size_t element_bytes;
    gs_layout layout;
} pack_launch;

static void run_pack(const void *argument) {
    const pack_launch *pack = argument;
    for (size_t i = 0; i < pack->count; i++) {
        const size_t source = gs_layout_offset(&pack->layout, i);
        standin_require(source < pack->count, "a read out of bounds");
        memcpy(pack->to + i * pack->element_bytes, pack->from + source * pack->element_bytes,
               pack->element_bytes);
    }
}

cudaError_t gs_launch_pack(void *to, const void *from, const gs_layout *layout, size_t count,
                           size_t element_bytes, cudaStream_t stream) {
    standin_require_device_memory(to, count * element_bytes);
    standin_require_device_memory(from, count * element_bytes);
    const pack_launch pack = {to, from, count, element_bytes, *layout};
    return standin_enqueue(stream, run_pack, &pack, sizeof pack);
}

static void run_gather(const void *argument) {
    const gs_gather *gather = argument;
    char *to = gather->to;
    for (size_t row = 0; row < gather->row_count; row++) {
        for (size_t i = 0; i < gather->to_length; i++, to += gather->to_bytes) {
            const size_t source = gs_gather_source(gather, row, i);
            standin_require(source / gather->from_length == row, "a read out of bounds");
            if (gather->to_bytes == gather->from_bytes) {
                memcpy(to, (const char *)gather->from + source * gather->to_bytes,
                       gather->to_bytes);
            } else {
                gs_store_word(to, 0, gather->to_bytes,
                              gs_load_word(gather->from, source, gather->from_bytes));
            }
        }
    }
}

cudaError_t gs_launch_gather(const gs_gather *gather, cudaStream_t stream) {
    standin_require_device_memory(gather->to,
                                  gather->row_count * gather->to_length * gather->to_bytes);
    standin_require_device_memory(gather->from,
                                  gather->row_count * gather->from_length * gather->from_bytes);
    return standin_enqueue(stream, run_gather, gather, sizeof *gather);
}

typedef struct {
    gs_indices positions;
    size_t count;
    size_t origin;
} rebasing;

static void run_rebase(const void *argument) {
    const rebasing *task = argument;
    for (size_t i = 0; i < task->count; i++) {
        gs_store_index(task->positions, i, gs_load_index(task->positions, i) + task->origin);
    }
}

cudaError_t gs_launch_rebase(gs_indices positions, size_t count, size_t origin,
                             cudaStream_t stream) {
    standin_require_device_memory(positions.data, count * positions.index_bytes);
    const rebasing task = {positions, count, origin};
    return standin_enqueue(stream, run_rebase, &task, sizeof task);
}
