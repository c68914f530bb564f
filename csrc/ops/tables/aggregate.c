// Groups a table's rows by its keys, and computes outputs from the other columns.
//
// The first batch uploads the keys, finds the groups and delivers their keys. Each later batch
// computes one output. A column uploads during the batch before its first output, so the grouping
// is hidden behind the first column's upload, and the device never holds more than two columns.
#include "csrc/ops/tables/aggregation.h"

static gs_buffer *arrival_buffer(gs_aggregation *all, size_t column) {
    return column < all->key_count
               ? NULL
               : &all->arrivals[(column - all->key_count) % GS_AGGREGATION_DEPTH];
}

static gs_arrival arrival_of(const gs_batch *batch, size_t column) {
    gs_aggregation *all = batch->state;
    const gs_buffer *buffer = arrival_buffer(all, column);
    gs_arena arena = {batch->workspace, buffer ? buffer->offset : all->key_offsets[column]};
    return gs_lay_out_column(all, column, &arena);
}

static gs_buffer *departure_buffer(const gs_batch *batch) {
    gs_aggregation *all = batch->state;
    return &all->departures[batch->number % GS_AGGREGATION_DEPTH];
}

// A set's place depends on the sizes of the batch's earlier sets, which are counted first.
static gs_delivery_place delivery_of(const gs_batch *batch, size_t set) {
    gs_arena arena = {batch->workspace, departure_buffer(batch)->offset};
    for (size_t earlier = gs_first_set_of(batch->state, batch->number); earlier < set; earlier++) {
        (void)gs_lay_out_delivery(batch->state, earlier, &arena);
    }
    return gs_lay_out_delivery(batch->state, set, &arena);
}

static bool is_first_of_its_column(const gs_aggregation *all, size_t set) {
    return set <= all->key_count || gs_column_of_set(all, set - 1) != gs_column_of_set(all, set);
}

static void use_column(const gs_batch *batch, size_t set) {
    gs_aggregation *all = batch->state;
    const size_t column = gs_column_of_set(all, set);
    const gs_arrival arrival = arrival_of(batch, column);
    gs_use_arrival(batch, &arrival, arrival_buffer(all, column));
    // A column that is there already only keeps its buffer from the next one.
    for (size_t i = 0; i < GS_COLUMN_INPUTS && !is_first_of_its_column(all, set); i++) {
        batch->parts[column * GS_COLUMN_INPUTS + i].moves = false;
    }
}

static void find(gs_batch *batch) {
    const gs_aggregation *all = batch->state;
    gs_arena arena = {batch->workspace, departure_buffer(batch)->offset};
    for (size_t set = gs_first_set_of(all, batch->number); set < all->key_count + batch->number;
         set++) {
        if (gs_column_of_set(all, set) != GS_NO_COLUMN) {
            use_column(batch, set);
        }
        const gs_operand *array = gs_results_of_set(all, set);
        const gs_delivery_place place = gs_lay_out_delivery(all, set, &arena);
        gs_use_whole(batch, array, place.array.data,
                     gs_min(place.array.index_bytes, array->view.element_bytes),
                     departure_buffer(batch));
        if (gs_set_takes_rows(all, set)) {
            gs_use_departure(batch, &place.rows, departure_buffer(batch));
        }
    }
}

static uint64_t *alarm_word_of(const gs_batch *batch) {
    return (uint64_t *)(batch->workspace + ((const gs_aggregation *)batch->state)->alarm_offset);
}

static gs_arena scratch_of(const gs_batch *batch) {
    return (gs_arena){batch->workspace, ((const gs_aggregation *)batch->state)->scratch_offset};
}

static gs_status receive(const gs_batch *batch, size_t set, gs_series *series) {
    const size_t column = gs_column_of_set(batch->state, set);
    const gs_arrival arrival = arrival_of(batch, column);
    *series = gs_series_of(&arrival);
    return is_first_of_its_column(batch->state, set)
               ? gs_join_chunks(&arrival, gs_alarm_for(alarm_word_of(batch), column), batch->stream)
               : GS_OK;
}

static gs_status find_groups(gs_batch *batch) {
    gs_aggregation *all = batch->state;
    all->groups = gs_lay_out_groups(all, &(gs_arena){batch->workspace, all->groups_offset});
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
    const gs_aggregation *all = batch->state;
    const size_t count = gs_count_of(&all->groups);
    for (size_t set = 0; set < gs_set_count(all); set++) {
        const gs_output *output = gs_output_of_set(all, set);
        if (!output || output->kind != GS_OUTPUT_LEADERS) {
            GS_TRY(gs_batch_count(batch, gs_results_of_set(all, set), count));
        }
        if (gs_set_takes_rows(all, set)) {
            GS_TRY(gs_count_rows(batch, &all->request->columns[gs_column_of_set(all, set)],
                                 gs_results_of_set(all, set) + 1, count));
        }
    }
    return GS_OK;
}

// Takes the rows whose positions the set's array has.
static gs_status take_rows(gs_batch *batch, size_t set, const gs_series *series) {
    const gs_aggregation *all = batch->state;
    if (!gs_set_takes_rows(all, set)) {
        return GS_OK;
    }
    gs_delivery_place place = delivery_of(batch, set);
    const gs_taken_rows rows = {place.array, gs_count_of(&all->groups)};
    GS_TRY(gs_count_text(batch, &place.rows, series, rows));
    place = delivery_of(batch, set);
    return gs_take_rows(&place.rows, series, rows,
                        gs_alarm_for(alarm_word_of(batch), gs_column_of_set(all, set)),
                        batch->stream);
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
    gs_aggregation *all = batch->state;
    GS_TRY(gs_clear_alarm(alarm_word_of(batch), batch->stream));
    for (size_t key = 0; key < all->key_count; key++) {
        GS_TRY(receive(batch, key, &all->order.keys[key].series));
    }
    GS_TRY(find_groups(batch));
    GS_TRY(count_results(batch));
    for (size_t key = 0; key < all->key_count; key++) {
        if (gs_results_of_set(all, key)->is_given || gs_set_takes_rows(all, key)) {
            GS_TRY(list_first_rows(&all->groups, delivery_of(batch, key).array, batch->stream));
            GS_TRY(take_rows(batch, key, &all->order.keys[key].series));
        }
    }
    return GS_OK;
}

static gs_status deliver_output(gs_batch *batch) {
    const gs_aggregation *all = batch->state;
    const size_t number = batch->number - 1;
    const size_t set = all->key_count + number;
    gs_output_work work = {
        .batch = batch,
        .groups = &all->groups,
        .output = &all->outputs[number],
        .previous = number > 0 ? &all->outputs[number - 1] : NULL,
        .values = {.codec = gs_make_codec(GS_KEY_BOOL, 1, false)},
        .scratch = scratch_of(batch),
        .result = gs_results_of_set(all, set),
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
    const gs_aggregation *all = batch->state;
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
    .schedule =
        &(const gs_schedule){gs_prepare_aggregation, gs_plan_aggregation, NULL, find, launch},
    .takes_columns = true,
    .has_cooperative_kernels = true,
    .options = option_list,
    .options_bytes = sizeof(gs_aggregate_options),
};
