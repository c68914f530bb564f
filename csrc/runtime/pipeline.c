#include "csrc/runtime/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/crew.h"
#include "csrc/runtime/downloads.h"
#include "csrc/runtime/driver.h"
#include "csrc/runtime/pinning.h"
#include "csrc/runtime/result_pool.h"
#include "csrc/runtime/signals.h"
#include "csrc/runtime/unpack.h"
#include "csrc/runtime/uploads.h"

// Any more results of one call are staged.
#define MAX_PINNED_RESULTS 8

struct gs_pipeline {
    gs_uploads uploads;
    gs_channel downloads;
    gs_prefault prefault;
    gs_crew crew;
    cudaStream_t stream;
    cudaEvent_t kernels_done;
    char marks[GS_MAX_TRANSFERS];
    gs_result_pin *result_pins[MAX_PINNED_RESULTS];
    size_t result_pin_count;

    gs_interrupt interrupt;
    gs_meter *meter;
    size_t done_batches, total_batches;
    bool writes_in_place;
    bool may_be_computing; // Kernels may have been launched since the latest download was queued.
    double next_interrupt_check;
    double began_at, uploaded_at, computed_at;
};

static gs_status create_parts(gs_pipeline *pipeline) {
    GS_TRY(gs_channel_create(&pipeline->uploads.channel, GS_UPLOAD));
    GS_TRY(gs_channel_create(&pipeline->downloads, GS_DOWNLOAD));
    GS_TRY(gs_cuda(cudaEventCreateWithFlags(&pipeline->kernels_done, cudaEventDisableTiming),
                   "create an event"));
    return gs_cuda(cudaStreamCreateWithFlags(&pipeline->stream, cudaStreamNonBlocking),
                   "create a stream");
}

gs_status gs_pipeline_create(gs_pipeline **pipeline) {
    gs_pipeline *created = aligned_alloc(alignof(gs_pipeline), sizeof *created);
    if (!created) {
        return gs_fail(GS_UNAVAILABLE, "there is no host memory left for the transfer pipeline");
    }
    memset(created, 0, sizeof *created);
    gs_crew_init(&created->crew, &created->uploads.channel.ring, &created->downloads.ring,
                 &created->prefault);
    const gs_status status = create_parts(created);
    if (status == GS_OK) {
        *pipeline = created;
    } else {
        gs_channel_destroy(&created->uploads.channel);
        gs_channel_destroy(&created->downloads);
        if (created->kernels_done) {
            (void)cudaEventDestroy(created->kernels_done);
        }
        free(created);
    }
    return status;
}

void gs_pipeline_begin(gs_pipeline *pipeline, gs_interrupt interrupt, gs_meter *meter) {
    gs_channel_reset(&pipeline->uploads.channel);
    gs_channel_reset(&pipeline->downloads);
    gs_prefault_reset(&pipeline->prefault);
    gs_crew_begin(&pipeline->crew);
    pipeline->interrupt = interrupt;
    pipeline->meter = meter;
    pipeline->done_batches = pipeline->total_batches = 0;
    pipeline->writes_in_place = pipeline->may_be_computing = false;
    pipeline->began_at = pipeline->uploaded_at = pipeline->computed_at = gs_now_seconds();
    pipeline->next_interrupt_check = pipeline->began_at + GS_INTERRUPT_SECONDS;
}

static gs_status check_interrupt(gs_pipeline *pipeline, double now) {
    const bool is_committed =
        pipeline->writes_in_place && pipeline->downloads.ring.backlog.released > 0;
    if (pipeline->writes_in_place && !is_committed && gs_is_signal_waiting()) {
        return gs_fail(GS_INTERRUPTED, "the process was asked to end");
    }
    if (now < pipeline->next_interrupt_check || is_committed || !pipeline->interrupt.is_requested) {
        return GS_OK;
    }
    pipeline->next_interrupt_check = now + GS_INTERRUPT_SECONDS;
    if (pipeline->interrupt.is_requested(pipeline->interrupt.context)) {
        return gs_fail(GS_INTERRUPTED, "the call was interrupted");
    }
    return GS_OK;
}

// Returns the meter's value. Until a download is queued, the result is assumed to be as large as
// the input.
static double share_done(const gs_pipeline *pipeline) {
    if (pipeline->total_batches > 1) {
        return (double)pipeline->done_batches / (double)pipeline->total_batches;
    }
    const gs_channel *uploads = &pipeline->uploads.channel;
    const gs_channel *downloads = &pipeline->downloads;
    const size_t total = uploads->queued + gs_max(downloads->queued, uploads->queued);
    return (double)(uploads->routed + downloads->delivered) / (double)gs_max(total, 1);
}

// Does one round of the calling thread's duties, without waiting.
static gs_status advance(gs_pipeline *pipeline) {
    const gs_channel *uploads = &pipeline->uploads.channel;
    gs_channel *downloads = &pipeline->downloads;
    const size_t uploaded = uploads->landed;
    const size_t downloaded = downloads->landed;
    GS_TRY(gs_uploads_advance(&pipeline->uploads, downloads->landed));
    gs_prefault_advance(&pipeline->prefault);
    GS_TRY(gs_downloads_advance(downloads, pipeline->prefault.finished));
    gs_crew_grow(&pipeline->crew);
    if (pipeline->meter) {
        atomic_store_explicit(pipeline->meter, share_done(pipeline), memory_order_relaxed);
    }

    const double now = gs_now_seconds();
    if (uploads->landed > uploaded) {
        pipeline->uploaded_at = pipeline->computed_at = now;
    } else if (downloads->landed > downloaded && pipeline->computed_at == pipeline->uploaded_at) {
        pipeline->computed_at = now;
    }
    return check_interrupt(pipeline, now);
}

// Has the calling thread do one piece of work, if there is any. A page fault can take long enough
// to starve the link, so this thread prefaults only if a download is waiting for that.
static gs_status lend_a_hand(gs_pipeline *pipeline, bool *has_worked) {
    gs_ring *ring = &pipeline->downloads.ring;
    GS_TRY(gs_uploads_work(&pipeline->uploads, pipeline->downloads.landed, has_worked));
    *has_worked = *has_worked || gs_ring_copy(ring) ||
                  (ring->landed > ring->backlog.released && gs_prefault_step(&pipeline->prefault));
    return GS_OK;
}

// Returns a number that grows whenever a flight lands or a slot is copied.
static size_t progress_of(const gs_pipeline *pipeline) {
    const gs_channel *uploads = &pipeline->uploads.channel;
    const gs_channel *downloads = &pipeline->downloads;
    return uploads->first_flight + uploads->ring.copied + downloads->first_flight +
           downloads->ring.copied;
}

// Works if there is work, and idles if nothing has moved since the pipeline was at `progress`.
static gs_status work_or_idle(gs_pipeline *pipeline, size_t progress, double *busy_at) {
    bool has_worked = false;
    GS_TRY(lend_a_hand(pipeline, &has_worked));
    if (has_worked || progress_of(pipeline) > progress) {
        *busy_at = gs_now_seconds();
    } else {
        const size_t flying_grains =
            pipeline->uploads.channel.flying_grains + pipeline->downloads.flying_grains;
        gs_caller_idle(*busy_at, flying_grains > 0);
    }
    return GS_OK;
}

// Runs the pipeline until `*mark`, one of a channel's counters, reaches `ticket`.
static gs_status drive_until(gs_pipeline *pipeline, const size_t *mark, gs_ticket ticket) {
    double busy_at = gs_now_seconds();
    while (*mark < ticket) {
        const size_t progress = progress_of(pipeline);
        GS_TRY(advance(pipeline));
        GS_TRY(*mark < ticket ? work_or_idle(pipeline, progress, &busy_at) : GS_OK);
    }
    return GS_OK;
}

static gs_status complete(gs_pipeline *pipeline, const gs_channel *channel, gs_ticket ticket) {
    const size_t *last_stage =
        channel->ring.direction == GS_UPLOAD ? &channel->landed : &channel->delivered;
    return drive_until(pipeline, last_stage, ticket);
}

static void let_go_of_pins(gs_pipeline *pipeline) {
    gs_input_pins_close(&pipeline->uploads.pins);
    while (pipeline->result_pin_count > 0) {
        gs_result_pin_let_go(pipeline->result_pins[--pipeline->result_pin_count]);
    }
    gs_result_pins_sweep(false);
}

gs_status gs_pipeline_end(gs_pipeline *pipeline, gs_status status, gs_phases *phases) {
    if (status == GS_OK) {
        status = complete(pipeline, &pipeline->uploads.channel, pipeline->uploads.channel.queued);
    }
    if (status == GS_OK) {
        status = complete(pipeline, &pipeline->downloads, pipeline->downloads.queued);
    }
    while (status == GS_OK && gs_chore_step(&pipeline->crew.chore)) {
        gs_crew_grow(&pipeline->crew);
        status = check_interrupt(pipeline, gs_now_seconds());
    }
    gs_crew_dismiss(&pipeline->crew);
    // Completing the transfers has seen their two streams finish, and the kernels before a
    // download.
    cudaStream_t streams[] = {pipeline->stream, pipeline->uploads.channel.stream,
                              pipeline->downloads.stream};
    const size_t unfinished_count = pipeline->may_be_computing ? 1 : 0;
    for (size_t i = 0; i < (status == GS_OK ? unfinished_count : sizeof streams / sizeof *streams);
         i++) {
        const cudaError_t error = cudaStreamSynchronize(streams[i]);
        if (status == GS_OK) {
            status = gs_cuda(error, "finish its work");
        }
    }
    (void)cudaGetLastError();
    let_go_of_pins(pipeline);
    if (pipeline->writes_in_place) {
        gs_release_signals();
    }
    phases->upload_seconds = pipeline->uploaded_at - pipeline->began_at;
    phases->compute_seconds = pipeline->computed_at - pipeline->uploaded_at;
    phases->download_seconds = gs_now_seconds() - pipeline->computed_at;
    return status;
}

cudaStream_t gs_pipeline_stream(const gs_pipeline *pipeline) {
    return pipeline->stream;
}

void gs_pipeline_expect(gs_pipeline *pipeline, const gs_view *result, void *pooled) {
    const bool suits = pooled && pipeline->result_pin_count < MAX_PINNED_RESULTS &&
                       gs_should_pin(gs_view_bytes(result));
    gs_result_pin *pin = suits ? gs_result_hold_pinned(pooled) : NULL;
    if (pin) {
        pipeline->result_pins[pipeline->result_pin_count++] = pin;
    } else {
        gs_prefault_add(&pipeline->prefault, result);
    }
}

void gs_pipeline_delegate(gs_pipeline *pipeline, gs_chore chore) {
    gs_crew_take_on(&pipeline->crew, chore);
}

void gs_pipeline_write_in_place(gs_pipeline *pipeline) {
    gs_hold_signals();
    pipeline->writes_in_place = true;
}

void gs_pipeline_count_batches(gs_pipeline *pipeline, size_t done, size_t total) {
    pipeline->done_batches = done;
    pipeline->total_batches = total;
}

gs_status gs_pipeline_upload(gs_pipeline *pipeline, const gs_view *host, void *device,
                             gs_ticket after, gs_ticket *upload) {
    return gs_pipeline_upload_excerpt(pipeline, host, (gs_excerpt){0}, device, after, upload);
}

// Returns whether a DMA could take the bytes of a transfer as they lie on the host.
static bool is_plain(const gs_transfer *transfer) {
    const gs_view *host = &transfer->host;
    return !transfer->excerpt.slices && host->swap_bytes == 0 && gs_view_is_packed(host) &&
           gs_view_is_aligned(host, host->element_bytes);
}

// Returns where the link can reach a plain view for the rest of the call, or NULL.
static char *pinned_address_of(const gs_pipeline *pipeline, const gs_view *host) {
    const size_t bytes = gs_view_bytes(host);
    for (size_t i = 0; i < pipeline->result_pin_count; i++) {
        char *alias = gs_result_pin_alias_of(pipeline->result_pins[i], host->data, bytes);
        if (alias) {
            return alias;
        }
    }
    char *range = NULL;
    const bool is_pinned =
        bytes >= GS_GRAIN_BYTES && gs_device_has_pinned(host->data, bytes, &range);
    return is_pinned && !gs_input_pins_include(&pipeline->uploads.pins, range) ? host->data : NULL;
}

gs_status gs_pipeline_upload_excerpt(gs_pipeline *pipeline, const gs_view *host, gs_excerpt excerpt,
                                     void *device, gs_ticket after, gs_ticket *upload) {
    gs_channel *channel = &pipeline->uploads.channel;
    GS_TRY(complete(pipeline, channel, gs_channel_blocker(channel)));
    gs_transfer transfer = {.host = gs_view_collapsed(host),
                            .excerpt = excerpt,
                            .device = device,
                            .device_element_bytes = host->element_bytes,
                            .after = after};
    if (is_plain(&transfer)) {
        transfer.pinned = pinned_address_of(pipeline, host);
        transfer.may_pin = !transfer.pinned && gs_should_pin(gs_view_bytes(host)) &&
                           gs_input_pins_open(&pipeline->uploads.pins);
    }
    *upload = gs_channel_queue(channel, &transfer)->end_grain;
    return GS_OK;
}

gs_status gs_pipeline_await(gs_pipeline *pipeline, gs_ticket upload) {
    pipeline->may_be_computing = true;
    GS_TRY(drive_until(pipeline, &pipeline->uploads.channel.issued, upload));
    return gs_channel_gate_stream(&pipeline->uploads.channel, upload, pipeline->stream);
}

static gs_status queue_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                                size_t device_element_bytes, bool is_packed, gs_ticket *download) {
    gs_channel *channel = &pipeline->downloads;
    GS_TRY(complete(pipeline, channel, gs_channel_blocker(channel)));
    gs_transfer transfer = {.host = gs_view_collapsed(host),
                            .device = device,
                            .device_element_bytes = device_element_bytes,
                            .is_packed = is_packed,
                            .after = gs_prefault_pieces_before(&pipeline->prefault, host)};
    // A write in place must be free to give up until its first slot is released, and a prefault's
    // write could undo a DMA's.
    if (!pipeline->writes_in_place && transfer.after == 0 && is_plain(&transfer)) {
        transfer.pinned = pinned_address_of(pipeline, host);
    }
    const gs_transfer *queued = gs_channel_queue(channel, &transfer);
    *download = queued->end_grain;
    pipeline->may_be_computing = false;
    return gs_cuda(cudaEventRecord(queued->written, pipeline->stream), "record an event");
}

gs_status gs_pipeline_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                               size_t device_element_bytes, gs_ticket *download) {
    return queue_download(pipeline, host, device, device_element_bytes, false, download);
}

gs_status gs_pipeline_await_download(gs_pipeline *pipeline, gs_ticket download) {
    return drive_until(pipeline, &pipeline->downloads.landed, download);
}

// The last flights of an upload land by themselves, as do the last pages that were released.
static bool needs_driving(const gs_pipeline *pipeline) {
    const gs_channel *uploads = &pipeline->uploads.channel;
    return uploads->issued < uploads->queued ||
           pipeline->downloads.delivered < pipeline->downloads.queued ||
           pipeline->prefault.pieces.released < pipeline->prefault.piece_count;
}

gs_status gs_pipeline_await_kernels(gs_pipeline *pipeline) {
    if (!needs_driving(pipeline)) {
        return GS_OK;
    }
    GS_TRY(gs_cuda(cudaEventRecord(pipeline->kernels_done, pipeline->stream), "record an event"));
    double busy_at = gs_now_seconds();
    do {
        const size_t progress = progress_of(pipeline);
        GS_TRY(advance(pipeline));
        const cudaError_t error = cudaEventQuery(pipeline->kernels_done);
        if (error != cudaErrorNotReady) {
            return gs_cuda(error, "finish its work");
        }
        (void)cudaGetLastError();
        GS_TRY(work_or_idle(pipeline, progress, &busy_at));
    } while (needs_driving(pipeline));
    return GS_OK;
}

// A mark is a download of one byte, which nobody reads.
gs_status gs_pipeline_mark(gs_pipeline *pipeline, void *device, gs_ticket *download) {
    const gs_view mark = {
        .data = &pipeline->marks[pipeline->downloads.end_transfer % GS_MAX_TRANSFERS],
        .element_bytes = 1,
    };
    return queue_download(pipeline, &mark, device, 1, false, download);
}

gs_status gs_pipeline_download_sorted(gs_pipeline *pipeline, const gs_view *host, void *device,
                                      gs_ticket *download) {
    const bool packs = gs_can_unpack(host) && (uintptr_t)device % GS_VECTOR_BYTES == 0;
    return queue_download(pipeline, host, device, host->element_bytes, packs, download);
}
