#include "csrc/runtime/ring.h"

#include <sys/mman.h>

#include "csrc/runtime/pages.h"
#include "csrc/runtime/streaming.h"
#include "csrc/runtime/unpack.h"

// A download this large would leave the workers' caches before anyone reads it.
#define BYPASS_CACHE_BYTES (2 * GS_MIB)

// With fewer slots than this waiting, the workers are keeping up with a download.
#define SHORT_BACKLOG_SLOTS (GS_RING_SLOTS / 8)

// Registering huge pages is ten times quicker than cudaHostAlloc. A forked child must not inherit
// the pages, because older versions of Linux would give the parent a fresh copy and leave the GPU
// with the child's.
gs_status gs_ring_create(gs_ring *ring, gs_direction direction) {
    ring->direction = direction;
    char *memory = gs_pages_map(0, GS_RING_BYTES);
    if (!memory) {
        return gs_fail(GS_UNAVAILABLE, "there is no host memory left for staging buffers");
    }
    madvise(memory, GS_RING_BYTES, MADV_DONTFORK);
    if (gs_cuda(cudaHostRegister(memory, GS_RING_BYTES, cudaHostRegisterDefault),
                "pin the staging buffers") != GS_OK) {
        gs_pages_unmap(memory, 0, GS_RING_BYTES);
        return GS_UNAVAILABLE;
    }
    ring->memory = memory;
    return gs_cuda(cudaHostGetDevicePointer((void **)&ring->memory_on_device, memory, 0),
                   "map the staging buffers");
}

void gs_ring_destroy(gs_ring *ring) {
    if (ring->memory) {
        (void)cudaHostUnregister(ring->memory);
        gs_pages_unmap(ring->memory, 0, GS_RING_BYTES);
    }
}

void gs_ring_reset(gs_ring *ring) {
    for (size_t slot = 0; slot < gs_min(ring->taken, GS_RING_SLOTS); slot++) {
        atomic_store_explicit(&ring->copies[slot].end, 0, memory_order_relaxed);
    }
    ring->backlog.claimed = 0;
    ring->backlog.released = 0;
    ring->taken = ring->copied = ring->issued = ring->landed = 0;
}

size_t gs_ring_offset_of(const gs_ring *ring, size_t slot) {
    const gs_slot *taken = gs_ring_slot(ring, slot);
    const bool is_first = taken->grain == taken->transfer->first_grain;
    return slot % GS_RING_SLOTS * GS_GRAIN_BYTES + (is_first ? taken->transfer->skew_bytes : 0);
}

void gs_ring_take(gs_ring *ring, const gs_transfer *transfer, size_t first_grain, size_t count) {
    for (size_t grain = first_grain; grain < first_grain + count; grain++) {
        ring->slots[ring->taken++ % GS_RING_SLOTS] = (gs_slot){transfer, grain};
    }
}

void gs_ring_release(gs_ring *ring, size_t end_slot) {
    // A needless store would take the cache line from the workers.
    if (end_slot > ring->backlog.released) {
        ring->backlog.released = end_slot;
    }
}

// Copies a grain of an upload into its slot. A core copies almost twice as fast if it bypasses the
// cache, but the link then reads from DRAM, a fifth slower. So the copy bypasses the cache only
// while the link is waiting for the workers.
static void fill(const gs_ring *ring, const gs_transfer *transfer, gs_span part, char *staging) {
    const size_t width = transfer->device_element_bytes;
    const gs_staging how = {.bypasses_cache = ring->link_is_hungry};
    gs_stage_in(&transfer->host, &transfer->excerpt, part.offset_bytes / width, part.bytes / width,
                staging, how);
}

// Returns whether a worker should push a slot out of its core's cache after reading it. The link
// writes at half speed into a slot that a core still caches, and with many workers every slot is
// cached. Demoting doubles a worker's cost, so it is done only while the workers keep up. If the
// result is pinned, the link makes way for them instead, and their time is what counts.
static bool should_demote(const gs_ring *ring, const gs_transfer *transfer, gs_span part) {
    const bool will_be_refilled = transfer->device_bytes - part.offset_bytes > GS_RING_BYTES;
    return will_be_refilled && !transfer->pinned &&
           gs_backlog_length(&ring->backlog) < SHORT_BACKLOG_SLOTS;
}

static void drain(const gs_transfer *transfer, gs_span part, char *staging, bool demotes) {
    const size_t width = transfer->device_element_bytes;
    const gs_staging how = {
        .widens = gs_transfer_widens(transfer),
        .bypasses_cache = transfer->device_bytes >= BYPASS_CACHE_BYTES,
    };
    gs_stage_out(&transfer->host, part.offset_bytes / width, part.bytes / width, staging, how);
    if (demotes) {
        gs_stream_demote(staging, part.bytes);
    }
}

static void unpack(const gs_transfer *transfer, gs_span part, const char *staging, bool demotes) {
    const gs_delta_block *blocks = (const gs_delta_block *)staging;
    const size_t key_bytes = transfer->device_element_bytes;
    gs_unpack(transfer->host.data + part.offset_bytes, blocks, part.bytes, key_bytes);
    if (demotes) {
        gs_demote_delta_blocks(blocks, part.bytes, key_bytes);
    }
}

const gs_slot *gs_ring_copy(gs_ring *ring) {
    size_t number = 0;
    if (!gs_backlog_claim(&ring->backlog, &number)) {
        return NULL;
    }
    const gs_slot *slot = gs_ring_slot(ring, number);
    const gs_transfer *transfer = slot->transfer;
    const gs_span part = gs_span_of(transfer, slot->grain, 1);
    char *staging = ring->memory + gs_ring_offset_of(ring, number);
    if (ring->direction == GS_UPLOAD) {
        fill(ring, transfer, part, staging);
    } else if (transfer->is_packed) {
        unpack(transfer, part, staging, should_demote(ring, transfer, part));
    } else {
        drain(transfer, part, staging, should_demote(ring, transfer, part));
    }
    ring->copies[number % GS_RING_SLOTS].end = number + 1;
    return slot;
}

void gs_ring_collect_copies(gs_ring *ring) {
    while (ring->copies[ring->copied % GS_RING_SLOTS].end == ring->copied + 1) {
        ring->copied++;
    }
}
