// A transfer is one queued copy between a view on the host and contiguous device memory. It is cut
// into grains, which a channel numbers from the start of the call.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/staging_copy.h"
#include "csrc/runtime/status.h"
#include "kernels/pack/deltas.h"

// A grain is small enough to spread a few MiB over the workers, and large enough to dwarf the cost
// of claiming it. It is a whole number of pages.
#define GS_GRAIN_BYTES (128 * GS_KIB)

// The bytes of keys that GS_GRAIN_BYTES of delta blocks stand for.
#define GS_PACKED_GRAIN_BYTES (GS_GRAIN_BYTES / sizeof(gs_delta_block) * GS_DELTA_KEY_BYTES)
_Static_assert(GS_GRAIN_BYTES % sizeof(gs_delta_block) == 0,
               "delta blocks must fill a grain exactly");

typedef enum { GS_UPLOAD, GS_DOWNLOAD } gs_direction;

typedef struct {
    gs_view host;       // It travels in C order, and is not empty.
    gs_excerpt excerpt; // Only an upload may have one.
    char *device;
    size_t device_element_bytes;
    bool is_packed; // Only a download for which gs_can_unpack is true may be.
    // Where the link can reach the host's bytes as they are, or NULL if they are not pinned.
    char *pinned;
    bool may_pin; // This upload may pin its pages as it goes. See input_pins.h.
    // For an upload, the ticket of the download that must first have left the device. For a
    // download, the number of pieces of the result that must first have been faulted in.
    size_t after;

    // The channel fills in the rest.
    size_t device_bytes;
    size_t skew_bytes; // The first grain is this much short, so that the others are whole pages.
    size_t first_grain;
    size_t end_grain;
    cudaEvent_t written; // Fires when the kernels that produce a download have finished.
} gs_transfer;

// Some consecutive grains of a transfer, as bytes of its device memory.
typedef struct {
    size_t offset_bytes;
    size_t bytes;
} gs_span;

static inline size_t gs_grain_bytes_of(const gs_transfer *transfer) {
    return transfer->is_packed ? GS_PACKED_GRAIN_BYTES : GS_GRAIN_BYTES;
}

static inline gs_span gs_span_of(const gs_transfer *transfer, size_t first_grain,
                                 size_t grain_count) {
    const size_t grain_bytes = gs_grain_bytes_of(transfer);
    const size_t start = (first_grain - transfer->first_grain) * grain_bytes;
    const size_t offset_bytes = start - gs_min(start, transfer->skew_bytes);
    const size_t end_bytes = start + grain_count * grain_bytes - transfer->skew_bytes;
    return (gs_span){offset_bytes, gs_min(end_bytes, transfer->device_bytes) - offset_bytes};
}

// Returns whether the device's elements are uint32, and the host's int64.
static inline bool gs_transfer_widens(const gs_transfer *transfer) {
    return transfer->device_element_bytes < transfer->host.element_bytes;
}
