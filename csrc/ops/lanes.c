#include "csrc/ops/lanes.h"

#include "csrc/runtime/device_pool.h"

gs_lanes gs_lay_out_lanes(size_t *workspace_bytes, size_t count, size_t input_bytes,
                          size_t output_bytes) {
    gs_lanes lanes = {.count = count};
    for (size_t lane = 0; lane < count; lane++) {
        lanes.input_offsets[lane] = gs_workspace_add(workspace_bytes, input_bytes);
        lanes.output_offsets[lane] = gs_workspace_add(workspace_bytes, output_bytes);
    }
    return lanes;
}

gs_lane gs_lane_for(const gs_lanes *lanes, char *workspace, size_t item) {
    const size_t lane = item % lanes->count;
    return (gs_lane){workspace + lanes->input_offsets[lane],
                     workspace + lanes->output_offsets[lane]};
}

gs_status gs_stream_items(gs_pipeline *pipeline, const gs_lanes *lanes, char *workspace,
                          const gs_items *items) {
    // With a lane to spare, the next upload is queued early and proceeds during the launches.
    const size_t lead = lanes->count > 1 ? 1 : 0;
    gs_ticket uploads[GS_MAX_LANES] = {0};
    gs_ticket downloads[GS_MAX_LANES] = {0};
    size_t next = 0;
    for (size_t item = 0; item < items->count; item++) {
        for (; items->input && next <= item + lead && next < items->count; next++) {
            const gs_view input = items->input(items->context, next);
            const size_t lane = next % lanes->count;
            GS_TRY(gs_pipeline_upload(pipeline, &input, gs_lane_for(lanes, workspace, next).input,
                                      downloads[lane], &uploads[lane]));
        }
        gs_pipeline_count_batches(pipeline, item, items->count);
        const size_t lane = item % lanes->count;
        GS_TRY(items->input ? gs_pipeline_await(pipeline, uploads[lane])
                            : gs_pipeline_await_download(pipeline, downloads[lane]));
        GS_TRY(items->process(items->context, pipeline, item, gs_lane_for(lanes, workspace, item),
                              &downloads[lane]));
    }
    return GS_OK;
}
