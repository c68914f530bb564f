// One direction of the PCIe link: a queue of transfers that pass, in order, through a pinned ring.
//
// Transfers are cut into grains, numbered from the start of the call; grain g uses ring slot
// g % GS_RING_SLOTS. Each grain is copied once by a CPU and once by DMA:
//
//     upload:    released -> claimed -> copied -> issued -> landed
//     download:  issued -> landed -> released -> claimed -> copied
//
// Any thread may claim and copy a grain. The calling thread does everything else, including every
// CUDA call, so workers never meet the driver's lock, and many small grains can share one large
// DMA. A DMA that has been issued and has not yet landed is a *flight*.
//
// In a packed download, a kernel takes the DMA's place and writes delta blocks into the ring. A
// grain is still a fixed stretch of the result, so the host never needs to learn how well the keys
// packed.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/staging_copy.h"
#include "csrc/runtime/status.h"

// A grain is small enough to spread a few MiB over the workers, and large enough to dwarf the cost
// of claiming it.
#define GS_GRAIN_BYTES (128 * GS_KIB)
// The ring holds the DMAs in flight, and as much again for the workers.
#define GS_RING_SLOTS 256
#define GS_RING_BYTES (GS_RING_SLOTS * GS_GRAIN_BYTES)
// This many flights keep the link busy while the calling thread launches kernels or copies a grain.
#define GS_MAX_FLIGHTS 4
#define GS_MAX_TRANSFERS 8

// A ticket names a transfer by the number of grains up to its end. Ticket 0 is always complete.
typedef size_t gs_ticket;

typedef enum { GS_UPLOAD, GS_DOWNLOAD } gs_direction;

typedef struct {
    gs_view host;
    gs_excerpt excerpt;
    char *device;
    size_t device_element_bytes;
    size_t device_bytes;
    bool is_packed;
    size_t first_grain;
    size_t end_grain;
    // For an upload, the ticket of the download that must first have left the device. For a
    // download, the number of pieces of the result that must first have been faulted in.
    size_t after;
    cudaEvent_t written; // Fires when the kernels that produce a download have finished.
} gs_transfer;

typedef struct {
    gs_backlog grains;
    struct {
        alignas(GS_CACHE_LINE_BYTES) const gs_transfer *transfer;
        atomic_size_t copied_end; // The last grain copied here, plus one.
    } slots[GS_RING_SLOTS];

    gs_direction direction;
    char *ring;
    char *ring_on_device; // The same memory, as kernels address it.
    cudaStream_t stream;
    atomic_bool link_is_hungry;

    // Every grain below each of these marks has reached that state.
    alignas(GS_CACHE_LINE_BYTES) size_t queued;
    size_t copied, issued, landed;

    gs_transfer transfers[GS_MAX_TRANSFERS];
    size_t first_transfer, end_transfer;
    struct {
        cudaEvent_t landing;
        size_t end_grain;
    } flights[GS_MAX_FLIGHTS];
    size_t first_flight, end_flight;
} gs_channel;

// `channel` must start zeroed. The caller must destroy it even if creating it fails.
gs_status gs_channel_create(gs_channel *channel, gs_direction direction);
void gs_channel_destroy(gs_channel *channel);

// Forgets all transfers. The stream must be idle, and no worker may be using the channel.
void gs_channel_reset(gs_channel *channel);

// Returns the ticket that must be complete before another transfer can be queued.
gs_ticket gs_channel_blocker(const gs_channel *channel);

// Queues a transfer between `host`, which travels in C order and must not be empty, and contiguous
// device memory. Only a download for which gs_can_unpack is true may be packed, and only an upload
// may have an excerpt.
gs_transfer *gs_channel_queue(gs_channel *channel, const gs_view *host, gs_excerpt excerpt,
                              void *device, size_t device_element_bytes, bool is_packed);

// These two move grains through their states as far as is possible without waiting.
gs_status gs_channel_advance_upload(gs_channel *channel, gs_ticket landed_downloads);
gs_status gs_channel_advance_download(gs_channel *channel, size_t faulted_pieces);

// Makes `stream` wait for a transfer that has been issued.
gs_status gs_channel_gate_stream(gs_channel *channel, gs_ticket ticket, cudaStream_t stream);

// Copies one grain, or returns false if none is waiting. Any thread may call this.
bool gs_channel_copy_grain(gs_channel *channel);
