// The form in which sorted keys cross the link, for the kernel that writes it and the CPU that
// reads it.
//
// Keys are taken 16 bytes at a time, and each such vector is sent as its *step* from the one
// before, so that a CPU restores it with one addition. In a sorted row the steps are small, and a
// group of vectors keeps only as many of each key's low bytes as its largest step needs.
//
// Steps are differences of 64-bit words, whatever the keys' width, dtype and direction: the bits of
// sorted floats also rise or fall steadily. Words that wrap round or borrow between keys only make
// wider steps, so any data is packed correctly, and at worst the header is added.
//
// Every parcel has a room of the same size, of which it fills the start. Only that part crosses the
// link, and neither side needs an index to find a parcel or its keys' place in the row.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

GS_BEGIN_C

#define GS_VECTOR_BYTES ((size_t)16)
// Of keys. A shorter group suffers less from one wide step, but more of its parcel goes to bases.
#define GS_GROUP_BYTES ((size_t)1024)
// With the header, they fit a room that is a power of two.
#define GS_DELTA_GROUPS 15
#define GS_DELTA_KEY_BYTES (GS_DELTA_GROUPS * GS_GROUP_BYTES)
// The header and each group's steps are whole multiples of this, the link's usual packet.
#define GS_DELTA_HEADER_BYTES ((size_t)128)
// Set if the keys' bits fall, and so were inverted before anything else.
#define GS_DELTA_INVERTED (UINT64_C(1) << 63)

typedef struct {
    // The bit above, and four bits for each group: the bytes kept of each key's step, from 0.
    uint64_t format;
    // A group's first key, repeated to fill the word. Its first vector steps from two of these.
    uint64_t bases[GS_DELTA_GROUPS];
    // Little-endian, group after group. What no group can reach lets a reader load past the end.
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

// Where a group's steps start, which is where those of the one before end.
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

// Packs keys of up to 8 bytes, with zeros to fill the last parcel. Both pointers are aligned to a
// vector. `parcels` is meant to be pinned host memory: the kernel then does the work of a download.
cudaError_t gs_launch_pack_deltas(gs_delta_block *delta_blocks, const void *keys, size_t bytes,
                                  size_t key_bytes, cudaStream_t stream);

GS_END_C
