// The stand-in's sorts: qsort and a plain merge, which spoil every buffer that the real ones may.
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/keys.h"
#include "kernels/sort/counting.h"
#include "kernels/sort/enumeration.h"
#include "kernels/sort/merge.h"
#include "kernels/sort/network.h"
#include "kernels/sort/partition/launch.h"
#include "kernels/sort/radix.h"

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
    if (launch->compares_codes) {
        const uint64_t bits = gs_load_word(row, position, codec->key_bytes);
        return (entry){{gs_encode(codec, bits, codec->key_bytes), 0}, position};
    }
    return (entry){gs_rank_at(codec, row, position), position};
}

static void run_sort(const void *argument) {
    const sort_launch *launch = argument;
    const gs_sort_task *task = &launch->task;
    const size_t key_bytes = task->codec.key_bytes;
    if (launch->scratch_bytes > 0) {
        memset(task->scratch, STANDIN_SPOILED, launch->scratch_bytes);
    }
    entry *entries = standin_temporary(task->row_length * sizeof *entries);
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
        memset(task->spare, STANDIN_SPOILED, task->row_count * task->row_length * key_bytes);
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
    gs_sort_task task;
    size_t head_length;
    size_t first;
    size_t end;
} slice_launch;

static bool precedes(const gs_sort_task *task, size_t index, size_t other_index) {
    const gs_complex_rank a = gs_rank_at(&task->codec, task->keys, index);
    const gs_complex_rank b = gs_rank_at(&task->codec, task->keys, other_index);
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

static void run_slice(const void *argument) {
    const slice_launch *slice = argument;
    const gs_sort_task *task = &slice->task;
    const size_t key_bytes = task->codec.key_bytes;
    memset(task->scratch, STANDIN_SPOILED, gs_merge_scratch_bytes(task));
    size_t left = 0;
    size_t right = slice->head_length;
    for (size_t i = 0; i < slice->end; i++) {
        const bool takes_right =
            left == slice->head_length || (right < task->row_length && precedes(task, right, left));
        const size_t source = takes_right ? right++ : left++;
        if (i >= slice->first) {
            memcpy((char *)task->result + i * key_bytes,
                   (const char *)task->keys + source * key_bytes, key_bytes);
        }
    }
}

cudaError_t gs_launch_merge_slice(const gs_sort_task *task, size_t head_length, size_t first,
                                  size_t end, cudaStream_t stream) {
    const size_t length = task->row_length;
    standin_require(task->row_count == 1 && length > GS_MERGE_TILE_KEYS &&
                        2 * head_length >= length,
                    "not a task for a merge");
    standin_require(first < end && end <= length && first % GS_MERGE_TILE_KEYS == 0 &&
                        (end == length || end % GS_MERGE_TILE_KEYS == 0),
                    "a slice that is not whole tiles");
    standin_require_device_memory(task->keys, length * task->codec.key_bytes);
    standin_require_device_memory(task->result, length * task->codec.key_bytes);
    standin_require_device_memory(task->scratch, gs_merge_scratch_bytes(task));
    const slice_launch slice = {*task, head_length, first, end};
    return standin_enqueue(stream, run_slice, &slice, sizeof slice);
}
