// sort and argsort of plain keys.
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/long_row.h"
#include "csrc/ops/sort/sorter.h"

typedef struct {
    gs_sorter sorter;
    bool borrows_spare; // From the batch.
    void *spare;        // NULL unless the sort needs one and cannot borrow it.
    void *scratch;
} sort_layout;

// Every batch gets the sort that suits all the rows.
static sort_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const gs_sort_options *options = rows->options;
    const gs_codec *keys = &rows->inputs->codec;
    const gs_codec codec = gs_make_codec(keys->kind, keys->key_bytes, options->descending);
    sort_layout layout = {
        .sorter = options->wants_indices ? gs_choose_argsorter(codec, rows->results->item_bytes,
                                                               rows->row_count, rows->row_length)
                                         : gs_choose_sorter(codec, options->is_stable,
                                                            rows->row_count, rows->row_length),
    };
    if (rows->is_frugal) {
        (void)gs_sorter_economize(&layout.sorter);
    }
    // Private keys are their own spare, which is of no use to a sort that reads them twice.
    layout.borrows_spare =
        rows->has_spare && !(rows->is_input_private && gs_sorter_rereads_keys(&layout.sorter));
    if (gs_sorter_needs_spare(&layout.sorter) && !layout.borrows_spare) {
        layout.spare = gs_arena_take(arena, rows->max_batch_rows * rows->row_bytes[0]);
    }
    layout.scratch = gs_arena_take(
        arena, gs_sorter_scratch_bytes(&layout.sorter, rows->max_batch_rows, rows->row_length));
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const sort_layout layout = lay_out(rows, scratch);
    return gs_sorter_name(&layout.sorter);
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const sort_layout layout = lay_out(batch->rows, scratch);
    gs_sort_params params =
        gs_sorter_params(&layout.sorter, batch->row_count, batch->rows->row_length);
    params.keys = batch->inputs[0];
    params.spare = layout.borrows_spare ? batch->spare : layout.spare;
    params.result = batch->results[0];
    params.scratch = layout.scratch;
    return gs_sorter_launch(&layout.sorter, &params, batch->stream);
}

static const gs_option option_list[] = {
    GS_OPTION(gs_sort_options, descending, GS_FLAG),
    GS_OPTION(gs_sort_options, is_stable, GS_FLAG),
    GS_OPTION(gs_sort_options, wants_indices, GS_FLAG),
    {0},
};

const gs_row_operation gs_sort_operation = {
    .base = {.name = "sort",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_sort_options),
             .specialise = gs_long_row_sort_for},
    .plan = plan,
    .process = process,
};
