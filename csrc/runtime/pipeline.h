// Overlaps upload, compute and download for one call at a time.
//
// An operation is straight-line code: queue uploads, await one, launch kernels on the pipeline's
// stream, queue a download, and so on. Whenever the operation waits, its thread drives both
// directions of the PCIe link and copies alongside the workers.
#pragma once

#include "csrc/runtime/channel.h"
#include "csrc/runtime/chore.h"

typedef struct gs_pipeline gs_pipeline;

// While a call waits, it asks `is_requested` every GS_INTERRUPT_SECONDS whether to give up.
// `is_requested` may be NULL.
typedef struct {
    bool (*is_requested)(void *context);
    void *context;
} gs_interrupt;

#define GS_INTERRUPT_SECONDS 0.05

// The three consecutive phases of a call's time. Each includes any other work that overlaps it.
typedef struct {
    double upload_seconds;   // Until the last input is on the device.
    double compute_seconds;  // From then until output next arrives.
    double download_seconds; // From then until the last output is in place.
} gs_phases;

// A call stores the share of its work that is done here, from 0 to 1, for another thread to show.
typedef _Atomic double gs_meter;

// The runtime calls the next three functions. For them and all that follow, the pipeline's device
// must be the current one.

gs_status gs_pipeline_create(gs_pipeline **pipeline);
// Starts a call. `meter` may be NULL.
void gs_pipeline_begin(gs_pipeline *pipeline, gs_interrupt interrupt, gs_meter *meter);
// Completes all transfers if `status` is GS_OK, and abandons them otherwise. Either way, no thread
// and no stream touches the call's memory afterwards.
gs_status gs_pipeline_end(gs_pipeline *pipeline, gs_status status, gs_phases *phases);

// Operations call the remaining functions. Their views must not be empty, and travel in C order.

cudaStream_t gs_pipeline_stream(const gs_pipeline *pipeline);

// Announces a result before any download into it, so that its pages can be pinned, or faulted in by
// idle workers. `pooled` is NULL, or the result's buffer if that is new from the result pool.
void gs_pipeline_expect(gs_pipeline *pipeline, const gs_view *result, void *pooled);

// Leaves a chore to idle workers, and what they do not get to, to the end of the call. Use it at
// most once in a call.
void gs_pipeline_delegate(gs_pipeline *pipeline, gs_chore chore);

// Declares that downloads overwrite the input. Once such a download has begun, interrupts wait
// until the call ends, and so do signals that would end the process. Use it at most once in a call.
void gs_pipeline_write_in_place(gs_pipeline *pipeline);

// Reports progress in batches. Without this, the meter shows the share of queued transfers done.
void gs_pipeline_count_batches(gs_pipeline *pipeline, size_t done, size_t total);

// Queues an upload. `device` is not written until the download `after` has left the device.
gs_status gs_pipeline_upload(gs_pipeline *pipeline, const gs_view *host, void *device,
                             gs_ticket after, gs_ticket *upload);

// Queues an upload of some slices of `host`, which arrive end to end. The array of slices must stay
// valid until the upload has arrived.
gs_status gs_pipeline_upload_excerpt(gs_pipeline *pipeline, const gs_view *host, gs_excerpt excerpt,
                                     void *device, gs_ticket after, gs_ticket *upload);

// Makes the kernels that are launched after this call see the upload, and all earlier uploads.
// Call it before any kernels, and again after a download, if only with a ticket of 0.
gs_status gs_pipeline_await(gs_pipeline *pipeline, gs_ticket upload);

// Queues a download of what the kernels launched so far leave at `device`. If the device's elements
// are uint32 and those of `host` are int64, the download widens them.
gs_status gs_pipeline_download(gs_pipeline *pipeline, const gs_view *host, void *device,
                               size_t device_element_bytes, gs_ticket *download);

// Waits until a download has left the device. Use it before kernels that overwrite the download's
// memory, unless they await an upload that was queued `after` that download.
gs_status gs_pipeline_await_download(gs_pipeline *pipeline, gs_ticket download);

// Keeps transfers and prefaults going until the kernels launched so far have finished, or none is
// left. Use it before any wait for those kernels, during which the link would stand still.
gs_status gs_pipeline_await_kernels(gs_pipeline *pipeline);

// Gives a download ticket that is complete once the kernels launched so far have finished. Use it
// for work that has no result to download yet. `device` is any initialised device memory.
gs_status gs_pipeline_mark(gs_pipeline *pipeline, void *device, gs_ticket *download);

// Queues a download of sorted keys, which cross the link as delta blocks if both addresses allow.
// Packing takes kernels, so it suits a GPU that has little else left to do.
gs_status gs_pipeline_download_sorted(gs_pipeline *pipeline, const gs_view *host, void *device,
                                      gs_ticket *download);
