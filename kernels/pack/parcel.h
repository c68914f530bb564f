// The form in which sorted keys cross the link, for the kernel that writes it and the CPU that
// reads it.
//
// Neighbours in a sorted row differ little, so a group of them is sent as its least bits and each
// key's offset from those, in as few bytes as the largest needs. Keys are taken as unsigned words,
// whatever their dtype and direction: the bits of sorted floats also rise or fall steadily. Any
// words are packed correctly, and at worst only the header is added.
//
// Every parcel has a room of the same size, of which it fills the start. Only that part crosses the
// link, and neither side needs an index to find a parcel or its keys' place in the row.
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

GS_BEGIN_C

// Of keys. Shorter groups have narrower offsets, but more of the parcel goes to their bases.
#define GS_GROUP_BYTES ((size_t)1024)
// With the header, they fit a room that is a power of two.
#define GS_PARCEL_GROUPS 15
#define GS_PARCEL_KEY_BYTES (GS_PARCEL_GROUPS * GS_GROUP_BYTES)
// The header and each group's offsets are whole multiples of this, the link's usual packet.
#define GS_PARCEL_HEADER_BYTES ((size_t)128)

typedef struct {
    uint64_t widths;                  // Four bits for each group: the bytes in one offset, from 0.
    uint64_t bases[GS_PARCEL_GROUPS]; // Repeated to fill the word, if keys are narrower.
    // Little-endian, group after group. What no group can reach lets a reader load past the end.
    uint8_t offsets[(GS_PARCEL_GROUPS + 1) * GS_GROUP_BYTES - GS_PARCEL_HEADER_BYTES];
} gs_parcel;

GS_INLINE unsigned gs_group_width(uint64_t widths, unsigned group) {
    return (unsigned)(widths >> 4 * group) & 15;
}

GS_INLINE uint64_t gs_with_group_width(uint64_t widths, unsigned group, unsigned width) {
    return widths | (uint64_t)width << 4 * group;
}

// Where a group's offsets start, which is where those of the one before end.
GS_INLINE size_t gs_group_start(uint64_t widths, unsigned group, size_t key_bytes) {
    unsigned total_width = 0;
    for (unsigned earlier = 0; earlier < group; earlier++) {
        total_width += gs_group_width(widths, earlier);
    }
    return total_width * (GS_GROUP_BYTES / key_bytes);
}

GS_INLINE size_t gs_parcel_used_bytes(uint64_t widths, size_t key_bytes) {
    return GS_PARCEL_HEADER_BYTES + gs_group_start(widths, GS_PARCEL_GROUPS, key_bytes);
}

// Packs keys of up to 8 bytes, repeating the last to fill its parcel. `parcels` is aligned to 16
// bytes, and is meant to be pinned host memory: the kernel then does the work of a download.
cudaError_t gs_launch_pack_parcels(gs_parcel *parcels, const void *keys, size_t count,
                                   size_t key_bytes, cudaStream_t stream);

GS_END_C
