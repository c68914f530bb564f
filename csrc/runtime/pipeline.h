// Overlaps upload, compute and download for one call at a time, in fixed pinned memory.
//
// An operation is straight-line code: queue uploads, await one, launch kernels on the pipeline's
// stream, queue a download, and so on. Whenever it waits, its thread drives both directions of the
// link and copies alongside the workers.
#pragma once

#include "csrc/runtime/channel.h"

typedef struct gs_pipeline gs_pipeline;

// Asked every GS_INTERRUPT_SECONDS of waiting whether to give up. `is_requested` may be NULL.
typedef struct {
    bool (*is_requested)(void *context);
    void *context;
} gs_interrupt;

#define GS_INTERRUPT_SECONDS 0.05

// Consecutive stretches of a call's time. Each includes whatever it overlaps.
typedef struct {
    double upload_seconds;   // Until the last input is on the device.
    double compute_seconds;  // From then until output next arrives.
    double download_seconds; // From then until the last output is in place.
} gs_phases;

// Where a call publishes how much of its work is done, from 0 to 1, for another thread to show.
typedef _Atomic double gs_meter;

// For the runtime. The pipeline's device must be current in all that follows.

gs_status gs_pipeline_create(gs_pipeline **pipeline);
// `meter` may be NULL.
void gs_pipeline_begin(gs_pipeline *pipeline, gs_interrupt interrupt, gs_meter *meter);
// Completes all transfers if `status` is GS_OK, and abandons them otherwise. Either way, no thread
// and no stream touches the call's memory afterwards.
gs_status gs_pipeline_end(gs_pipeline *pipeline, gs_status status, gs_phases *phases);

// For operations. Views are not empty, and travel in C order.

cudaStream_t gs_pipeline_stream(const gs_pipeline *pipeline);

// Announces a result early, so that idle workers can fault in its pages.
void gs_pipeline_expect(gs_pipeline *pipeline, const gs_view *result);

// Declares, at most once in a call, that downloads overwrite the input. Once one has begun,
// interrupts must wait, and so must the signals that would end the process.
void gs_pipeline_write_in_place(gs_pipeline *pipeline);

// For the meter, which otherwise goes by the transfers that are queued.
void gs_pipeline_count_batches(gs_pipeline *pipeline, size_t done, size_t total);

// Queues an upload. `device` is not written until the download `after` has left the device.
gs_status gs_pipeline_upload(gs_pipeline *pipeline, const gs_view *host, void *device,
                             gs_ticket after, gs_ticket *upload);

// The same for parts of `host`, which arrive end to end. The slices must last until they have.
gs_status gs_pipeline_upload_excerpt(gs_pipeline *pipeline, const gs_view *host, gs_excerpt excerpt,
                                     void *device, gs_ticket after, gs_ticket *upload);

// Kernels launched after this returns see the upload, and all earlier ones.
gs_status gs_pipeline_await(gs_pipeline *pipeline, gs_ticket upload);

// Queues a download of what the kernels launched so far leave at `device`. If that is uint32 and
// `host` is int64, it is widened.
gs_status gs_pipeline_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                               size_t device_element_bytes, gs_ticket *download);

// Returns once a download has left the device, for kernels that overwrite it and follow no upload.
gs_status gs_pipeline_await_download(gs_pipeline *pipeline, gs_ticket download);

// For work that has no result yet: a ticket that is complete once the kernels launched so far are.
// `device` is any memory that holds a value.
gs_status gs_pipeline_mark(gs_pipeline *pipeline, void *device, gs_ticket *download);

// The same as a download, for sorted keys, which cross the link packed if both addresses allow.
// Packing takes kernels, so it suits a GPU that has little else left to do.
gs_status gs_pipeline_download_sorted(gs_pipeline *pipeline, const gs_view *host, void *device,
                                      gs_ticket *download);
