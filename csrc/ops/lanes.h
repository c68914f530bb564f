// Streams a series of items (batches of rows, arrays of values) through a few sets of device
// buffers, so that one item uploads while the one before is computed and an earlier one downloads.
#pragma once

#include "csrc/runtime/pipeline.h"

// One for each stage.
#define GS_MAX_LANES 3

typedef struct {
    char *input;
    char *output;
} gs_lane;

typedef struct {
    size_t count;
    size_t input_offsets[GS_MAX_LANES];
    size_t output_offsets[GS_MAX_LANES];
} gs_lanes;

// Adds `count` lanes to a workspace that is being laid out.
gs_lanes gs_lay_out_lanes(size_t *workspace_bytes, size_t count, size_t input_bytes,
                          size_t output_bytes);

gs_lane gs_lane_for(const gs_lanes *lanes, char *workspace, size_t item);

typedef struct {
    size_t count;
    const void *context;
    // The host array that is uploaded into the lane's input. NULL if items upload nothing.
    gs_view (*input)(const void *context, size_t item);
    // Launches the item's kernels and queues its download, or a mark. It may use both buffers.
    gs_status (*process)(const void *context, gs_pipeline *pipeline, size_t item, gs_lane lane,
                         gs_ticket *download);
} gs_items;

gs_status gs_stream_items(gs_pipeline *pipeline, const gs_lanes *lanes, char *workspace,
                          const gs_items *items);
