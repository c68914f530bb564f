#include "csrc/ops/sort/record_sort.h"

#include <stdlib.h>

#include "csrc/ops/sort/fields.h"
#include "kernels/records/ties.h"

#define WORD_BITS 64

// What the host reads after a round. The first is the last word of the heads.
typedef struct {
    uint64_t group_count;
    gs_verdict verdict;
} round_outcome;

static gs_codec word_codec(size_t bytes) {
    return gs_make_codec(GS_KEY_UNSIGNED, bytes, false);
}

gs_record_sort gs_lay_out_record_sort(const gs_rows *rows, gs_arena *arena) {
    const size_t count = rows->max_batch_rows * rows->row_length;
    const size_t column_count = gs_column_count(rows);
    size_t key_bytes = 0;
    for (size_t i = 0; i < rows->field_count; i++) {
        key_bytes += rows->fields[i].count * rows->fields[i].codec.key_bytes;
    }
    gs_record_sort sort = {.index_bytes = gs_index_bytes_for(rows->row_length)};
    const size_t word_bytes = key_bytes <= 4 ? sort.index_bytes : 8;

    sort.columns = gs_arena_take(arena, column_count * sizeof(gs_column));
    sort.spreads = gs_arena_take(arena, column_count * sizeof(gs_spread));
    sort.words = gs_arena_take(arena, count * word_bytes);
    sort.sorted_words = gs_arena_take(arena, count * word_bytes);
    sort.heads = gs_arena_take(arena, gs_heads_bytes(count) + sizeof(gs_verdict));
    sort.orders[0] = gs_arena_take(arena, count * sort.index_bytes);
    if (key_bytes > word_bytes) {
        sort.orders[1] = gs_arena_take(arena, count * sort.index_bytes);
        sort.shuffle = gs_arena_take(arena, count * sort.index_bytes);
    }
    sort.afterwards = *arena;
    gs_arena overlay = *arena; // A round uses one of the two sorts.
    sort.narrow_sort =
        gs_lay_out_key_sort(rows, &overlay, word_codec(4), rows->row_length, sort.index_bytes);
    sort.wide_sort = gs_lay_out_key_sort(rows, arena, word_codec(word_bytes), rows->row_length,
                                         sort.index_bytes);
    arena->bytes = gs_max(arena->bytes, overlay.bytes);
    return sort;
}

// The host's copy of the columns.
typedef struct {
    gs_column *columns;
    gs_spread *spreads;
    size_t count;
    size_t bit_count;
    bool has_missing;
} column_table;

// Drops the columns that tell no records apart, though never the last one left.
static void narrow_columns(column_table *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        const gs_spread spread = table->spreads[i];
        gs_column column = table->columns[i];
        column.least = ~spread.not_least;
        const bool has_missing =
            gs_is_missing_in(&column, column.puts_missing_first ? column.least : spread.greatest);
        if (spread.varying_bits == 0 && !has_missing && (kept > 0 || i + 1 < table->count)) {
            continue;
        }
        column.shift =
            spread.varying_bits == 0 ? 0 : (unsigned)__builtin_ctzll(spread.varying_bits);
        column.bit_count = gs_bit_length((spread.greatest - column.least) >> column.shift | 1);
        table->columns[kept++] = column;
        table->bit_count += column.bit_count;
        table->has_missing |= has_missing;
    }
    table->count = kept;
}

// Lists all the columns in `columns`, which is on the host, and sends them to the device.
static gs_status describe(const gs_record_sort *sort, const gs_row_batch *batch, gs_column *columns,
                          gs_records *records) {
    const gs_rows *rows = batch->rows;
    gs_column *end = columns;
    for (const gs_field *field = rows->fields; field < rows->fields + rows->field_count; field++) {
        end = gs_list_columns(end, field, batch->inputs[field->input],
                              gs_record_bytes(rows, field->input));
    }
    *records = (gs_records){.columns = sort->columns,
                            .column_count = (size_t)(end - columns),
                            .count = batch->row_count * rows->row_length,
                            .row_length = rows->row_length};
    return gs_batch_send(batch->base, sort->columns, columns,
                         records->column_count * sizeof *columns);
}

gs_status gs_describe_records(const gs_record_sort *sort, const gs_row_batch *batch,
                              gs_records *records) {
    gs_column *columns = calloc(gs_column_count(batch->rows), sizeof *columns);
    const gs_status status =
        columns ? describe(sort, batch, columns, records) : gs_fail_to_allocate();
    free(columns);
    return status;
}

// Leaves the narrowed columns in `table` and on the device, and describes them in `records`.
static gs_status survey(const gs_record_sort *sort, gs_row_batch *batch, column_table *table,
                        gs_records *records) {
    GS_TRY(describe(sort, batch, table->columns, records));
    GS_TRY(gs_cuda(gs_launch_survey(records, sort->spreads, batch->stream), "start a survey"));
    GS_TRY(gs_batch_fetch(batch->base, table->spreads, sort->spreads,
                          table->count * sizeof(gs_spread)));
    narrow_columns(table);
    records->column_count = table->count;
    return gs_batch_send(batch->base, sort->columns, table->columns,
                         table->count * sizeof(gs_column));
}

// Refines the round's order by its words, and marks their groups if asked.
static gs_status sort_round(const gs_record_sort *sort, const gs_row_batch *batch, gs_round *round,
                            bool marks_heads) {
    const gs_key_sort *word_sort = round->word_bytes == 4 ? &sort->narrow_sort : &sort->wide_sort;
    const void *earlier = round->records.order.data;
    void *order = sort->orders[earlier == sort->orders[0] ? 1 : 0];
    GS_TRY(gs_cuda(gs_launch_make_words(round, batch->stream), "start reading records"));
    GS_TRY(gs_sort_keys(word_sort, batch, sort->words, earlier ? sort->shuffle : order,
                        marks_heads ? sort->sorted_words : NULL));
    if (earlier) {
        gs_gather gather =
            gs_plain_gather(order, earlier, (gs_indices){sort->shuffle, sort->index_bytes},
                            round->records.row_length, sort->index_bytes);
        gather.row_count = batch->row_count;
        GS_TRY(gs_queue_gather(gather, batch->stream));
    }
    round->records.order = (gs_indices){order, sort->index_bytes};
    if (!marks_heads) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_mark_heads(&round->heads, &word_sort->sorter.codec, sort->sorted_words,
                                        true, batch->stream),
                   "start finding groups");
}

static const gs_column *first_column(const gs_round *round, const column_table *table) {
    return &table->columns[table->count - round->records.column_count];
}

// Moves past so many bits. Some remain.
static void advance(gs_round *round, const column_table *table, size_t bit_count) {
    size_t skipped_bits = round->skipped_bits + bit_count;
    while (skipped_bits >= first_column(round, table)->bit_count) {
        skipped_bits -= first_column(round, table)->bit_count;
        round->records.columns++;
        round->records.column_count--;
    }
    round->skipped_bits = (unsigned)skipped_bits;
}

// How many of the bits that come next would divide no group.
static size_t idle_bit_count(const gs_round *round, const column_table *table, gs_verdict verdict) {
    const size_t column_count = ~verdict.not_first_difference;
    if (!verdict.is_unsorted || column_count < GS_MIN_SKIPPED_COLUMNS) {
        return 0;
    }
    size_t bit_count = 0;
    for (size_t i = 0; i < column_count; i++) {
        bit_count += first_column(round, table)[i].bit_count;
    }
    return bit_count - round->skipped_bits;
}

static gs_status judge(gs_row_batch *batch, const gs_round *round, round_outcome *outcome) {
    round_outcome *on_device = (round_outcome *)gs_group_count(&round->heads);
    GS_TRY(gs_cuda(
        gs_launch_check_ties(&round->heads, &round->records, &on_device->verdict, batch->stream),
        "start comparing records"));
    return gs_batch_fetch(batch->base, outcome, on_device, sizeof *outcome);
}

static gs_status sort_by_rounds(const gs_record_sort *sort, gs_row_batch *batch,
                                column_table *table, gs_indices *order, gs_heads *groups,
                                bool missing_tie) {
    const size_t length = batch->rows->row_length;
    gs_records whole;
    GS_TRY(survey(sort, batch, table, &whole));
    gs_round round = {.records = whole,
                      .heads = gs_heads_in(sort->heads, whole.count, length),
                      .words = sort->words};
    size_t bits_left = table->bit_count;
    for (round_outcome outcome = {1, {.is_unsorted = true}}; outcome.verdict.is_unsorted;) {
        const unsigned group_bits = gs_bit_length(outcome.group_count - 1);
        round.bit_count = (unsigned)gs_min(bits_left, WORD_BITS - group_bits);
        round.word_bytes = group_bits + round.bit_count <= 32 ? 4 : 8;
        bits_left -= round.bit_count;
        GS_TRY(sort_round(sort, batch, &round, bits_left > 0 || groups));
        if (bits_left == 0) {
            break;
        }
        advance(&round, table, round.bit_count);
        GS_TRY(judge(batch, &round, &outcome));
        const size_t idle_bits = idle_bit_count(&round, table, outcome.verdict);
        advance(&round, table, idle_bits);
        bits_left -= idle_bits;
    }
    *order = whole.order = round.records.order;
    if (!groups) {
        return GS_OK;
    }
    *groups = round.heads;
    const bool divides_missing = table->has_missing && !missing_tie;
    if (bits_left == 0 && !divides_missing) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_divide_groups(groups, divides_missing ? &whole : &round.records,
                                           missing_tie, batch->stream),
                   "start finding groups");
}

gs_status gs_sort_records(const gs_record_sort *sort, gs_row_batch *batch, gs_indices *order,
                          gs_heads *groups, bool missing_tie) {
    column_table table = {.count = gs_column_count(batch->rows)};
    table.columns = calloc(table.count, sizeof *table.columns);
    table.spreads = calloc(table.count, sizeof *table.spreads);
    const gs_status status = table.columns && table.spreads
                                 ? sort_by_rounds(sort, batch, &table, order, groups, missing_tie)
                                 : gs_fail_to_allocate();
    free(table.columns);
    free(table.spreads);
    return status;
}
