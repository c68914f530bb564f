// Groups a table's rows by its keys, and computes outputs from the other columns.
//
// The first batch uploads the keys, finds the groups and delivers their keys. Each later batch
// computes one output. A column uploads during the batch before its first output, so the grouping
// is hidden behind the first column's upload, and the device never holds more than two columns.
#include <stdlib.h>

#include "csrc/ops/groups/grouping.h"
#include "csrc/ops/groups/outputs.h"
#include "csrc/ops/tables/arrival.h"
#include "csrc/ops/tables/departure.h"
#include "csrc/ops/tables/row_order.h"
#include "kernels/strings/round.h"

#define DEPTH 2
// A set of results is an array, and then the rows of a column.
#define SET_RESULTS (1 + GS_COLUMN_RESULTS)

typedef struct {
    const gs_request *request;
    const gs_aggregate_options *options;
    const gs_output *outputs;
    size_t output_count;
    size_t key_count;
    size_t length;
    bool sorts_values;
    gs_row_order order;
    gs_groups groups;

    size_t alarm_offset;
    size_t groups_offset;
    size_t *key_offsets;
    gs_buffer arrivals[DEPTH];
    gs_buffer departures[DEPTH];
    size_t scratch_offset;
} aggregation;

static const gs_operand *results_of(const aggregation *all, size_t set) {
    return all->request->operands + all->request->input_count + set * SET_RESULTS;
}

static const gs_output *output_of(const aggregation *all, size_t set) {
    return set < all->key_count ? NULL : &all->outputs[set - all->key_count];
}

static size_t column_of(const aggregation *all, size_t set) {
    return set < all->key_count ? set : output_of(all, set)->column;
}

static size_t set_count(const aggregation *all) {
    return all->key_count + all->output_count;
}

static bool takes_rows(const aggregation *all, size_t set) {
    return results_of(all, set)[1 + GS_VALUES].is_given;
}

// Checking the request.

static bool has_values(const gs_table_column *column) {
    return column->layout == GS_BITS ||
           (column->layout == GS_FIXED && column->codec.key_bytes == column->item_bytes &&
            column->codec.kind != GS_KEY_COMPLEX);
}

static bool output_matches(const aggregation *all, const gs_output *output, size_t item_bytes) {
    const gs_request *request = all->request;
    const size_t column = output->column;
    const bool is_column_right =
        column == GS_NO_COLUMN || (column >= all->key_count && column < request->column_count &&
                                   has_values(&request->columns[column]));
    if (all->options->wants_summaries) {
        return is_column_right && !gs_sorts_values(output) && item_bytes == GS_SUMMARY_BYTES;
    }
    return is_column_right && output->kind <= GS_OUTPUT_RANKS &&
           (item_bytes == 8 || (item_bytes == 4 && output->kind != GS_OUTPUT_RANKS));
}

static bool set_matches(const aggregation *all, size_t set) {
    const gs_request *request = all->request;
    const gs_operand *array = results_of(all, set);
    const gs_output *output = output_of(all, set);
    const size_t column = column_of(all, set);
    if (array->is_given && array->view.shape[0] != all->length) {
        return false;
    }
    if (output && !output_matches(all, output, array->is_given ? array->item_bytes : 4)) {
        return false;
    }
    if (!takes_rows(all, set)) {
        return !output || array->is_given;
    }
    return (!output || (gs_picks_rows(output) && column != GS_NO_COLUMN)) &&
           gs_results_match(&request->columns[column], gs_inputs_of(request, column), array + 1,
                            all->length, 0);
}

static bool matches(const aggregation *all) {
    const gs_request *request = all->request;
    bool is_right = all->length > 0 && all->length <= GS_MAX_STRING_ROWS &&
                    request->input_count == request->column_count * GS_COLUMN_INPUTS &&
                    request->result_count == set_count(all) * SET_RESULTS;
    for (size_t i = 0; is_right && i < request->column_count; i++) {
        is_right = request->columns[i].length == all->length;
    }
    for (size_t set = 0; is_right && set < set_count(all); set++) {
        is_right = set_matches(all, set);
    }
    return is_right;
}

static gs_status prepare(gs_request *request, void **state) {
    const size_t key_count = gs_key_count(request);
    if (key_count == 0 || !gs_keys_match(request)) {
        return gs_fail(GS_INVALID, "the keys of an aggregation do not match");
    }
    const size_t list_bytes = key_count * sizeof(size_t);
    aggregation *all = *state = calloc(1, sizeof *all + list_bytes + gs_row_order_bytes(request));
    if (!all) {
        return gs_fail_to_allocate();
    }
    all->request = request;
    all->options = request->options;
    all->outputs = all->options->outputs.data;
    all->output_count = all->options->outputs.bytes / sizeof(gs_output);
    all->key_count = key_count;
    all->length = request->columns->length;
    all->key_offsets = (size_t *)(all + 1);
    all->order = gs_make_row_order(request, all->key_offsets + key_count);
    for (size_t i = 0; i < all->output_count; i++) {
        all->sorts_values |= gs_sorts_values(&all->outputs[i]);
    }
    return matches(all) ? GS_OK
                        : gs_fail(GS_INVALID, "the operands of an aggregation do not match");
}

// Laying out the workspace.

// Batch 0 delivers the keys' sets, and each later batch one output's.
static size_t first_set_of(const aggregation *all, size_t batch) {
    return batch == 0 ? 0 : all->key_count + batch - 1;
}

static gs_arrival lay_out_arrival(const aggregation *all, size_t column, gs_arena *arena) {
    return gs_lay_out_arrival(&all->request->columns[column], gs_inputs_of(all->request, column),
                              true, arena);
}

// Where a set of results waits for its download.
typedef struct {
    gs_indices array; // A set that picks rows has their positions here, wanted or not.
    gs_departure rows;
} delivery;

static size_t array_bytes_of(const aggregation *all, size_t set) {
    const gs_operand *array = results_of(all, set);
    const gs_output *output = output_of(all, set);
    if (!array->is_given) {
        return sizeof(uint32_t);
    }
    const bool has_positions =
        !output || (!all->options->wants_summaries &&
                    (gs_picks_rows(output) || output->kind == GS_OUTPUT_LEADERS));
    return has_positions ? gs_position_bytes(array, all->length) : array->item_bytes;
}

static delivery lay_out_delivery(const aggregation *all, size_t set, gs_arena *arena) {
    const size_t bytes = array_bytes_of(all, set);
    delivery place = {.array = {gs_arena_take(arena, all->length * bytes), bytes}};
    if (takes_rows(all, set)) {
        place.rows = gs_lay_out_departure(&all->request->columns[column_of(all, set)],
                                          results_of(all, set) + 1, all->length, 0, 0, arena);
    }
    return place;
}

static gs_groups lay_out_groups(const aggregation *all, gs_arena *arena) {
    gs_groups groups = {.few = {.row_count = all->length}};
    groups.few.table = gs_arena_take(arena, sizeof(gs_few_table));
    groups.sorted.order = gs_arena_take(arena, all->length * sizeof(uint32_t));
    groups.few.slots_of_rows = (uint16_t *)groups.sorted.order;
    groups.sorted.heads = gs_take_heads(arena, all->length);
    groups.sorted.starts = gs_arena_take(arena, (all->length + 1) * sizeof(uint32_t));
    return groups;
}

// Sizes each buffer for the most that passes through it.
static void lay_out_buffers(aggregation *all, size_t *workspace_bytes) {
    const gs_request *request = all->request;
    for (size_t turn = 0; turn < DEPTH; turn++) {
        size_t arrival_bytes = 0;
        size_t departure_bytes = 0;
        for (size_t i = all->key_count + turn; i < request->column_count; i += DEPTH) {
            gs_arena arena = {0};
            (void)lay_out_arrival(all, i, &arena);
            arrival_bytes = gs_max(arrival_bytes, arena.bytes);
        }
        for (size_t batch = turn; batch <= all->output_count; batch += DEPTH) {
            gs_arena arena = {0};
            for (size_t set = first_set_of(all, batch); set < all->key_count + batch; set++) {
                (void)lay_out_delivery(all, set, &arena);
            }
            departure_bytes = gs_max(departure_bytes, arena.bytes);
        }
        all->arrivals[turn].offset = gs_workspace_add(workspace_bytes, arrival_bytes);
        all->departures[turn].offset = gs_workspace_add(workspace_bytes, departure_bytes);
    }
}

static void plan(void *state, gs_plan *plan) {
    aggregation *all = state;
    gs_arena arena = {0};
    all->alarm_offset = gs_workspace_add(&arena.bytes, sizeof(uint64_t));
    all->groups_offset = arena.bytes;
    (void)lay_out_groups(all, &arena);
    for (size_t key = 0; key < all->key_count; key++) {
        all->key_offsets[key] = arena.bytes;
        (void)lay_out_arrival(all, key, &arena);
    }
    lay_out_buffers(all, &arena.bytes);
    all->scratch_offset = arena.bytes;
    (void)gs_plan_row_order(&all->order, &arena);
    for (size_t i = 0; i < all->output_count; i++) {
        gs_arena overlay = {NULL, all->scratch_offset};
        gs_plan_output(&all->outputs[i], all->length, &overlay);
        arena.bytes = gs_max(arena.bytes, overlay.bytes);
    }
    *plan = (gs_plan){.algorithm = all->sorts_values ? "segmented sort" : "grouped reduction",
                      .workspace_bytes = arena.bytes,
                      .batch_count = 1 + all->output_count,
                      .has_unlike_batches = true};
}

// Running a batch.

static gs_buffer *arrival_buffer(aggregation *all, size_t column) {
    return column < all->key_count ? NULL : &all->arrivals[(column - all->key_count) % DEPTH];
}

static gs_arrival arrival_of(const gs_batch *batch, size_t column) {
    aggregation *all = batch->state;
    const gs_buffer *buffer = arrival_buffer(all, column);
    gs_arena arena = {batch->workspace, buffer ? buffer->offset : all->key_offsets[column]};
    return lay_out_arrival(all, column, &arena);
}

static gs_buffer *departure_buffer(const gs_batch *batch) {
    aggregation *all = batch->state;
    return &all->departures[batch->number % DEPTH];
}

// A set's place depends on the sizes of the batch's earlier sets, which are counted first.
static delivery delivery_of(const gs_batch *batch, size_t set) {
    gs_arena arena = {batch->workspace, departure_buffer(batch)->offset};
    for (size_t earlier = first_set_of(batch->state, batch->number); earlier < set; earlier++) {
        (void)lay_out_delivery(batch->state, earlier, &arena);
    }
    return lay_out_delivery(batch->state, set, &arena);
}

static bool is_first_of_its_column(const aggregation *all, size_t set) {
    return set <= all->key_count || column_of(all, set - 1) != column_of(all, set);
}

static void use_column(const gs_batch *batch, size_t set) {
    aggregation *all = batch->state;
    const size_t column = column_of(all, set);
    const gs_arrival arrival = arrival_of(batch, column);
    gs_use_arrival(batch, &arrival, arrival_buffer(all, column));
    // A column that is there already only keeps its buffer from the next one.
    for (size_t i = 0; i < GS_COLUMN_INPUTS && !is_first_of_its_column(all, set); i++) {
        batch->parts[column * GS_COLUMN_INPUTS + i].moves = false;
    }
}

static void find(gs_batch *batch) {
    const aggregation *all = batch->state;
    gs_arena arena = {batch->workspace, departure_buffer(batch)->offset};
    for (size_t set = first_set_of(all, batch->number); set < all->key_count + batch->number;
         set++) {
        if (column_of(all, set) != GS_NO_COLUMN) {
            use_column(batch, set);
        }
        const gs_operand *array = results_of(all, set);
        const delivery place = lay_out_delivery(all, set, &arena);
        gs_use_whole(batch, array, place.array.data,
                     gs_min(place.array.index_bytes, array->view.element_bytes),
                     departure_buffer(batch));
        if (takes_rows(all, set)) {
            gs_use_departure(batch, &place.rows, departure_buffer(batch));
        }
    }
}

static uint64_t *alarm_word_of(const gs_batch *batch) {
    return (uint64_t *)(batch->workspace + ((const aggregation *)batch->state)->alarm_offset);
}

static gs_arena scratch_of(const gs_batch *batch) {
    return (gs_arena){batch->workspace, ((const aggregation *)batch->state)->scratch_offset};
}

static gs_status receive(const gs_batch *batch, size_t set, gs_series *series) {
    const size_t column = column_of(batch->state, set);
    const gs_arrival arrival = arrival_of(batch, column);
    *series = gs_series_of(&arrival);
    return is_first_of_its_column(batch->state, set)
               ? gs_join_chunks(&arrival, gs_alarm_for(alarm_word_of(batch), column), batch->stream)
               : GS_OK;
}

static gs_status find_groups(gs_batch *batch) {
    aggregation *all = batch->state;
    all->groups = lay_out_groups(all, &(gs_arena){batch->workspace, all->groups_offset});
    GS_TRY(gs_read_keys(&all->order, batch, scratch_of(batch), alarm_word_of(batch)));
    if (!all->sorts_values) {
        GS_TRY(gs_find_few_groups(&all->order, batch, scratch_of(batch), &all->groups.few));
    }
    if (all->groups.few.count > 0) {
        return GS_OK;
    }
    gs_sorted_groups *sorted = &all->groups.sorted;
    GS_TRY(gs_order_rows(&all->order, batch, scratch_of(batch), sorted->order, &sorted->heads));
    const gs_indices starts = {sorted->starts, sizeof *sorted->starts};
    GS_TRY(gs_cuda(gs_launch_list_starts(&sorted->heads, starts, batch->stream),
                   "start listing groups"));
    return gs_batch_fetch(batch, &sorted->count, gs_group_count(&sorted->heads), sizeof(uint64_t));
}

// Counting them all at once lets their pages be faulted in while the columns upload.
static gs_status count_results(gs_batch *batch) {
    const aggregation *all = batch->state;
    const size_t count = gs_count_of(&all->groups);
    for (size_t set = 0; set < set_count(all); set++) {
        const gs_output *output = output_of(all, set);
        if (!output || output->kind != GS_OUTPUT_LEADERS) {
            GS_TRY(gs_batch_count(batch, results_of(all, set), count));
        }
        if (takes_rows(all, set)) {
            GS_TRY(gs_count_rows(batch, &all->request->columns[column_of(all, set)],
                                 results_of(all, set) + 1, count));
        }
    }
    return GS_OK;
}

// Takes the rows whose positions the set's array has.
static gs_status take_rows(gs_batch *batch, size_t set, const gs_series *series) {
    const aggregation *all = batch->state;
    if (!takes_rows(all, set)) {
        return GS_OK;
    }
    delivery place = delivery_of(batch, set);
    const gs_taken_rows rows = {place.array, gs_count_of(&all->groups)};
    GS_TRY(gs_count_text(batch, &place.rows, series, rows));
    place = delivery_of(batch, set);
    return gs_take_rows(&place.rows, series, rows,
                        gs_alarm_for(alarm_word_of(batch), column_of(all, set)), batch->stream);
}

static gs_status list_first_rows(const gs_groups *groups, gs_indices rows, cudaStream_t stream) {
    if (groups->few.count > 0) {
        const gs_indices firsts = {groups->few.table->firsts, sizeof(uint32_t)};
        return gs_copy_indices(rows, firsts, groups->few.count, stream);
    }
    const gs_sorted_groups *sorted = &groups->sorted;
    gs_gather gather = gs_plain_gather(rows.data, sorted->order,
                                       (gs_indices){sorted->starts, sizeof *sorted->starts},
                                       sorted->count, sizeof *sorted->order);
    gather.to_bytes = rows.index_bytes;
    return gs_queue_gather(gather, stream);
}

static gs_status deliver_keys(gs_batch *batch) {
    aggregation *all = batch->state;
    GS_TRY(gs_clear_alarm(alarm_word_of(batch), batch->stream));
    for (size_t key = 0; key < all->key_count; key++) {
        GS_TRY(receive(batch, key, &all->order.keys[key].series));
    }
    GS_TRY(find_groups(batch));
    GS_TRY(count_results(batch));
    for (size_t key = 0; key < all->key_count; key++) {
        if (results_of(all, key)->is_given || takes_rows(all, key)) {
            GS_TRY(list_first_rows(&all->groups, delivery_of(batch, key).array, batch->stream));
            GS_TRY(take_rows(batch, key, &all->order.keys[key].series));
        }
    }
    return GS_OK;
}

static gs_status deliver_output(gs_batch *batch) {
    const aggregation *all = batch->state;
    const size_t number = batch->number - 1;
    const size_t set = all->key_count + number;
    gs_output_work work = {
        .batch = batch,
        .groups = &all->groups,
        .output = &all->outputs[number],
        .previous = number > 0 ? &all->outputs[number - 1] : NULL,
        .values = {.codec = gs_make_codec(GS_KEY_BOOL, 1, false)},
        .scratch = scratch_of(batch),
        .result = results_of(all, set),
        .staged = delivery_of(batch, set).array,
        .overflow = gs_overflow_alarm(alarm_word_of(batch), all->request->column_count, number),
    };
    gs_series series = {0};
    if (work.output->column != GS_NO_COLUMN) {
        GS_TRY(receive(batch, set, &series));
        const bool are_bits = series.layout == GS_BITS;
        const gs_codec codec = all->request->columns[work.output->column].codec;
        work.values = (gs_values){series.values, series.validity,
                                  are_bits ? work.values.codec : codec, are_bits};
    }
    GS_TRY((all->options->wants_summaries ? gs_summarise : gs_compute_output)(&work));
    return take_rows(batch, set, &series);
}

static gs_status launch(gs_batch *batch) {
    const aggregation *all = batch->state;
    GS_TRY(batch->number == 0 ? deliver_keys(batch) : deliver_output(batch));
    const bool is_last = batch->number == all->output_count;
    return is_last ? gs_batch_report(batch, alarm_word_of(batch)) : GS_OK;
}

static const gs_option option_list[] = {
    {"keys", GS_TABLE, offsetof(gs_aggregate_options, table.keys), NULL},
    GS_OPTION(gs_aggregate_options, outputs, GS_TABLE),
    GS_OPTION(gs_aggregate_options, wants_summaries, GS_FLAG),
    {0},
};

const gs_operation gs_aggregate_operation = {
    .name = "aggregate",
    .schedule = &(const gs_schedule){prepare, plan, NULL, find, launch},
    .takes_columns = true,
    .has_cooperative_kernels = true,
    .options = option_list,
    .options_bytes = sizeof(gs_aggregate_options),
};
