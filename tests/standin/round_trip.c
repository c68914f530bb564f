// The stand-in's part in one long row's way back: the merge in slices, and kernels that write
// parcels to the host.
#include "tests/standin/round_trip.h"

#include <string.h>

#include "csrc/runtime/base.h"
#include "kernels/pack/parcel.h"
#include "kernels/sort/merge.h"
#include "tests/standin/standin.h"

#define SPOILED 0xA5

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority) {
    (void)priority;
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags) {
    standin_require(flags == 0 && standin_is_pinned(pHost, 1), "mapped memory that is not pinned");
    *pDevice = pHost;
    return standin_should_fail() ? cudaErrorUnknown : cudaSuccess;
}

static uint64_t word_at(const void *words, size_t index, size_t word_bytes) {
    uint64_t word = 0;
    memcpy(&word, (const char *)words + index * word_bytes, word_bytes);
    return word;
}

typedef struct {
    gs_sort_task task;
    size_t head_length;
    size_t first;
    size_t end;
} slice_launch;

static gs_complex_rank rank_at(const gs_sort_task *task, size_t index) {
    const gs_codec *codec = &task->codec;
    if (codec->kind == GS_KEY_COMPLEX) {
        const size_t part_bytes = codec->key_bytes / 2;
        return gs_rank_complex(codec, word_at(task->keys, 2 * index, part_bytes),
                               word_at(task->keys, 2 * index + 1, part_bytes), part_bytes);
    }
    const uint64_t bits = word_at(task->keys, index, codec->key_bytes);
    return (gs_complex_rank){gs_rank(codec, bits, codec->key_bytes), 0};
}

static bool precedes(const gs_sort_task *task, size_t index, size_t other_index) {
    const gs_complex_rank a = rank_at(task, index);
    const gs_complex_rank b = rank_at(task, other_index);
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

static void run_slice(const void *argument) {
    const slice_launch *slice = argument;
    const gs_sort_task *task = &slice->task;
    const size_t key_bytes = task->codec.key_bytes;
    memset(task->scratch, SPOILED, gs_merge_scratch_bytes(task));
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

typedef struct {
    gs_parcel *parcels;
    const char *keys;
    size_t bytes;
    size_t key_bytes;
} pack_launch;

#define GROUP_WORDS (GS_GROUP_BYTES / sizeof(uint64_t))
#define VECTOR_WORDS (GS_VECTOR_BYTES / sizeof(uint64_t))

static atomic_size_t parcel_bytes;

size_t standin_parcel_bytes(void) {
    return parcel_bytes;
}

static void pack_group(const uint64_t *words, size_t key_bytes, gs_parcel *parcel, unsigned group) {
    const uint64_t inversion = gs_parcel_inversion(parcel->format);
    const uint64_t key_mask = gs_all_bits(key_bytes);
    const uint64_t base = ((words[0] ^ inversion) & key_mask) * (UINT64_MAX / key_mask);
    uint64_t steps[GROUP_WORDS];
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        steps[i] = (words[i] ^ inversion) -
                   (i < VECTOR_WORDS ? base : words[i - VECTOR_WORDS] ^ inversion);
    }
    const size_t count = GS_GROUP_BYTES / key_bytes;
    unsigned width = 0;
    for (size_t i = 0; i < count; i++) {
        while (width < key_bytes && word_at(steps, i, key_bytes) >> 8 * width) {
            width++;
        }
    }
    parcel->format = gs_with_group_width(parcel->format, group, width);
    parcel->bases[group] = base;
    uint8_t *kept = parcel->steps + gs_group_start(parcel->format, group, key_bytes);
    for (size_t i = 0; i < count; i++) {
        memcpy(kept + i * width, (const char *)steps + i * key_bytes, width);
    }
}

static void run_pack(const void *argument) {
    const pack_launch *pack = argument;
    const size_t key_bytes = pack->key_bytes;
    gs_parcel *parcel = pack->parcels;
    for (size_t first = 0; first < pack->bytes; first += GS_PARCEL_KEY_BYTES, parcel++) {
        const size_t bytes = gs_min(GS_PARCEL_KEY_BYTES, pack->bytes - first);
        uint64_t words[GS_PARCEL_GROUPS * GROUP_WORDS] = {0};
        memcpy(words, pack->keys + first, bytes);
        memset(parcel, SPOILED, sizeof *parcel);
        const bool falls =
            word_at(words, bytes / key_bytes - 1, key_bytes) < word_at(words, 0, key_bytes);
        parcel->format = falls ? GS_PARCEL_INVERTED : 0;
        for (unsigned group = 0; group < GS_PARCEL_GROUPS; group++) {
            pack_group(words + group * GROUP_WORDS, key_bytes, parcel, group);
        }
        parcel_bytes += gs_parcel_used_bytes(parcel->format, key_bytes);
    }
}

cudaError_t gs_launch_pack_parcels(gs_parcel *parcels, const void *keys, size_t bytes,
                                   size_t key_bytes, cudaStream_t stream) {
    const size_t parcel_count = gs_ceil_div(bytes, GS_PARCEL_KEY_BYTES);
    standin_require(key_bytes <= 8 && (uintptr_t)keys % GS_VECTOR_BYTES == 0,
                    "keys that cannot be packed");
    standin_require(standin_is_pinned(parcels, parcel_count * sizeof *parcels),
                    "parcels in memory that is not pinned");
    standin_require_device_memory(keys, bytes);
    const pack_launch pack = {parcels, keys, bytes, key_bytes};
    return standin_enqueue(stream, run_pack, &pack, sizeof pack);
}
