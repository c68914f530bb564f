// The stand-in's packing of sorted keys into parcels on the host. It keeps to the real format,
// since the real code unpacks them.
#include "tests/standin/standin.h"

#include <string.h>

#include "csrc/runtime/base.h"
#include "kernels/pack/parcel.h"
#include "kernels/sort/codec.h"

// Keys are read out of wider words, which gs_load_word would alias.
static uint64_t word_at(const void *words, size_t index, size_t word_bytes) {
    uint64_t word = 0;
    memcpy(&word, (const char *)words + index * word_bytes, word_bytes);
    return word;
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
        memset(parcel, STANDIN_SPOILED, sizeof *parcel);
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
