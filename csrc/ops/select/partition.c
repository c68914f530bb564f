// partition and argpartition. Sorted rows are partitioned too, so a sort serves where it is faster.
#include "csrc/ops/operations.h"
#include "csrc/ops/sort/key_sort.h"

enum { KEYS, POSITIONS };

typedef struct {
    bool selects;
    gs_selection selection;
    gs_key_sort sort;
} partition_layout;

static partition_layout lay_out(const gs_rows *rows, gs_arena *arena) {
    const gs_codec codec = rows->inputs[0].codec;
    const size_t index_bytes = rows->results[POSITIONS].item_bytes;
    const bool is_counted = codec.key_bytes <= 2 && index_bytes == 0;
    partition_layout layout = {.selects = gs_suits_selection(rows, &codec, index_bytes > 0) &&
                                          !is_counted};
    if (layout.selects) {
        layout.selection = gs_lay_out_selection(rows, arena, codec, 1);
    } else {
        layout.sort = gs_lay_out_key_sort(rows, arena, codec, rows->row_length, index_bytes);
    }
    return layout;
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const partition_layout layout = lay_out(rows, scratch);
    return layout.selects ? "selection" : gs_sorter_name(&layout.sort.sorter);
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    const partition_layout layout = lay_out(rows, scratch);
    if (!layout.selects) {
        void *result = batch->results[batch->results[KEYS] ? KEYS : POSITIONS];
        return gs_sort_keys(&layout.sort, batch, batch->inputs[0], result, NULL);
    }
    const gs_partition_options *options = rows->options;
    return gs_split_keys(layout.selection, batch,
                         (gs_select_split){options->place, rows->row_length, batch->results[KEYS],
                                           gs_result_indices(batch, POSITIONS)});
}

static const gs_option option_list[] = {
    GS_OPTION(gs_partition_options, place, GS_SIZE),
    {0},
};

const gs_row_operation gs_partition_operation = {
    .base = {.name = "partition",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_partition_options)},
    .plan = plan,
    .process = process,
};
