// rolling_quantile. kernels/select/rolling.h explains the method.
#include "kernels/select/rolling.h"
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/key_sort.h"

// Tiles overlap by a window, and twice as long a tile takes one more level. With this many windows
// in a tile, or half as many if memory is short, the two costs are about even.
#define WINDOWS_PER_TILE 4
// A shorter tile would save levels, but the sort would take longer for each key.
#define MIN_TILE_LENGTH 32

typedef struct {
    gs_rolling params;
    size_t max_tile_count;
    gs_key_sort sort;
} rolling_layout;

static void cut_tiles(const gs_rows *rows, gs_rolling *params) {
    const size_t overlap = params->before + params->after;
    size_t length = MIN_TILE_LENGTH;
    while (length <= overlap * WINDOWS_PER_TILE / (rows->is_frugal ? 2 : 1)) {
        length *= 2;
    }
    params->tile_length = gs_min(length, rows->row_length);
    params->results_per_tile = length < rows->row_length ? length - overlap : params->result_length;
    params->tiles_per_row = gs_ceil_div(params->result_length, params->results_per_tile);
}

static rolling_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const gs_rolling_options *options = rows->options;
    const gs_codec codec = rows->inputs->codec;
    gs_rolling params = {
        .row_length = rows->row_length,
        .result_length = gs_result_row_bytes(rows, 0) / rows->results->item_bytes,
        .first_result = options->first_result,
        .before = options->before,
        .after = options->after,
        .min_count = options->min_count,
        .blend = {codec, options->fraction, false, rows->results->item_bytes},
    };
    cut_tiles(rows, &params);
    const size_t max_tile_count = gs_clamp(gs_sort_tuning.max_rolling_keys / params.tile_length, 1,
                                           rows->max_batch_rows * params.tiles_per_row);
    const size_t count = max_tile_count * params.tile_length;
    params.tiles = gs_arena_take(arena, count * codec.key_bytes);
    params.order = gs_arena_take(arena, count * sizeof(uint32_t));
    gs_arena overlay = *arena; // The levels are built once the sort is over.
    params.ranks[0] = gs_arena_take(&overlay, count * sizeof(uint32_t));
    params.ranks[1] = gs_arena_take(&overlay, count * sizeof(uint32_t));
    params.levels = gs_arena_take(&overlay, (gs_level_count(&params) + 1) * gs_heads_bytes(count));
    const gs_rows tiles = {.max_batch_rows = max_tile_count, .is_frugal = rows->is_frugal};
    const gs_key_sort sort =
        gs_lay_out_key_sort(&tiles, arena, codec, params.tile_length, sizeof(uint32_t));
    arena->bytes = gs_max(arena->bytes, overlay.bytes);
    return (rolling_layout){params, max_tile_count, sort};
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    (void)lay_out(rows, scratch);
    return "wavelet matrix";
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    rolling_layout layout = lay_out(batch->rows, scratch);
    gs_rolling *params = &layout.params;
    params->keys = batch->inputs[0];
    params->results = batch->results[0];
    const size_t count = batch->row_count * params->tiles_per_row;
    for (; params->first_tile < count; params->first_tile += params->tile_count) {
        params->tile_count = gs_min(layout.max_tile_count, count - params->first_tile);
        const gs_row_batch tiles = {.row_count = params->tile_count, .stream = batch->stream};
        GS_TRY(gs_cuda(gs_launch_cut_tiles(params, batch->stream), "start cutting tiles"));
        GS_TRY(gs_sort_keys(&layout.sort, &tiles, params->tiles, params->order, NULL));
        GS_TRY(gs_cuda(gs_launch_roll(params, batch->stream), "start reading windows"));
    }
    return GS_OK;
}

static const gs_option option_list[] = {
    GS_OPTION(gs_rolling_options, first_result, GS_SIZE),
    GS_OPTION(gs_rolling_options, before, GS_SIZE),
    GS_OPTION(gs_rolling_options, after, GS_SIZE),
    GS_OPTION(gs_rolling_options, min_count, GS_SIZE),
    GS_OPTION(gs_rolling_options, fraction, GS_REAL),
    {0},
};

const gs_row_operation gs_rolling_operation = {
    .base = {.name = "rolling",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_rolling_options)},
    .plan = plan,
    .process = process,
};
