#include "csrc/runtime/uploads.h"

#include "csrc/runtime/pinning.h"
#include "csrc/runtime/workers.h"

// With fewer grains than this ready or in flight, the link is about to run dry.
#define HUNGRY_GRAINS GS_MAX_STAGED_GRAINS

// Pinned input goes in DMAs this long, so that progress shows and a Ctrl-C does not wait.
#define MAX_DIRECT_GRAINS 128

// A pin has a fixed cost, so a shorter stretch is staged.
#define MIN_PIN_GRAINS 16

static bool can_fly(const gs_channel *channel, const gs_transfer *transfer,
                    gs_ticket landed_downloads) {
    const size_t max_flights = transfer->may_pin ? GS_MAX_FLIGHTS : GS_USUAL_FLIGHTS;
    return gs_channel_flight_count(channel) < max_flights && transfer->after <= landed_downloads;
}

static gs_status send(const gs_channel *channel, const gs_transfer *transfer, gs_span part,
                      const char *from) {
    return gs_cuda(cudaMemcpyAsync(transfer->device + part.offset_bytes, from, part.bytes,
                                   cudaMemcpyHostToDevice, channel->stream),
                   "upload");
}

// Returns how many slots, from the next to be issued on, one DMA could carry.
static size_t longest_staged_dma(const gs_ring *ring) {
    const gs_slot *first = gs_ring_slot(ring, ring->issued);
    const size_t before_wrap = GS_RING_SLOTS - ring->issued % GS_RING_SLOTS;
    const size_t most =
        gs_min(gs_min(GS_MAX_STAGED_GRAINS, before_wrap), ring->taken - ring->issued);
    size_t count = 0;
    while (count < most && first[count].transfer == first->transfer &&
           first[count].grain == first->grain + count) {
        count++;
    }
    return count;
}

// An idle link takes whatever slots are ready. A busy link waits until a DMA of full length is
// ready, since that takes no more CUDA calls than a short one.
static gs_status issue_slots(gs_channel *channel, gs_ticket landed_downloads) {
    const gs_ring *ring = &channel->ring;
    while (ring->issued < ring->copied) {
        const gs_slot *first = gs_ring_slot(ring, ring->issued);
        if (!can_fly(channel, first->transfer, landed_downloads)) {
            break;
        }
        const size_t longest = longest_staged_dma(ring);
        const size_t ready = gs_min(longest, ring->copied - ring->issued);
        if (ready < longest && gs_channel_flight_count(channel) > 1) {
            break;
        }
        GS_TRY(send(channel, first->transfer, gs_span_of(first->transfer, first->grain, ready),
                    ring->memory + gs_ring_offset_of(ring, ring->issued)));
        GS_TRY(gs_channel_issue_slots(channel, ready));
    }
    return GS_OK;
}

// Returns how many grains the next pin would have, or 0 if the rest of `transfer` is to be staged.
// The last grain is left out, since it may share a page with other data. Pins shrink towards the
// end, because nothing overlaps the last one's DMA.
static size_t next_pin_grains(const gs_uploads *uploads, const gs_transfer *transfer) {
    const size_t left = transfer->end_grain - 1 - uploads->channel.routed;
    const size_t least = gs_min(MIN_PIN_GRAINS, gs_pin_tuning.max_pin_grains);
    if (!transfer->may_pin || left < least || !gs_input_pins_pay(&uploads->pins)) {
        return 0;
    }
    return left < 2 * least ? left : gs_min(left / 2, gs_pin_tuning.max_pin_grains);
}

// Returns how many more grains of `transfer` to stage now. Beside pins, the backlog is only what
// the workers will copy during one pin, and one grain for the calling thread.
static size_t grains_to_stage(const gs_uploads *uploads, const gs_transfer *transfer) {
    const gs_channel *channel = &uploads->channel;
    const gs_ring *ring = &channel->ring;
    const size_t most =
        gs_min(ring->landed + GS_RING_SLOTS - ring->taken, transfer->end_grain - channel->routed);
    const size_t pin_grains = next_pin_grains(uploads, transfer);
    if (pin_grains == 0) {
        return most;
    }
    const size_t share =
        gs_ceil_div(gs_pin_tuning.grains_per_thread * pin_grains, gs_pin_tuning.max_pin_grains);
    const size_t wanted = (gs_workers_thread_count() - 1) * share + 1;
    return gs_min(most, wanted - gs_min(wanted, gs_backlog_length(&ring->backlog)));
}

static gs_status route(gs_uploads *uploads, gs_ticket landed_downloads) {
    gs_channel *channel = &uploads->channel;
    for (const gs_transfer *transfer; (transfer = gs_channel_next_transfer(channel));) {
        if (transfer->pinned) {
            if (!can_fly(channel, transfer, landed_downloads)) {
                break;
            }
            const size_t count = gs_min(MAX_DIRECT_GRAINS, transfer->end_grain - channel->routed);
            const gs_span part = gs_span_of(transfer, channel->routed, count);
            GS_TRY(send(channel, transfer, part, transfer->pinned + part.offset_bytes));
            GS_TRY(gs_channel_route_direct(channel, count));
        } else {
            gs_channel_route_staged(channel, grains_to_stage(uploads, transfer));
            gs_ring_release(&channel->ring, channel->ring.taken);
            if (channel->routed < transfer->end_grain) {
                break;
            }
        }
    }
    return GS_OK;
}

gs_status gs_uploads_advance(gs_uploads *uploads, gs_ticket landed_downloads) {
    gs_channel *channel = &uploads->channel;
    gs_ring *ring = &channel->ring;
    GS_TRY(gs_channel_collect_landings(channel));
    gs_ring_collect_copies(ring);
    const bool link_is_hungry = ring->copied - ring->landed < HUNGRY_GRAINS;
    // A needless store would take the cache line from the workers.
    if (ring->link_is_hungry != link_is_hungry) {
        ring->link_is_hungry = link_is_hungry;
    }
    GS_TRY(issue_slots(channel, landed_downloads));
    return route(uploads, landed_downloads);
}

// Every pin must be undone too, so there is one only if the link would otherwise run dry. And
// earlier grains come first: kernels are waiting for them, or they have slots to give back.
static bool is_pin_due(const gs_uploads *uploads, const gs_transfer *transfer, size_t grain_count) {
    const gs_channel *channel = &uploads->channel;
    return gs_input_pins_know_copy_speed(&uploads->pins) &&
           channel->issued > transfer->first_grain &&
           channel->flying_grains <= grain_count + gs_pin_tuning.slack_grains;
}

static gs_status pin_and_send(gs_uploads *uploads, gs_transfer *transfer, size_t grain_count) {
    gs_channel *channel = &uploads->channel;
    if (uploads->pins.count == GS_MAX_INPUT_PINS) {
        GS_TRY(gs_cuda(cudaStreamSynchronize(channel->stream), "finish an upload"));
        gs_input_pins_clear(&uploads->pins);
    }
    const gs_span part = gs_span_of(transfer, channel->routed, grain_count);
    char *start = transfer->host.data + part.offset_bytes;
    transfer->may_pin = gs_input_pins_add(&uploads->pins, start, part.bytes);
    if (!transfer->may_pin) {
        return GS_OK;
    }
    GS_TRY(send(channel, transfer, part, start));
    return gs_channel_route_direct(channel, grain_count);
}

static bool stage_grain(gs_uploads *uploads) {
    const double began_at = gs_now_seconds();
    const gs_slot *slot = gs_ring_copy(&uploads->channel.ring);
    if (slot && slot->transfer->may_pin) {
        gs_input_pins_note_copy(&uploads->pins, gs_span_of(slot->transfer, slot->grain, 1).bytes,
                                gs_now_seconds() - began_at);
    }
    return slot;
}

gs_status gs_uploads_work(gs_uploads *uploads, gs_ticket landed_downloads, bool *has_worked) {
    gs_transfer *transfer = gs_channel_next_transfer(&uploads->channel);
    const size_t pin_grains = transfer ? next_pin_grains(uploads, transfer) : 0;
    if (pin_grains > 0 && can_fly(&uploads->channel, transfer, landed_downloads) &&
        is_pin_due(uploads, transfer, pin_grains)) {
        *has_worked = true;
        return pin_and_send(uploads, transfer, pin_grains);
    }
    *has_worked = stage_grain(uploads);
    return GS_OK;
}
