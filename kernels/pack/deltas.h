// Defines *delta blocks*, the compressed form in which sorted keys cross PCIe. A kernel writes them
// and the CPU reads them.
//
// Keys are taken 16 bytes at a time, and each such vector is sent as its *step* from the vector
// before, so that a CPU restores it with one addition. In a sorted row the steps are small. A
// *group* of vectors keeps only as many low bytes of each key's step as its largest step needs.
//
// Steps are differences of 64-bit words, whatever the keys' width, dtype and direction: the bits of
// sorted floats also rise or fall steadily. Words that wrap round or borrow between keys only make
// wider steps, so any data is packed correctly, and at worst grows by the header.
//
// Every delta block has a slot of the same size, and fills only the start of the slot. Only the
// filled part crosses PCIe, and neither side needs an index to find a delta block or its keys'
// place in the row.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

GS_BEGIN_C

#define GS_VECTOR_BYTES ((size_t)16)
// The bytes of keys in a group. Shorter groups would suffer less from one wide step, but would
// spend more of a delta block on bases.
#define GS_GROUP_BYTES ((size_t)1024)
// This many groups and the header fit in a slot whose size is a power of two.
#define GS_DELTA_GROUPS 15
#define GS_DELTA_KEY_BYTES (GS_DELTA_GROUPS * GS_GROUP_BYTES)
// The header and each group's steps are whole multiples of this size, which is PCIe's usual packet.
#define GS_DELTA_HEADER_BYTES ((size_t)128)
// This bit of `format` is set if the keys' bits fall, and so were inverted before the steps were
// taken.
#define GS_DELTA_INVERTED (UINT64_C(1) << 63)

typedef struct {
    // GS_DELTA_INVERTED, and four bits for each group that give its *width*: the bytes kept of each
    // key's step, which may be 0.
    uint64_t format;
    // Each group's first key, repeated to fill a word. The group's first vector is a step from two
    // copies of this word.
    uint64_t bases[GS_DELTA_GROUPS];
    // The steps, little-endian, group after group. The array is longer than the groups can fill, so
    // a reader may load past the last step.
    uint8_t steps[(GS_DELTA_GROUPS + 1) * GS_GROUP_BYTES - GS_DELTA_HEADER_BYTES];
} gs_delta_block;

GS_INLINE uint64_t gs_delta_inversion(uint64_t format) {
    return format & GS_DELTA_INVERTED ? UINT64_MAX : 0;
}

GS_INLINE unsigned gs_group_width(uint64_t format, unsigned group) {
    return (unsigned)(format >> 4 * group) & 15;
}

GS_INLINE uint64_t gs_with_group_width(uint64_t format, unsigned group, unsigned width) {
    return format | (uint64_t)width << 4 * group;
}

// Returns the offset in `steps` at which a group starts, which is where the previous group ends.
GS_INLINE size_t gs_group_start(uint64_t format, unsigned group, size_t key_bytes) {
    unsigned total_width = 0;
    for (unsigned earlier = 0; earlier < group; earlier++) {
        total_width += gs_group_width(format, earlier);
    }
    return total_width * (GS_GROUP_BYTES / key_bytes);
}

GS_INLINE size_t gs_delta_used_bytes(uint64_t format, size_t key_bytes) {
    return GS_DELTA_HEADER_BYTES + gs_group_start(format, GS_DELTA_GROUPS, key_bytes);
}

// Packs keys of up to 8 bytes, and fills the last delta block with zeros. Both pointers must be
// aligned to a vector. `delta_blocks` is meant to be pinned host memory, so that the kernel does
// the work of a download.
cudaError_t gs_launch_pack_deltas(gs_delta_block *delta_blocks, const void *keys, size_t bytes,
                                  size_t key_bytes, cudaStream_t stream);

GS_END_C
