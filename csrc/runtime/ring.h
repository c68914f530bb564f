// A ring of pinned slots, in which grains are staged on their way over the link. Slots are numbered
// from the start of the call, and slot s lies at s % GS_RING_SLOTS. Each is copied once by a CPU
// and once by DMA:
//
//     upload:    taken -> released -> claimed -> copied -> issued -> landed
//     download:  taken -> issued -> landed -> released -> claimed -> copied
//
// Any thread may claim and copy a slot. The calling thread does everything else.
//
// In a packed download, a kernel takes the DMA's place and writes delta blocks into the slots. A
// grain is still a fixed stretch of the result, so the host never needs to learn how well the keys
// packed.
#pragma once

#include "csrc/runtime/transfer.h"

// The ring holds the DMAs in flight, and as much again for the workers.
#define GS_RING_SLOTS 256
#define GS_RING_BYTES (GS_RING_SLOTS * GS_GRAIN_BYTES)

typedef struct {
    const gs_transfer *transfer;
    size_t grain;
} gs_slot;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off one cache line.
typedef struct {
    gs_backlog backlog;
    struct {
        alignas(GS_CACHE_LINE_BYTES) atomic_size_t end; // The last slot copied here, plus one.
    } copies[GS_RING_SLOTS];
    gs_slot slots[GS_RING_SLOTS];

    gs_direction direction;
    char *memory;
    char *memory_on_device; // The same memory, as kernels address it.
    atomic_bool link_is_hungry;

    // Every slot below each of these marks has reached that state.
    alignas(GS_CACHE_LINE_BYTES) size_t taken;
    size_t copied, issued, landed;
} gs_ring;

// `ring` must start zeroed. The caller must destroy it even if creating it fails.
gs_status gs_ring_create(gs_ring *ring, gs_direction direction);
void gs_ring_destroy(gs_ring *ring);

// Frees all slots. No DMA and no other thread may be using them.
void gs_ring_reset(gs_ring *ring);

static inline const gs_slot *gs_ring_slot(const gs_ring *ring, size_t slot) {
    return &ring->slots[slot % GS_RING_SLOTS];
}

// Returns where a slot's bytes start in the ring's memory. Those of a short first grain end with
// the slot, and so adjoin the next grain's.
size_t gs_ring_offset_of(const gs_ring *ring, size_t slot);

// Gives the next slots, which must be free, to consecutive grains.
void gs_ring_take(gs_ring *ring, const gs_transfer *transfer, size_t first_grain, size_t count);

// Lets any thread copy the slots below `end_slot`.
void gs_ring_release(gs_ring *ring, size_t end_slot);

// Copies one slot and returns it, or returns NULL if none is waiting. Any thread may call this, but
// only the calling thread may read the slot afterwards.
const gs_slot *gs_ring_copy(gs_ring *ring);

// Updates `copied`.
void gs_ring_collect_copies(gs_ring *ring);
