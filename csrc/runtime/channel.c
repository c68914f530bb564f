#include "csrc/runtime/channel.h"

#include <sys/mman.h>

#include "csrc/runtime/pages.h"
#include "csrc/runtime/streaming.h"
#include "csrc/runtime/unpack.h"

// A DMA this long hides the gap before the next one. GS_MAX_FLIGHTS such DMAs fill half the ring.
#define MAX_DMA_GRAINS (GS_RING_SLOTS / GS_MAX_FLIGHTS / 2)

// A shorter DMA would be over before the next one could be issued.
#define MIN_DOWNLOAD_GRAINS 4

// With fewer grains than this ready or in flight, the link is about to run dry.
#define HUNGRY_GRAINS MAX_DMA_GRAINS

// A download this large would leave the workers' caches before anyone reads it.
#define BYPASS_CACHE_BYTES (2 * GS_MIB)

// The bytes of keys that a slot holds when it is full of delta blocks.
#define PACKED_GRAIN_BYTES (GS_GRAIN_BYTES / sizeof(gs_delta_block) * GS_DELTA_KEY_BYTES)
_Static_assert(GS_GRAIN_BYTES % sizeof(gs_delta_block) == 0,
               "delta blocks must fill a slot exactly");

// The link's streams outrank the default priority. Otherwise a kernel that packs a download would
// wait for the whole of a merge that was launched before it.
#define LINK_PRIORITY (-1)

// Maps and pins the ring. Registering huge pages is ten times quicker than cudaHostAlloc. A forked
// child must not inherit the pages, because older versions of Linux would give the parent a fresh
// copy and leave the GPU with the child's.
static gs_status pin_ring(gs_channel *channel) {
    char *ring = gs_pages_map(0, GS_RING_BYTES);
    if (!ring) {
        return gs_fail(GS_UNAVAILABLE, "there is no host memory left for staging buffers");
    }
    madvise(ring, GS_RING_BYTES, MADV_DONTFORK);
    if (gs_cuda(cudaHostRegister(ring, GS_RING_BYTES, cudaHostRegisterDefault),
                "pin the staging buffers") != GS_OK) {
        gs_pages_unmap(ring, 0, GS_RING_BYTES);
        return GS_UNAVAILABLE;
    }
    channel->ring = ring;
    return gs_cuda(cudaHostGetDevicePointer((void **)&channel->ring_on_device, ring, 0),
                   "map the staging buffers");
}

static gs_status create_event(cudaEvent_t *event) {
    return gs_cuda(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event");
}

static void destroy_event(cudaEvent_t event) {
    if (event) {
        (void)cudaEventDestroy(event);
    }
}

gs_status gs_channel_create(gs_channel *channel, gs_direction direction) {
    channel->direction = direction;
    GS_TRY(pin_ring(channel));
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
    if (channel->ring) {
        (void)cudaHostUnregister(channel->ring);
        gs_pages_unmap(channel->ring, 0, GS_RING_BYTES);
    }
}

void gs_channel_reset(gs_channel *channel) {
    for (size_t slot = 0; slot < gs_min(channel->queued, GS_RING_SLOTS); slot++) {
        atomic_store_explicit(&channel->slots[slot].copied_end, 0, memory_order_relaxed);
    }
    channel->grains.released = 0;
    channel->grains.claimed = 0;
    channel->queued = channel->copied = channel->issued = channel->landed = 0;
    channel->first_transfer = channel->end_transfer = 0;
    channel->first_flight = channel->end_flight = 0;
}

gs_ticket gs_channel_blocker(const gs_channel *channel) {
    if (channel->end_transfer < GS_MAX_TRANSFERS) {
        return 0;
    }
    return channel->transfers[channel->end_transfer % GS_MAX_TRANSFERS].end_grain;
}

static size_t grain_bytes_of(const gs_transfer *transfer) {
    return transfer->is_packed ? PACKED_GRAIN_BYTES : GS_GRAIN_BYTES;
}

gs_transfer *gs_channel_queue(gs_channel *channel, const gs_view *host, gs_excerpt excerpt,
                              void *device, size_t device_element_bytes, bool is_packed) {
    if (channel->end_transfer - channel->first_transfer == GS_MAX_TRANSFERS) {
        channel->first_transfer++;
    }
    gs_transfer *transfer = &channel->transfers[channel->end_transfer++ % GS_MAX_TRANSFERS];
    transfer->host = gs_view_collapsed(host);
    transfer->excerpt = excerpt;
    transfer->device = device;
    transfer->device_element_bytes = device_element_bytes;
    transfer->device_bytes = gs_excerpt_size(host, &excerpt) * device_element_bytes;
    transfer->is_packed = is_packed;
    transfer->first_grain = channel->queued;
    channel->queued += gs_ceil_div(transfer->device_bytes, grain_bytes_of(transfer));
    transfer->end_grain = channel->queued;
    return transfer;
}

static const gs_transfer *transfer_of(const gs_channel *channel, size_t grain) {
    size_t position = channel->first_transfer;
    while (grain >= channel->transfers[position % GS_MAX_TRANSFERS].end_grain) {
        position++;
    }
    return &channel->transfers[position % GS_MAX_TRANSFERS];
}

// Consecutive grains of one transfer, in consecutive slots.
typedef struct {
    char *staging;
    size_t offset_bytes;
    size_t bytes;
} span;

static span span_of(const gs_channel *channel, const gs_transfer *transfer, size_t first_grain,
                    size_t grain_count) {
    const size_t grain_bytes = grain_bytes_of(transfer);
    const size_t offset_bytes = (first_grain - transfer->first_grain) * grain_bytes;
    return (span){
        .staging = channel->ring + first_grain % GS_RING_SLOTS * GS_GRAIN_BYTES,
        .offset_bytes = offset_bytes,
        .bytes = gs_min(grain_count * grain_bytes, transfer->device_bytes - offset_bytes),
    };
}

// Copies a grain of an upload into its slot. A core copies almost twice as fast if it bypasses the
// cache, but the link then reads from DRAM, a fifth slower. So the copy bypasses the cache only
// while the link is waiting for the workers.
static void fill_slot(const gs_channel *channel, const gs_transfer *transfer, span part) {
    const size_t width = transfer->device_element_bytes;
    const gs_staging how = {.bypasses_cache = channel->link_is_hungry};
    gs_stage_in(&transfer->host, &transfer->excerpt, part.offset_bytes / width, part.bytes / width,
                part.staging, how);
}

// Returns whether a worker should push a slot out of its core's cache after reading it. The link
// writes at half speed into a slot that a core still caches, and with many workers every slot is
// cached. Demoting doubles a worker's cost, so it is done only while the workers keep up.
static bool should_demote(const gs_channel *channel, const gs_transfer *transfer, span part) {
    const bool will_be_refilled = transfer->device_bytes - part.offset_bytes > GS_RING_BYTES;
    return will_be_refilled && gs_backlog_length(&channel->grains) < MAX_DMA_GRAINS;
}

static void drain_slot(const gs_transfer *transfer, span part, bool demotes) {
    const size_t width = transfer->device_element_bytes;
    const gs_staging how = {
        .widens = width < transfer->host.element_bytes,
        .bypasses_cache = transfer->device_bytes >= BYPASS_CACHE_BYTES,
    };
    gs_stage_out(&transfer->host, part.offset_bytes / width, part.bytes / width, part.staging, how);
    if (demotes) {
        gs_stream_demote(part.staging, part.bytes);
    }
}

static void unpack_slot(const gs_transfer *transfer, span part, bool demotes) {
    gs_delta_block *blocks = (gs_delta_block *)part.staging;
    const size_t key_bytes = transfer->device_element_bytes;
    gs_unpack(transfer->host.data + part.offset_bytes, blocks, part.bytes, key_bytes);
    if (demotes) {
        gs_demote_delta_blocks(blocks, part.bytes, key_bytes);
    }
}

bool gs_channel_copy_grain(gs_channel *channel) {
    size_t grain = 0;
    if (!gs_backlog_claim(&channel->grains, &grain)) {
        return false;
    }
    const gs_transfer *transfer = channel->slots[grain % GS_RING_SLOTS].transfer;
    const span part = span_of(channel, transfer, grain, 1);
    if (channel->direction == GS_UPLOAD) {
        fill_slot(channel, transfer, part);
    } else if (transfer->is_packed) {
        unpack_slot(transfer, part, should_demote(channel, transfer, part));
    } else {
        drain_slot(transfer, part, should_demote(channel, transfer, part));
    }
    channel->slots[grain % GS_RING_SLOTS].copied_end = grain + 1;
    return true;
}

static void release_up_to(gs_channel *channel, size_t end_grain) {
    const size_t released = channel->grains.released;
    for (size_t grain = released; grain < end_grain; grain++) {
        channel->slots[grain % GS_RING_SLOTS].transfer = transfer_of(channel, grain);
    }
    if (end_grain > released) {
        channel->grains.released = end_grain;
    }
}

static void collect_copies(gs_channel *channel) {
    while (channel->slots[channel->copied % GS_RING_SLOTS].copied_end == channel->copied + 1) {
        channel->copied++;
    }
}

static gs_status collect_landings(gs_channel *channel) {
    for (; channel->first_flight < channel->end_flight; channel->first_flight++) {
        const size_t flight = channel->first_flight % GS_MAX_FLIGHTS;
        const cudaError_t error = cudaEventQuery(channel->flights[flight].landing);
        if (error == cudaErrorNotReady) {
            (void)cudaGetLastError();
            break;
        }
        GS_TRY(gs_cuda(error, "finish its work"));
        channel->landed = channel->flights[flight].end_grain;
    }
    return GS_OK;
}

// Returns the most grains that a DMA starting at the next grain may have, or 0 if none can start.
static size_t longest_dma(const gs_channel *channel) {
    const size_t grain = channel->issued;
    if (grain == channel->queued || channel->end_flight - channel->first_flight == GS_MAX_FLIGHTS) {
        return 0;
    }
    const size_t before_wrap = GS_RING_SLOTS - grain % GS_RING_SLOTS;
    return gs_min(gs_min(MAX_DMA_GRAINS, before_wrap),
                  transfer_of(channel, grain)->end_grain - grain);
}

static cudaError_t start_download(const gs_channel *channel, const gs_transfer *transfer,
                                  span part) {
    const char *device = transfer->device + part.offset_bytes;
    if (!transfer->is_packed) {
        return cudaMemcpyAsync(part.staging, device, part.bytes, cudaMemcpyDeviceToHost,
                               channel->stream);
    }
    gs_delta_block *blocks =
        (gs_delta_block *)(channel->ring_on_device + (part.staging - channel->ring));
    const size_t key_bytes = transfer->device_element_bytes;
    return gs_launch_pack_deltas(blocks, device, part.bytes, key_bytes, channel->stream);
}

static gs_status issue(gs_channel *channel, size_t grain_count) {
    const gs_transfer *transfer = transfer_of(channel, channel->issued);
    const span part = span_of(channel, transfer, channel->issued, grain_count);
    cudaStream_t stream = channel->stream;
    if (channel->direction == GS_UPLOAD) {
        char *device = transfer->device + part.offset_bytes;
        GS_TRY(gs_cuda(
            cudaMemcpyAsync(device, part.staging, part.bytes, cudaMemcpyHostToDevice, stream),
            "upload"));
    } else {
        if (part.offset_bytes == 0) {
            GS_TRY(gs_cuda(cudaStreamWaitEvent(stream, transfer->written, 0), "order a download"));
        }
        GS_TRY(gs_cuda(start_download(channel, transfer, part), "download"));
    }
    const size_t flight = channel->end_flight++ % GS_MAX_FLIGHTS;
    channel->issued += grain_count;
    channel->flights[flight].end_grain = channel->issued;
    return gs_cuda(cudaEventRecord(channel->flights[flight].landing, stream), "record an event");
}

// An idle link takes whatever grains are ready. A busy link waits until a DMA of full length is
// ready, since that takes no more CUDA calls than a short one.
gs_status gs_channel_advance_upload(gs_channel *channel, gs_ticket landed_downloads) {
    GS_TRY(collect_landings(channel));
    collect_copies(channel);
    const bool link_is_hungry = channel->copied - channel->landed < HUNGRY_GRAINS;
    // A needless store would take the cache line from the workers.
    if (channel->link_is_hungry != link_is_hungry) {
        channel->link_is_hungry = link_is_hungry;
    }
    release_up_to(channel, gs_min(channel->queued, channel->landed + GS_RING_SLOTS));
    for (size_t longest; (longest = longest_dma(channel)) > 0;) {
        const size_t ready = gs_min(longest, channel->copied - channel->issued);
        const bool link_is_busy = channel->end_flight - channel->first_flight > 1;
        if (ready == 0 || (ready < longest && link_is_busy) ||
            transfer_of(channel, channel->issued)->after > landed_downloads) {
            break;
        }
        GS_TRY(issue(channel, ready));
    }
    return GS_OK;
}

// Workers can start on a DMA only when all of it has landed. So the DMAs grow from the start of the
// call, which starts the workers early, and shrink towards its end, which leaves the workers little
// to do after the last DMA.
gs_status gs_channel_advance_download(gs_channel *channel, size_t faulted_pieces) {
    GS_TRY(collect_landings(channel));
    while (channel->grains.released < channel->landed) {
        const gs_transfer *transfer = transfer_of(channel, channel->grains.released);
        if (transfer->after > faulted_pieces) {
            break;
        }
        release_up_to(channel, gs_min(channel->landed, transfer->end_grain));
    }
    collect_copies(channel);
    for (size_t longest; (longest = longest_dma(channel)) > 0;) {
        const size_t taper = gs_min(channel->issued, (channel->queued - channel->issued) / 2);
        const size_t grain_count = gs_min(longest, gs_max(taper, MIN_DOWNLOAD_GRAINS));
        if (channel->issued + grain_count > channel->copied + GS_RING_SLOTS) {
            break;
        }
        GS_TRY(issue(channel, grain_count));
    }
    return GS_OK;
}

gs_status gs_channel_gate_stream(gs_channel *channel, gs_ticket ticket, cudaStream_t stream) {
    for (size_t i = channel->first_flight; i < channel->end_flight; i++) {
        const size_t flight = i % GS_MAX_FLIGHTS;
        if (channel->flights[flight].end_grain == ticket) {
            return gs_cuda(cudaStreamWaitEvent(stream, channel->flights[flight].landing, 0),
                           "order a kernel");
        }
    }
    return GS_OK; // The transfer has already landed.
}
