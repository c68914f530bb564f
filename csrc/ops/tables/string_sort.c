#include "csrc/ops/tables/string_sort.h"

gs_string_sort gs_lay_out_string_sort(const gs_rows *rows, gs_arena *arena) {
    const size_t count = rows->row_length;
    gs_string_sort sort = {.groups = gs_arena_take(arena, gs_heads_bytes(count))};
    gs_string_round *round = &sort.round;
    round->findings = gs_arena_take(arena, sizeof *round->findings);
    round->rows = gs_arena_take(arena, count * sizeof(uint32_t));
    round->places = gs_arena_take(arena, count * sizeof(uint32_t));
    round->shuffle = gs_arena_take(arena, count * sizeof(uint32_t));
    round->group_starts = gs_arena_take(arena, (count / 2 + 1) * sizeof(uint32_t));
    round->words = gs_arena_take(arena, count * sizeof(uint64_t));
    round->sorted_words = gs_arena_take(arena, count * sizeof(uint64_t));
    round->huge_comparisons =
        gs_arena_take(arena, gs_min(count, GS_MAX_HUGE_COMPARISONS) * sizeof(uint32_t));
    round->kept = gs_arena_take(arena, gs_heads_bytes(count));
    round->kept_heads = gs_arena_take(arena, gs_heads_bytes(count));
    const gs_codec codec = gs_make_codec(GS_KEY_UNSIGNED, sizeof(uint64_t), false);
    sort.word_sort = gs_lay_out_key_sort(rows, arena, codec, count, sizeof(uint32_t));
    return sort;
}

static gs_status run_round(const gs_string_sort *sort, const gs_row_batch *batch,
                           const gs_string_round *round, gs_round_findings *findings) {
    gs_key_sort word_sort = sort->word_sort;
    word_sort.row_length = round->count;
    GS_TRY(gs_cuda(gs_launch_make_string_words(round, batch->stream), "start comparing strings"));
    GS_TRY(gs_sort_keys(&word_sort, batch, round->words,
                        round->number == 0 ? round->order : round->shuffle, round->sorted_words));
    GS_TRY(gs_cuda(gs_launch_settle_strings(round, batch->stream), "start placing strings"));
    GS_TRY(gs_batch_fetch(batch->base, findings, round->findings, sizeof *findings));
    if (gs_spare_word_bits(round, findings->deepest) < 0) {
        return gs_fail(GS_FAILED, "the GPU cannot sort %zu strings if two share %zu bytes",
                       round->count, (size_t)findings->deepest);
    }
    return GS_OK;
}

static gs_status run_rounds(const gs_string_sort *sort, const gs_row_batch *batch,
                            gs_string_round round) {
    round.count = round.key.series.length;
    for (round.group_count = 1; round.count > 0; round.number++) {
        gs_round_findings findings;
        GS_TRY(run_round(sort, batch, &round, &findings));
        round.count = findings.next_count;
        round.group_count = findings.next_group_count;
        uint32_t *places = round.shuffle;
        round.shuffle = round.places;
        round.places = places;
    }
    return GS_OK;
}

gs_status gs_order_strings(const gs_string_sort *sort, const gs_row_batch *batch,
                           const gs_table_key *key, uint32_t *order, gs_heads *groups) {
    gs_string_round round = sort->round;
    round.key = *key;
    round.order = order;
    if (!groups) {
        return run_rounds(sort, batch, round);
    }
    *groups = round.groups = gs_heads_in(sort->groups, key->series.length, key->series.length);
    GS_TRY(run_rounds(sort, batch, round));
    return gs_cuda(gs_launch_recount_heads(groups, batch->stream), "start counting groups");
}
