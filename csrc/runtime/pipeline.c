#include "csrc/runtime/pipeline.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/prefault.h"
#include "csrc/runtime/signals.h"
#include "csrc/runtime/unpack.h"
#include "csrc/runtime/workers.h"

// An idle worker spins for this long, so it stays awake through the sort of a few million keys.
#define WORKER_PATIENCE_SECONDS 500e-6
// After this long without progress the calling thread naps between polls, at little relative cost.
#define CALLER_PATIENCE_SECONDS 2e-3
#define NAP_NANOSECONDS 20000
// An idle worker spins for about a microsecond between checking the clock and yielding its core.
#define SPINS_PER_YIELD 32
// A worker is woken only if it will find this many grains: the caller copies one while it wakes.
#define GRAINS_PER_WORKER 2

struct gs_pipeline {
    gs_channel uploads;
    gs_channel downloads;
    gs_prefault prefault;
    gs_worker_group workers;
    atomic_bool is_ending;
    cudaStream_t stream;
    char marks[GS_MAX_TRANSFERS];

    gs_interrupt interrupt;
    gs_meter *meter;
    size_t done_batches, total_batches;
    bool writes_in_place;
    bool may_be_computing; // Kernels may have been launched since the latest download was queued.
    double next_interrupt_check;
    double began_at, uploaded_at, computed_at;
};

static bool do_one_piece(gs_pipeline *pipeline) {
    return gs_channel_copy_grain(&pipeline->uploads) ||
           gs_channel_copy_grain(&pipeline->downloads) || gs_prefault_step(&pipeline->prefault);
}

static size_t waiting_pieces(const gs_pipeline *pipeline) {
    return gs_backlog_length(&pipeline->uploads.grains) +
           gs_backlog_length(&pipeline->downloads.grains) +
           gs_backlog_length(&pipeline->prefault.pieces);
}

// Spins until a piece is waiting. Returns false if the call ends, or if no piece comes in time.
static bool await_piece(const gs_pipeline *pipeline) {
    const double deadline = gs_now_seconds() + WORKER_PATIENCE_SECONDS;
    do {
        for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
            if (pipeline->is_ending) {
                return false;
            }
            if (waiting_pieces(pipeline) > 0) {
                return true;
            }
            gs_cpu_relax();
        }
        sched_yield();
    } while (gs_now_seconds() < deadline);
    return false;
}

static void work(void *argument) {
    gs_pipeline *pipeline = argument;
    while (!pipeline->is_ending && (do_one_piece(pipeline) || await_piece(pipeline))) {
    }
}

static gs_status create_parts(gs_pipeline *pipeline) {
    GS_TRY(gs_channel_create(&pipeline->uploads, GS_UPLOAD));
    GS_TRY(gs_channel_create(&pipeline->downloads, GS_DOWNLOAD));
    return gs_cuda(cudaStreamCreateWithFlags(&pipeline->stream, cudaStreamNonBlocking),
                   "create a stream");
}

gs_status gs_pipeline_create(gs_pipeline **pipeline) {
    gs_pipeline *created = aligned_alloc(alignof(gs_pipeline), sizeof *created);
    if (!created) {
        return gs_fail(GS_UNAVAILABLE, "there is no host memory left for the transfer pipeline");
    }
    memset(created, 0, sizeof *created);
    created->workers.work = work;
    created->workers.argument = created;
    const gs_status status = create_parts(created);
    if (status == GS_OK) {
        *pipeline = created;
    } else {
        gs_channel_destroy(&created->uploads);
        gs_channel_destroy(&created->downloads);
        free(created);
    }
    return status;
}

void gs_pipeline_begin(gs_pipeline *pipeline, gs_interrupt interrupt, gs_meter *meter) {
    gs_channel_reset(&pipeline->uploads);
    gs_channel_reset(&pipeline->downloads);
    gs_prefault_reset(&pipeline->prefault);
    pipeline->is_ending = false;
    pipeline->interrupt = interrupt;
    pipeline->meter = meter;
    pipeline->done_batches = pipeline->total_batches = 0;
    pipeline->writes_in_place = pipeline->may_be_computing = false;
    pipeline->began_at = pipeline->uploaded_at = pipeline->computed_at = gs_now_seconds();
    pipeline->next_interrupt_check = pipeline->began_at + GS_INTERRUPT_SECONDS;
}

static gs_status check_interrupt(gs_pipeline *pipeline, double now) {
    const bool is_committed = pipeline->writes_in_place && pipeline->downloads.grains.released > 0;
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
    const gs_channel *uploads = &pipeline->uploads;
    const gs_channel *downloads = &pipeline->downloads;
    const size_t total = uploads->queued + gs_max(downloads->queued, uploads->queued);
    return (double)(uploads->landed + downloads->copied) / (double)gs_max(total, 1);
}

// Does one round of the calling thread's duties, without waiting.
static gs_status advance(gs_pipeline *pipeline) {
    gs_channel *uploads = &pipeline->uploads;
    gs_channel *downloads = &pipeline->downloads;
    const size_t uploaded = uploads->landed;
    const size_t downloaded = downloads->landed;
    GS_TRY(gs_channel_advance_upload(uploads, downloads->landed));
    gs_prefault_advance(&pipeline->prefault);
    GS_TRY(gs_channel_advance_download(downloads, pipeline->prefault.finished));
    gs_worker_group_grow(&pipeline->workers, waiting_pieces(pipeline) / GRAINS_PER_WORKER);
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

// Runs the pipeline until `*mark`, one of a channel's counters, reaches `ticket`.
static gs_status drive_until(gs_pipeline *pipeline, const size_t *mark, gs_ticket ticket) {
    double busy_at = gs_now_seconds();
    while (*mark < ticket) {
        const size_t landed = pipeline->uploads.landed + pipeline->downloads.landed;
        GS_TRY(advance(pipeline));
        if (*mark >= ticket) {
            break;
        }
        // A page fault can take long enough to starve the link, so this thread leaves prefaulting
        // to the workers unless a download is waiting for it.
        const bool worked = gs_channel_copy_grain(&pipeline->uploads) ||
                            gs_channel_copy_grain(&pipeline->downloads) ||
                            (pipeline->downloads.landed > pipeline->downloads.grains.released &&
                             gs_prefault_step(&pipeline->prefault));
        if (worked || pipeline->uploads.landed + pipeline->downloads.landed > landed) {
            busy_at = gs_now_seconds();
        } else if (gs_now_seconds() - busy_at < CALLER_PATIENCE_SECONDS) {
            sched_yield();
        } else {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        }
    }
    return GS_OK;
}

static gs_status complete(gs_pipeline *pipeline, const gs_channel *channel, gs_ticket ticket) {
    const size_t *last_stage =
        channel->direction == GS_UPLOAD ? &channel->landed : &channel->copied;
    return drive_until(pipeline, last_stage, ticket);
}

gs_status gs_pipeline_end(gs_pipeline *pipeline, gs_status status, gs_phases *phases) {
    if (status == GS_OK) {
        status = complete(pipeline, &pipeline->uploads, pipeline->uploads.queued);
    }
    if (status == GS_OK) {
        status = complete(pipeline, &pipeline->downloads, pipeline->downloads.queued);
    }
    pipeline->is_ending = true;
    // Completing the transfers has seen their two streams finish, and the kernels before a
    // download.
    cudaStream_t streams[] = {pipeline->stream, pipeline->uploads.stream,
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
    gs_worker_group_disband(&pipeline->workers);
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

void gs_pipeline_expect(gs_pipeline *pipeline, const gs_view *result) {
    gs_prefault_add(&pipeline->prefault, result);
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

gs_status gs_pipeline_upload_excerpt(gs_pipeline *pipeline, const gs_view *host, gs_excerpt excerpt,
                                     void *device, gs_ticket after, gs_ticket *upload) {
    gs_channel *channel = &pipeline->uploads;
    GS_TRY(complete(pipeline, channel, gs_channel_blocker(channel)));
    gs_transfer *transfer =
        gs_channel_queue(channel, host, excerpt, device, host->element_bytes, false);
    transfer->after = after;
    *upload = transfer->end_grain;
    return GS_OK;
}

gs_status gs_pipeline_await(gs_pipeline *pipeline, gs_ticket upload) {
    pipeline->may_be_computing = true;
    GS_TRY(drive_until(pipeline, &pipeline->uploads.issued, upload));
    return gs_channel_gate_stream(&pipeline->uploads, upload, pipeline->stream);
}

static gs_status queue_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                                size_t device_element_bytes, bool is_packed, gs_ticket *download) {
    gs_channel *channel = &pipeline->downloads;
    GS_TRY(complete(pipeline, channel, gs_channel_blocker(channel)));
    gs_transfer *transfer =
        gs_channel_queue(channel, host, (gs_excerpt){0}, device, device_element_bytes, is_packed);
    transfer->after = gs_prefault_pieces_before(&pipeline->prefault, host);
    *download = transfer->end_grain;
    pipeline->may_be_computing = false;
    return gs_cuda(cudaEventRecord(transfer->written, pipeline->stream), "record an event");
}

gs_status gs_pipeline_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                               size_t device_element_bytes, gs_ticket *download) {
    return queue_download(pipeline, host, device, device_element_bytes, false, download);
}

gs_status gs_pipeline_await_download(gs_pipeline *pipeline, gs_ticket download) {
    return drive_until(pipeline, &pipeline->downloads.landed, download);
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
