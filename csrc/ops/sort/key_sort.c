#include "csrc/ops/sort/key_sort.h"

static gs_key_sort lay_out(const gs_rows *rows, gs_arena *arena, gs_sorter sorter,
                           size_t row_length) {
    const size_t row_count = rows->max_batch_rows;
    gs_key_sort sort = {.sorter = sorter, .row_length = row_length};
    if (rows->is_frugal) {
        (void)gs_sorter_economize(&sort.sorter);
    }
    if (gs_sorter_needs_spare(&sort.sorter)) {
        sort.spare = gs_arena_take(arena, row_count * row_length * sorter.codec.key_bytes);
    }
    sort.scratch =
        gs_arena_take(arena, gs_sorter_scratch_bytes(&sort.sorter, row_count, row_length));
    return sort;
}

gs_key_sort gs_lay_out_key_sort(const gs_rows *rows, gs_arena *arena, gs_codec codec,
                                size_t row_length, size_t index_bytes) {
    const size_t row_count = rows->max_batch_rows;
    const gs_sorter sorter = index_bytes > 0
                                 ? gs_choose_argsorter(codec, index_bytes, row_count, row_length)
                                 : gs_choose_sorter(codec, false, row_count, row_length);
    return lay_out(rows, arena, sorter, row_length);
}

gs_key_sort gs_lay_out_stable_key_sort(const gs_rows *rows, gs_arena *arena, gs_codec codec) {
    const gs_sorter sorter = gs_choose_sorter(codec, true, rows->max_batch_rows, rows->row_length);
    return lay_out(rows, arena, sorter, rows->row_length);
}

gs_status gs_sort_keys(const gs_key_sort *sort, const gs_row_batch *batch, const void *keys,
                       void *result, void *sorted_keys) {
    const gs_sorter *sorter = &sort->sorter;
    const bool gives_keys = gs_sorter_offers_keys(sorter) &&
                            (batch->row_count == 1 || !gs_codec_has_ties(&sorter->codec));
    gs_sort_params params = gs_sorter_params(sorter, batch->row_count, sort->row_length);
    params.keys = keys;
    params.spare = sort->spare;
    params.result = result;
    params.sorted_keys = gives_keys ? sorted_keys : NULL;
    params.scratch = sort->scratch;
    GS_TRY(gs_sorter_launch(sorter, &params, batch->stream));
    if (!sorted_keys || gives_keys) {
        return GS_OK;
    }
    gs_gather gather = gs_plain_gather(sorted_keys, keys, (gs_indices){result, sorter->index_bytes},
                                       sort->row_length, sorter->codec.key_bytes);
    gather.row_count = batch->row_count;
    return gs_queue_gather(gather, batch->stream);
}

bool gs_suits_selection(const gs_rows *rows, const gs_codec *codec, bool wants_indices) {
    const gs_sort_thresholds *tuning = &gs_sort_tuning;
    // Indices slow a sort, and the few keys that the enumeration sort takes need only one launch.
    return codec->kind != GS_KEY_COMPLEX &&
           rows->row_length * (wants_indices ? 2 : 1) >= tuning->select_min_length &&
           rows->row_count * rows->row_length > tuning->enumeration_max_keys;
}

gs_selection gs_lay_out_selection(const gs_rows *rows, gs_arena *arena, gs_codec codec,
                                  size_t places_per_row) {
    gs_selection selection = {
        .codec = codec,
        .row_count = rows->max_batch_rows,
        .row_length = rows->row_length,
        .min_keys_per_block = gs_sort_tuning.select_min_keys_per_block,
    };
    selection.scratch =
        gs_arena_take(arena, gs_selection_scratch_bytes(&selection, places_per_row));
    return selection;
}

gs_status gs_split_keys(gs_selection selection, const gs_row_batch *batch, gs_select_split split) {
    selection.row_count = batch->row_count;
    selection.keys = batch->inputs[0];
    return gs_cuda(gs_launch_select_split(&selection, &split, batch->stream), "start a selection");
}
