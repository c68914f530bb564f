#include "csrc/runtime/channel.h"

#include <stdint.h>

// The link's streams outrank the default priority. Otherwise a kernel that packs a download would
// wait for the whole of a merge that was launched before it.
#define LINK_PRIORITY (-1)

static gs_status create_event(cudaEvent_t *event) {
    return gs_cuda(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event");
}

static void destroy_event(cudaEvent_t event) {
    if (event) {
        (void)cudaEventDestroy(event);
    }
}

gs_status gs_channel_create(gs_channel *channel, gs_direction direction) {
    GS_TRY(gs_ring_create(&channel->ring, direction));
    GS_TRY(gs_cuda(
        cudaStreamCreateWithPriority(&channel->stream, cudaStreamNonBlocking, LINK_PRIORITY),
        "create a stream"));
    for (size_t i = 0; i < GS_MAX_FLIGHTS; i++) {
        GS_TRY(create_event(&channel->flights[i].landing));
    }
    for (size_t i = 0; direction == GS_DOWNLOAD && i < GS_MAX_TRANSFERS; i++) {
        GS_TRY(create_event(&channel->transfers[i].written));
    }
    return GS_OK;
}

void gs_channel_destroy(gs_channel *channel) {
    for (size_t i = 0; i < GS_MAX_TRANSFERS; i++) {
        destroy_event(channel->transfers[i].written);
    }
    for (size_t i = 0; i < GS_MAX_FLIGHTS; i++) {
        destroy_event(channel->flights[i].landing);
    }
    if (channel->stream) {
        (void)cudaStreamDestroy(channel->stream);
    }
    gs_ring_destroy(&channel->ring);
}

void gs_channel_reset(gs_channel *channel) {
    gs_ring_reset(&channel->ring);
    channel->queued = channel->routed = channel->issued = channel->landed = channel->delivered = 0;
    channel->flying_grains = 0;
    channel->first_transfer = channel->end_transfer = 0;
    channel->first_flight = channel->end_flight = 0;
}

gs_ticket gs_channel_blocker(const gs_channel *channel) {
    if (channel->end_transfer < GS_MAX_TRANSFERS) {
        return 0;
    }
    return channel->transfers[channel->end_transfer % GS_MAX_TRANSFERS].end_grain;
}

const gs_transfer *gs_channel_queue(gs_channel *channel, const gs_transfer *transfer) {
    if (channel->end_transfer - channel->first_transfer == GS_MAX_TRANSFERS) {
        channel->first_transfer++;
    }
    gs_transfer *queued = &channel->transfers[channel->end_transfer++ % GS_MAX_TRANSFERS];
    cudaEvent_t written = queued->written;
    *queued = *transfer;
    queued->written = written;
    queued->device_bytes =
        gs_excerpt_size(&queued->host, &queued->excerpt) * queued->device_element_bytes;
    queued->skew_bytes = queued->may_pin ? (uintptr_t)queued->host.data % GS_GRAIN_BYTES : 0;
    queued->first_grain = channel->queued;
    channel->queued +=
        gs_ceil_div(queued->skew_bytes + queued->device_bytes, gs_grain_bytes_of(queued));
    queued->end_grain = channel->queued;
    return queued;
}

gs_status gs_channel_gate_stream(const gs_channel *channel, gs_ticket ticket, cudaStream_t stream) {
    for (size_t i = channel->first_flight; ticket > channel->landed && i < channel->end_flight;
         i++) {
        const gs_flight *flight = &channel->flights[i % GS_MAX_FLIGHTS];
        if (flight->end_grain >= ticket) {
            return gs_cuda(cudaStreamWaitEvent(stream, flight->landing, 0), "order a kernel");
        }
    }
    return GS_OK;
}

gs_transfer *gs_channel_next_transfer(gs_channel *channel) {
    for (size_t i = channel->first_transfer; i < channel->end_transfer; i++) {
        gs_transfer *transfer = &channel->transfers[i % GS_MAX_TRANSFERS];
        if (channel->routed < transfer->end_grain) {
            return transfer;
        }
    }
    return NULL;
}

size_t gs_channel_grain_at(const gs_channel *channel, size_t slot) {
    return slot < channel->ring.taken ? gs_ring_slot(&channel->ring, slot)->grain : channel->routed;
}

static gs_status record_flight(gs_channel *channel, size_t grain_count) {
    gs_flight *flight = &channel->flights[channel->end_flight++ % GS_MAX_FLIGHTS];
    channel->issued = gs_channel_grain_at(channel, channel->ring.issued);
    channel->flying_grains += grain_count;
    flight->grain_count = grain_count;
    flight->end_grain = channel->issued;
    flight->end_slot = channel->ring.issued;
    return gs_cuda(cudaEventRecord(flight->landing, channel->stream), "record an event");
}

void gs_channel_route_staged(gs_channel *channel, size_t grain_count) {
    gs_ring_take(&channel->ring, gs_channel_next_transfer(channel), channel->routed, grain_count);
    channel->routed += grain_count;
}

gs_status gs_channel_route_direct(gs_channel *channel, size_t grain_count) {
    channel->routed += grain_count;
    return record_flight(channel, grain_count);
}

gs_status gs_channel_issue_slots(gs_channel *channel, size_t slot_count) {
    channel->ring.issued += slot_count;
    return record_flight(channel, slot_count);
}

gs_status gs_channel_collect_landings(gs_channel *channel) {
    for (; channel->first_flight < channel->end_flight; channel->first_flight++) {
        const gs_flight *flight = &channel->flights[channel->first_flight % GS_MAX_FLIGHTS];
        const cudaError_t error = cudaEventQuery(flight->landing);
        if (error == cudaErrorNotReady) {
            (void)cudaGetLastError();
            break;
        }
        GS_TRY(gs_cuda(error, "finish its work"));
        channel->flying_grains -= flight->grain_count;
        channel->landed = flight->end_grain;
        channel->ring.landed = flight->end_slot;
    }
    return GS_OK;
}
