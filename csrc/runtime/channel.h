// One direction of the PCIe link: a queue of transfers, and the DMAs that carry their grains. A DMA
// that has been issued and has not yet landed is a *flight*.
//
// A grain is *staged* through the ring, or goes *direct* between the device and pinned pages of the
// array itself. Grains are given their routes in order, by uploads.c and downloads.c, and the two
// routes run side by side.
//
// Only the calling thread uses a channel. So workers never meet the driver's lock, and many small
// grains can share one large DMA.
#pragma once

#include "csrc/runtime/ring.h"

// This many flights keep the link busy while the calling thread launches kernels or copies a grain.
#define GS_USUAL_FLIGHTS 4
// Pinning keeps that thread away for longer, so an upload that pins may have this many.
#define GS_MAX_FLIGHTS 12
// A DMA this long hides the gap before the next one. GS_USUAL_FLIGHTS such DMAs fill half the ring.
#define GS_MAX_STAGED_GRAINS (GS_RING_SLOTS / GS_USUAL_FLIGHTS / 2)
// Enough for all the buffers of a table's keys and of its next column.
#define GS_MAX_TRANSFERS 16

// A ticket names a transfer by the number of grains up to its end. Ticket 0 is always complete.
typedef size_t gs_ticket;

typedef struct {
    cudaEvent_t landing;
    size_t grain_count;
    // The `issued` marks of the channel and of its ring, which the landing makes their `landed`.
    size_t end_grain;
    size_t end_slot;
} gs_flight;

typedef struct {
    gs_ring ring;
    cudaStream_t stream;

    // Every grain below each of these marks has reached that state. A download is `delivered` once
    // it is in its result.
    size_t queued, routed, issued, landed, delivered;
    size_t flying_grains;

    gs_transfer transfers[GS_MAX_TRANSFERS];
    size_t first_transfer, end_transfer;
    gs_flight flights[GS_MAX_FLIGHTS];
    size_t first_flight, end_flight;
} gs_channel;

// `channel` must start zeroed. The caller must destroy it even if creating it fails.
gs_status gs_channel_create(gs_channel *channel, gs_direction direction);
void gs_channel_destroy(gs_channel *channel);

// Forgets all transfers. The stream must be idle, and no worker may be copying.
void gs_channel_reset(gs_channel *channel);

// Returns the ticket that must be complete before another transfer can be queued.
gs_ticket gs_channel_blocker(const gs_channel *channel);

// Queues a copy of `transfer`, and returns the copy.
const gs_transfer *gs_channel_queue(gs_channel *channel, const gs_transfer *transfer);

// Makes `stream` wait for a transfer that has been issued.
gs_status gs_channel_gate_stream(const gs_channel *channel, gs_ticket ticket, cudaStream_t stream);

// The rest is for uploads.c and downloads.c.

static inline size_t gs_channel_flight_count(const gs_channel *channel) {
    return channel->end_flight - channel->first_flight;
}

// Returns the transfer of the next grain to be routed, or NULL if all have been.
gs_transfer *gs_channel_next_transfer(gs_channel *channel);

// Returns the grain in `slot`, or the next grain to be routed if that slot has not been taken.
size_t gs_channel_grain_at(const gs_channel *channel, size_t slot);

// Each of these routes the next `grain_count` grains, which are of one transfer. A direct grain is
// issued at once, so the caller must have queued its DMA, and have a flight to spare.
void gs_channel_route_staged(gs_channel *channel, size_t grain_count);
gs_status gs_channel_route_direct(gs_channel *channel, size_t grain_count);

// Notes that the caller has queued a DMA for the next `slot_count` slots.
gs_status gs_channel_issue_slots(gs_channel *channel, size_t slot_count);

// Updates the `landed` marks, without waiting.
gs_status gs_channel_collect_landings(gs_channel *channel);
