// Takes a table's rows: in the order of its keys, at some indices, or one for each distinct key.
//
// The first batch uploads the keys and finds the order. Each batch then *delivers* one column.
// Keys stay on the device throughout, and any other column streams past: it uploads while the one
// before it is gathered, and downloads while the next uploads. So the device holds only the keys
// and a few columns, however wide the table is.
#include <stdlib.h>

#include "csrc/ops/tables/arrival.h"
#include "csrc/ops/tables/departure.h"
#include "csrc/ops/tables/row_groups.h"
#include "csrc/ops/tables/row_order.h"
#include "kernels/strings/round.h"

// Gathers are quick, so a column is either arriving or leaving.
#define MAX_DEPTH 2

enum { INDICES };
enum { POSITIONS };

// What a batch delivers, if not a column.
#define THE_POSITIONS SIZE_MAX

typedef struct {
    const gs_request *request;
    const gs_table_options *options;
    size_t key_count;
    size_t count; // Of the rows in the result. It is only a bound until distinct rows are found.
    size_t order_bytes;
    gs_row_order order;
    size_t *deliveries; // One for each batch.
    size_t batch_count;

    size_t depth;
    size_t alarm_offset;
    size_t order_offset;
    size_t groups_offset;
    size_t indices_offset;
    size_t *key_offsets;
    size_t *turns; // For each column that streams, how many stream before it.
    gs_buffer arrivals[MAX_DEPTH];
    size_t scratch_offset; // The departures take the scratch's place once the order is found.
    gs_buffer departures[MAX_DEPTH];
} table_state;

static const gs_operand *results_of(const gs_request *request, size_t column) {
    return request->operands + request->input_count + 1 + column * GS_COLUMN_RESULTS;
}

static const gs_operand *positions_of(const gs_request *request) {
    return &request->operands[request->input_count + POSITIONS];
}

static size_t text_origin_of(const table_state *table, size_t column) {
    const size_t *origins = table->options->text_origins.data;
    return origins ? origins[column] : 0;
}

// Checking the request.

static bool has_rows_to_take(const gs_request *request, size_t *count) {
    const gs_operand *indices = &request->operands[INDICES];
    if (gs_key_count(request) > 0) {
        *count = request->columns->length;
        return !indices->is_given && *count <= GS_MAX_STRING_ROWS && gs_keys_match(request);
    }
    *count = indices->view.shape[0];
    return indices->has_codec && gs_is_integer(indices->codec.kind) && indices->view.ndim == 1 &&
           !positions_of(request)->is_given;
}

static bool matches(const gs_request *request, size_t *count) {
    const gs_table_options *options = request->options;
    const size_t column_count = request->column_count;
    bool is_right = column_count > 0 &&
                    request->input_count == 1 + column_count * GS_COLUMN_INPUTS &&
                    request->result_count == 1 + column_count * GS_COLUMN_RESULTS &&
                    has_rows_to_take(request, count) && *count > 0 && options->skipped_bits < 8 &&
                    (!options->text_origins.data ||
                     options->text_origins.bytes == column_count * sizeof(size_t));
    for (size_t i = 0; is_right && i < column_count; i++) {
        const gs_table_column *column = &request->columns[i];
        is_right = column->length == request->columns->length && column->length > 0 &&
                   gs_results_match(column, gs_inputs_of(request, i), results_of(request, i),
                                    *count, options->skipped_bits);
    }
    for (size_t i = 0; is_right && i < request->input_count + request->result_count; i++) {
        is_right = !request->operands[i].is_given || request->operands[i].is_on_host;
    }
    const gs_operand *positions = positions_of(request);
    return is_right &&
           (!positions->is_given || (gs_view_size(&positions->view) == *count &&
                                     (positions->item_bytes == 4 || positions->item_bytes == 8)));
}

// Returns the next column from `*next` up to `end` that has results, or `end`.
static size_t next_wanted(const table_state *table, size_t *next, size_t end) {
    while (*next < end && !results_of(table->request, *next)[GS_VALUES].is_given) {
        (*next)++;
    }
    return *next < end ? (*next)++ : end;
}

// Keys and other columns take turns, which keeps both directions of the link busy.
static void list_deliveries(table_state *table) {
    const size_t column_count = table->request->column_count;
    bool lacks_positions = positions_of(table->request)->is_given;
    size_t next_key = 0;
    size_t next_other = table->key_count;
    for (size_t turn = 0;
         lacks_positions || next_key < table->key_count || next_other < column_count; turn++) {
        if (lacks_positions) {
            table->deliveries[table->batch_count++] = THE_POSITIONS;
            lacks_positions = false;
        } else if (next_wanted(table, &next_key, table->key_count) < table->key_count) {
            table->deliveries[table->batch_count++] = next_key - 1;
        }
        if (next_wanted(table, &next_other, column_count) < column_count) {
            table->deliveries[table->batch_count++] = next_other - 1;
            table->turns[next_other - 1] = turn;
        }
    }
}

static gs_status prepare(gs_request *request, void **state) {
    size_t count = 0;
    if (!matches(request, &count)) {
        return gs_fail(GS_INVALID, "the operands of a table do not match");
    }
    const size_t column_count = request->column_count;
    const size_t list_bytes = (3 * column_count + 1) * sizeof(size_t);
    table_state *table = *state =
        calloc(1, sizeof *table + list_bytes + gs_row_order_bytes(request));
    if (!table) {
        return gs_fail_to_allocate();
    }
    table->request = request;
    table->options = request->options;
    table->key_count = gs_key_count(request);
    table->count = count;
    table->order_bytes =
        table->key_count > 0 ? sizeof(uint32_t) : gs_index_bytes_for(request->columns->length);
    table->key_offsets = (size_t *)(table + 1);
    table->turns = table->key_offsets + column_count;
    table->deliveries = table->turns + column_count;
    table->order = gs_make_row_order(request, (char *)(table + 1) + list_bytes);
    list_deliveries(table);
    return GS_OK;
}

// Laying out the workspace.

static gs_arrival lay_out_arrival(const table_state *table, size_t column, gs_arena *arena) {
    const gs_request *request = table->request;
    const bool needs_text =
        column < table->key_count || results_of(request, column)[GS_TEXT].is_given;
    return gs_lay_out_arrival(&request->columns[column], gs_inputs_of(request, column), needs_text,
                              arena);
}

static gs_departure lay_out_departure(const table_state *table, size_t column, gs_arena *arena) {
    const gs_request *request = table->request;
    return gs_lay_out_departure(&request->columns[column], results_of(request, column),
                                table->count, table->options->skipped_bits,
                                text_origin_of(table, column), arena);
}

static size_t position_bytes(const table_state *table) {
    return gs_position_bytes(positions_of(table->request),
                             table->options->first_position + table->request->columns->length);
}

static bool streams(const table_state *table, size_t column) {
    return column != THE_POSITIONS && column >= table->key_count;
}

// Sizes each buffer for the largest of the columns that pass through it.
static void measure_buffers(const table_state *table, size_t *arrival_bytes,
                            size_t *departure_bytes) {
    for (size_t batch = 0; batch < table->batch_count; batch++) {
        const size_t column = table->deliveries[batch];
        gs_arena arena = {0};
        if (streams(table, column)) {
            (void)lay_out_arrival(table, column, &arena);
            size_t *bytes = &arrival_bytes[table->turns[column] % table->depth];
            *bytes = gs_max(*bytes, arena.bytes);
        }
        arena = (gs_arena){0};
        if (column == THE_POSITIONS) {
            (void)gs_arena_take(&arena, table->count * position_bytes(table));
        } else {
            (void)lay_out_departure(table, column, &arena);
        }
        size_t *bytes = &departure_bytes[batch % table->depth];
        *bytes = gs_max(*bytes, arena.bytes);
    }
}

static void lay_out(table_state *table, gs_plan *plan) {
    size_t arrival_bytes[MAX_DEPTH] = {0};
    size_t departure_bytes[MAX_DEPTH] = {0};
    measure_buffers(table, arrival_bytes, departure_bytes);
    gs_arena arena = {0};
    table->alarm_offset = gs_workspace_add(&arena.bytes, sizeof(uint64_t));
    table->order_offset = gs_workspace_add(&arena.bytes, (table->count + 1) * table->order_bytes);
    for (size_t key = 0; key < table->key_count; key++) {
        table->key_offsets[key] = arena.bytes;
        (void)lay_out_arrival(table, key, &arena);
    }
    for (size_t i = 0; i < table->depth; i++) {
        table->arrivals[i].offset = gs_workspace_add(&arena.bytes, arrival_bytes[i]);
    }
    size_t end = table->scratch_offset = table->indices_offset = arena.bytes;
    for (size_t i = 0; i < table->depth; i++) {
        table->departures[i].offset = gs_workspace_add(&end, departure_bytes[i]);
    }
    (void)gs_arena_take(&arena, gs_uploaded_bytes(&table->request->operands[INDICES]));
    *plan = (gs_plan){
        .algorithm = table->key_count > 0 ? gs_plan_row_order(&table->order, &arena) : "gather",
        .batch_count = table->batch_count,
        .has_unlike_batches = true,
    };
    table->groups_offset = arena.bytes;
    if (table->options->goal != GS_SORTED_ROWS) {
        (void)gs_lay_out_row_groups(table->request->columns->length, &arena);
    }
    plan->workspace_bytes = gs_max(end, arena.bytes);
}

static void plan(void *state, gs_plan *plan) {
    table_state *table = state;
    table->depth = MAX_DEPTH;
    lay_out(table, plan);
}

static bool shrink(void *state, gs_plan *plan) {
    table_state *table = state;
    if (table->depth == 1) {
        return false;
    }
    table->depth--;
    lay_out(table, plan);
    return true;
}

// Running a batch.

static gs_buffer *arrival_buffer(table_state *table, size_t column) {
    return streams(table, column) ? &table->arrivals[table->turns[column] % table->depth] : NULL;
}

static gs_buffer *departure_buffer(const gs_batch *batch) {
    table_state *table = batch->state;
    return &table->departures[batch->number % table->depth];
}

static gs_arrival arrival_of(const gs_batch *batch, size_t column) {
    table_state *table = batch->state;
    const gs_buffer *buffer = arrival_buffer(table, column);
    gs_arena arena = {batch->workspace, buffer ? buffer->offset : table->key_offsets[column]};
    return lay_out_arrival(table, column, &arena);
}

static gs_departure departure_of(const gs_batch *batch, size_t column) {
    gs_arena arena = {batch->workspace, departure_buffer(batch)->offset};
    return lay_out_departure(batch->state, column, &arena);
}

static void use_inputs(const gs_batch *batch, size_t column) {
    const gs_arrival arrival = arrival_of(batch, column);
    gs_use_arrival(batch, &arrival, arrival_buffer(batch->state, column));
}

static void find(gs_batch *batch) {
    table_state *table = batch->state;
    const size_t column = table->deliveries[batch->number];
    if (batch->number == 0) {
        const gs_operand *indices = &batch->request->operands[INDICES];
        gs_use_whole(batch, indices, batch->workspace + table->indices_offset, indices->item_bytes,
                     NULL);
        for (size_t key = 0; key < table->key_count; key++) {
            use_inputs(batch, key);
        }
    }
    gs_buffer *buffer = departure_buffer(batch);
    if (column == THE_POSITIONS) {
        gs_use_whole(batch, positions_of(batch->request), batch->workspace + buffer->offset,
                     position_bytes(table), buffer);
        return;
    }
    if (streams(table, column)) {
        use_inputs(batch, column);
    }
    const gs_departure departure = departure_of(batch, column);
    gs_use_departure(batch, &departure, buffer);
}

static uint64_t *alarm_word_of(const gs_batch *batch) {
    return (uint64_t *)(batch->workspace + ((const table_state *)batch->state)->alarm_offset);
}

static gs_taken_rows rows_of(const gs_batch *batch) {
    const table_state *table = batch->state;
    return (gs_taken_rows){{batch->workspace + table->order_offset, table->order_bytes},
                           table->count};
}

static gs_status keep_distinct_rows(gs_batch *batch, const gs_row_groups *groups) {
    table_state *table = batch->state;
    const gs_request *request = batch->request;
    GS_TRY(gs_list_distinct_rows(batch, groups, table->options->goal == GS_LAST_ROWS,
                                 rows_of(batch).order.data, &table->count));
    GS_TRY(gs_batch_count(batch, positions_of(request), table->count));
    for (size_t i = 0; i < request->column_count; i++) {
        GS_TRY(gs_count_rows(batch, &request->columns[i], results_of(request, i), table->count));
    }
    return GS_OK;
}

static gs_status sort_rows(gs_batch *batch) {
    table_state *table = batch->state;
    const gs_arena scratch = {batch->workspace, table->scratch_offset};
    uint32_t *result = rows_of(batch).order.data;
    GS_TRY(gs_read_keys(&table->order, batch, scratch, alarm_word_of(batch)));
    if (table->options->goal == GS_SORTED_ROWS) {
        return gs_order_rows(&table->order, batch, scratch, result, NULL);
    }
    const gs_row_groups groups = gs_lay_out_row_groups(
        batch->request->columns->length, &(gs_arena){batch->workspace, table->groups_offset});
    GS_TRY(gs_order_rows(&table->order, batch, scratch, groups.order, &groups.heads));
    return table->options->goal == GS_RANKS_OF_ROWS
               ? gs_number_rows(groups.order, &groups.heads, result, batch->stream)
               : keep_distinct_rows(batch, &groups);
}

static gs_status find_order(gs_batch *batch) {
    const table_state *table = batch->state;
    uint64_t *alarm_word = alarm_word_of(batch);
    GS_TRY(gs_clear_alarm(alarm_word, batch->stream));
    if (table->key_count == 0) {
        const gs_operand *given = &batch->request->operands[INDICES];
        const gs_user_indices indices = {batch->workspace + table->indices_offset,
                                         given->item_bytes, !gs_is_unsigned(given->codec.kind),
                                         batch->request->columns->length};
        const gs_alarm alarm = {alarm_word, GS_BAD_INDEX};
        return gs_cuda(gs_launch_check_indices(rows_of(batch), indices, alarm, batch->stream),
                       "start reading indices");
    }
    for (size_t key = 0; key < table->key_count; key++) {
        const gs_arrival arrival = arrival_of(batch, key);
        GS_TRY(gs_join_chunks(&arrival, gs_alarm_for(alarm_word, key), batch->stream));
        table->order.keys[key].series = gs_series_of(&arrival);
    }
    return sort_rows(batch);
}

static gs_status deliver_positions(const gs_batch *batch) {
    const table_state *table = batch->state;
    const gs_indices positions = {batch->workspace + departure_buffer(batch)->offset,
                                  position_bytes(table)};
    GS_TRY(gs_copy_indices(positions, rows_of(batch).order, table->count, batch->stream));
    const size_t origin = table->options->first_position;
    return origin == 0 ? GS_OK
                       : gs_cuda(gs_launch_rebase(positions, table->count, origin, batch->stream),
                                 "start adding to positions");
}

static gs_status deliver_column(gs_batch *batch, size_t column) {
    const gs_alarm alarm = gs_alarm_for(alarm_word_of(batch), column);
    const gs_arrival arrival = arrival_of(batch, column);
    if (streams(batch->state, column)) {
        GS_TRY(gs_join_chunks(&arrival, alarm, batch->stream));
    }
    const gs_series series = gs_series_of(&arrival);
    gs_departure departure = departure_of(batch, column);
    GS_TRY(gs_count_text(batch, &departure, &series, rows_of(batch)));
    departure = departure_of(batch, column);
    return gs_take_rows(&departure, &series, rows_of(batch), alarm, batch->stream);
}

static gs_status launch(gs_batch *batch) {
    const table_state *table = batch->state;
    const size_t column = table->deliveries[batch->number];
    GS_TRY(batch->number == 0 ? find_order(batch) : GS_OK);
    GS_TRY(column == THE_POSITIONS ? deliver_positions(batch) : deliver_column(batch, column));
    const bool is_last = batch->number + 1 == table->batch_count;
    return is_last ? gs_batch_report(batch, alarm_word_of(batch)) : GS_OK;
}

static const char *const goals[] = {[GS_SORTED_ROWS] = "sorted",
                                    [GS_RANKS_OF_ROWS] = "ranks",
                                    [GS_FIRST_ROWS] = "first",
                                    [GS_LAST_ROWS] = "last",
                                    NULL};

static const gs_option option_list[] = {
    GS_OPTION(gs_table_options, keys, GS_TABLE),
    GS_OPTION(gs_table_options, nulls_first, GS_FLAG),
    GS_CHOICE_OPTION(gs_table_options, goal, goals),
    GS_OPTION(gs_table_options, first_position, GS_SIZE),
    GS_OPTION(gs_table_options, skipped_bits, GS_SIZE),
    GS_OPTION(gs_table_options, text_origins, GS_TABLE),
    {0},
};

const gs_operation gs_table_operation = {
    .name = "table",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .takes_columns = true,
    .has_cooperative_kernels = true,
    .options = option_list,
    .options_bytes = sizeof(gs_table_options),
};
