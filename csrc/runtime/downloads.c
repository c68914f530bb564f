#include "csrc/runtime/downloads.h"

#include "csrc/runtime/pinning.h"
#include "csrc/runtime/workers.h"
#include "kernels/move/launch.h"

// A shorter DMA would be over before the next one could be issued.
#define MIN_STAGED_GRAINS 4

// A direct DMA is no longer than this, so that a thread that runs out of grains soon has more.
#define MAX_DIRECT_GRAINS 64

// A fast link delivers about this many grains while one thread copies one.
#define LINK_GRAINS_PER_COPY 8

static gs_status fetch(const gs_channel *channel, const gs_transfer *transfer, gs_span part,
                       char *to) {
    return gs_cuda(cudaMemcpyAsync(to, transfer->device + part.offset_bytes, part.bytes,
                                   cudaMemcpyDeviceToHost, channel->stream),
                   "download");
}

static gs_status fetch_staged(gs_channel *channel, const gs_transfer *transfer, size_t count) {
    const gs_ring *ring = &channel->ring;
    const gs_span part = gs_span_of(transfer, channel->routed, count);
    gs_channel_route_staged(channel, count);
    const size_t offset_bytes = gs_ring_offset_of(ring, ring->issued);
    if (transfer->is_packed) {
        GS_TRY(
            gs_cuda(gs_launch_pack_deltas((gs_delta_block *)(ring->memory_on_device + offset_bytes),
                                          transfer->device + part.offset_bytes, part.bytes,
                                          transfer->device_element_bytes, channel->stream),
                    "download"));
    } else {
        GS_TRY(fetch(channel, transfer, part, ring->memory + offset_bytes));
    }
    return gs_channel_issue_slots(channel, count);
}

// A kernel takes the DMA's place, and widens the indices as it writes them to the host.
static gs_status fetch_widened(const gs_channel *channel, const gs_transfer *transfer,
                               gs_span part) {
    gs_gather gather = gs_plain_gather(NULL, transfer->device + part.offset_bytes, (gs_indices){0},
                                       part.bytes / sizeof(uint32_t), sizeof(uint32_t));
    gather.to_bytes = sizeof(int64_t);
    GS_TRY(
        gs_cuda(cudaHostGetDevicePointer(&gather.to, transfer->pinned + 2 * part.offset_bytes, 0),
                "map a result"));
    return gs_cuda(gs_launch_gather(&gather, channel->stream), "download");
}

static gs_status fetch_direct(gs_channel *channel, const gs_transfer *transfer) {
    const size_t count = gs_min(MAX_DIRECT_GRAINS, transfer->end_grain - channel->routed);
    const gs_span part = gs_span_of(transfer, channel->routed, count);
    GS_TRY(gs_transfer_widens(transfer)
               ? fetch_widened(channel, transfer, part)
               : fetch(channel, transfer, part, transfer->pinned + part.offset_bytes));
    return gs_channel_route_direct(channel, count);
}

// Returns how many grains the next DMA into the ring would have, or 0 if the ring is too full.
// Workers can start on a DMA only when all of it has landed. So the DMAs grow from the start of the
// call, which starts the workers early, and shrink towards its end, which leaves the workers little
// to do after the last DMA.
static size_t grains_to_stage(const gs_channel *channel, const gs_transfer *transfer) {
    const gs_ring *ring = &channel->ring;
    const size_t taper = gs_min(channel->routed, (channel->queued - channel->routed) / 2);
    const size_t before_wrap = GS_RING_SLOTS - ring->taken % GS_RING_SLOTS;
    const size_t count = gs_min(gs_clamp(taper, MIN_STAGED_GRAINS, GS_MAX_STAGED_GRAINS),
                                gs_min(before_wrap, transfer->end_grain - channel->routed));
    return ring->taken + count <= ring->copied + GS_RING_SLOTS ? count : 0;
}

// Returns whether to stage `count` grains of a pinned result. That must spare the link some bytes,
// and the threads must be done with them before the link is done with the rest.
static bool is_worth_staging(const gs_channel *channel, const gs_transfer *transfer, size_t count) {
    const size_t per_thread = gs_min(gs_pin_tuning.grains_per_thread,
                                     (channel->queued - channel->routed) / LINK_GRAINS_PER_COPY);
    const size_t uncopied = channel->ring.taken - channel->ring.copied;
    return (transfer->is_packed || gs_transfer_widens(transfer)) && count > 0 &&
           uncopied + count <= gs_workers_thread_count() * per_thread;
}

static gs_status issue(gs_channel *channel) {
    while (channel->routed < channel->queued &&
           gs_channel_flight_count(channel) < GS_USUAL_FLIGHTS) {
        const gs_transfer *transfer = gs_channel_next_transfer(channel);
        const size_t count = grains_to_stage(channel, transfer);
        const bool is_direct = transfer->pinned && !is_worth_staging(channel, transfer, count);
        if (!is_direct && count == 0) {
            break;
        }
        if (channel->routed == transfer->first_grain) {
            GS_TRY(gs_cuda(cudaStreamWaitEvent(channel->stream, transfer->written, 0),
                           "order a download"));
        }
        GS_TRY(is_direct ? fetch_direct(channel, transfer)
                         : fetch_staged(channel, transfer, count));
    }
    return GS_OK;
}

gs_status gs_downloads_advance(gs_channel *channel, size_t faulted_pieces) {
    gs_ring *ring = &channel->ring;
    GS_TRY(gs_channel_collect_landings(channel));
    size_t end_slot = ring->backlog.released;
    while (end_slot < ring->landed &&
           gs_ring_slot(ring, end_slot)->transfer->after <= faulted_pieces) {
        end_slot++;
    }
    gs_ring_release(ring, end_slot);
    gs_ring_collect_copies(ring);
    channel->delivered = gs_min(channel->landed, gs_channel_grain_at(channel, ring->copied));
    return issue(channel);
}
