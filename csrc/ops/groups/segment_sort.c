#include "csrc/ops/groups/segment_sort.h"

#include "csrc/ops/groups/grouping.h"

static gs_entries take_entries(gs_arena *arena, size_t count) {
    uint64_t *ranks = gs_arena_take(arena, count * sizeof *ranks);
    return (gs_entries){ranks, gs_arena_take(arena, count * sizeof(uint32_t))};
}

gs_segment_sort gs_lay_out_segment_sort(size_t count, gs_arena *arena) {
    gs_segment_sort sort = {.sorted = take_entries(arena, count)};
    sort.afterwards = *arena;
    // The result is written last, so until then the rounds have its memory.
    sort.round.words = sort.sorted.ranks;
    sort.round.shuffle = sort.sorted.tags;
    sort.round.entries = take_entries(arena, count);
    sort.round.longs = gs_take_heads(arena, count);
    sort.round.long_entries = gs_arena_take(arena, count * sizeof(gs_long_entry));
    sort.heads = gs_take_heads(arena, count);
    sort.starts = gs_arena_take(arena, (count + 1) * sizeof *sort.starts);
    sort.is_unsorted = gs_arena_take(arena, sizeof *sort.is_unsorted);
    const gs_codec codec = gs_make_codec(GS_KEY_UNSIGNED, sizeof(uint64_t), false);
    sort.word_sort =
        gs_lay_out_key_sort(&(gs_rows){.max_batch_rows = 1}, arena, codec, count, sizeof(uint32_t));
    return sort;
}

// Sorts the round's long segments by their next bits, and makes `round` describe what is left.
static gs_status run_round(const gs_segment_sort *sort, cudaStream_t stream,
                           gs_segment_round *round) {
    gs_key_sort word_sort = sort->word_sort;
    word_sort.row_length = round->long_count;
    const gs_row_batch one_row = {.row_count = 1, .stream = stream};
    GS_TRY(gs_cuda(gs_launch_make_segment_words(round, stream), "start reading segments"));
    GS_TRY(gs_sort_keys(&word_sort, &one_row, round->words, round->shuffle, NULL));
    GS_TRY(gs_cuda(gs_launch_divide_segments(round, &sort->heads, sort->is_unsorted, stream),
                   "start dividing segments"));
    round->heads = sort->heads;
    round->starts = sort->starts;
    round->sorted_bits += gs_value_bits_of(round);
    const gs_indices starts = {sort->starts, sizeof *sort->starts};
    return gs_cuda(gs_launch_list_starts(&sort->heads, starts, stream), "start listing segments");
}

gs_status gs_sort_segments(const gs_segment_sort *sort, gs_batch *batch,
                           const gs_sorted_groups *groups, const gs_values *values) {
    gs_segment_round round = sort->round;
    round.heads = groups->heads;
    round.starts = groups->starts;
    GS_TRY(gs_cuda(gs_launch_gather_entries(round.entries, values, groups, batch->stream),
                   "start gathering values"));
    for (uint32_t is_unsorted = 1; is_unsorted;) {
        GS_TRY(gs_cuda(gs_launch_mark_long_segments(&round, batch->stream),
                       "start measuring segments"));
        GS_TRY(gs_batch_fetch(batch, &round.long_count, gs_group_count(&round.longs),
                              sizeof(uint64_t)));
        if (round.long_count == 0) {
            break;
        }
        GS_TRY(run_round(sort, batch->stream, &round));
        GS_TRY(gs_batch_fetch(batch, &is_unsorted, sort->is_unsorted, sizeof is_unsorted));
    }
    return gs_cuda(gs_launch_finish_segments(&round, sort->sorted, batch->stream),
                   "start sorting segments");
}
