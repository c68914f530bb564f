#include "csrc/ops/tables/aggregation.h"

#include <stdlib.h>

#include "csrc/ops/groups/grouping.h"
#include "kernels/strings/round.h"

// Checking the request.

static bool has_values(const gs_table_column *column) {
    return column->layout == GS_BITS ||
           (column->layout == GS_FIXED && column->codec.key_bytes == column->item_bytes &&
            column->codec.kind != GS_KEY_COMPLEX);
}

static bool output_matches(const gs_aggregation *all, const gs_output *output, size_t item_bytes) {
    const gs_request *request = all->request;
    const size_t column = output->column;
    const bool is_column_right =
        column == GS_NO_COLUMN || (column >= all->key_count && column < request->column_count &&
                                   has_values(&request->columns[column]));
    if (all->options->wants_summaries) {
        return is_column_right && !gs_sorts_values(output) && item_bytes == sizeof(gs_summary);
    }
    return is_column_right && output->kind <= GS_OUTPUT_RANKS &&
           (item_bytes == 8 || (item_bytes == 4 && output->kind != GS_OUTPUT_RANKS));
}

static bool set_matches(const gs_aggregation *all, size_t set) {
    const gs_request *request = all->request;
    const gs_operand *array = gs_results_of_set(all, set);
    const gs_output *output = gs_output_of_set(all, set);
    const size_t column = gs_column_of_set(all, set);
    if (array->is_given && array->view.shape[0] != all->length) {
        return false;
    }
    if (output && !output_matches(all, output, array->is_given ? array->item_bytes : 4)) {
        return false;
    }
    if (!gs_set_takes_rows(all, set)) {
        return !output || array->is_given;
    }
    return (!output || (gs_picks_rows(output) && column != GS_NO_COLUMN)) &&
           gs_results_match(&request->columns[column], gs_inputs_of(request, column), array + 1,
                            all->length, 0);
}

static bool matches(const gs_aggregation *all) {
    const gs_request *request = all->request;
    bool is_right = all->length > 0 && all->length <= GS_MAX_STRING_ROWS &&
                    request->input_count == request->column_count * GS_COLUMN_INPUTS &&
                    request->result_count == gs_set_count(all) * GS_SET_RESULTS;
    for (size_t i = 0; is_right && i < request->column_count; i++) {
        is_right = request->columns[i].length == all->length;
    }
    for (size_t set = 0; is_right && set < gs_set_count(all); set++) {
        is_right = set_matches(all, set);
    }
    return is_right;
}

gs_status gs_prepare_aggregation(gs_request *request, void **state) {
    const size_t key_count = gs_key_count(request);
    if (key_count == 0 || !gs_keys_match(request)) {
        return gs_fail(GS_INVALID, "the keys of an aggregation do not match");
    }
    const size_t list_bytes = key_count * sizeof(size_t);
    gs_aggregation *all = *state =
        calloc(1, sizeof *all + list_bytes + gs_row_order_bytes(request));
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

gs_arrival gs_lay_out_column(const gs_aggregation *all, size_t column, gs_arena *arena) {
    return gs_lay_out_arrival(&all->request->columns[column], gs_inputs_of(all->request, column),
                              true, arena);
}

static size_t array_bytes_of(const gs_aggregation *all, size_t set) {
    const gs_operand *array = gs_results_of_set(all, set);
    const gs_output *output = gs_output_of_set(all, set);
    if (!array->is_given) {
        return sizeof(uint32_t);
    }
    const bool has_positions =
        !output || (!all->options->wants_summaries &&
                    (gs_picks_rows(output) || output->kind == GS_OUTPUT_LEADERS));
    return has_positions ? gs_position_bytes(array, all->length) : array->item_bytes;
}

gs_delivery_place gs_lay_out_delivery(const gs_aggregation *all, size_t set, gs_arena *arena) {
    const size_t bytes = array_bytes_of(all, set);
    gs_delivery_place place = {.array = {gs_arena_take(arena, all->length * bytes), bytes}};
    if (gs_set_takes_rows(all, set)) {
        place.rows =
            gs_lay_out_departure(&all->request->columns[gs_column_of_set(all, set)],
                                 gs_results_of_set(all, set) + 1, all->length, 0, 0, arena);
    }
    return place;
}

gs_groups gs_lay_out_groups(const gs_aggregation *all, gs_arena *arena) {
    gs_groups groups = {.few = {.row_count = all->length}};
    groups.few.table = gs_arena_take(arena, sizeof(gs_few_table));
    groups.sorted.order = gs_arena_take(arena, all->length * sizeof(uint32_t));
    groups.few.slots_of_rows = (uint16_t *)groups.sorted.order;
    groups.sorted.heads = gs_take_heads(arena, all->length);
    groups.sorted.starts = gs_arena_take(arena, (all->length + 1) * sizeof(uint32_t));
    return groups;
}

// Sizes each buffer for the most that passes through it.
static void lay_out_buffers(gs_aggregation *all, size_t *workspace_bytes) {
    const gs_request *request = all->request;
    for (size_t turn = 0; turn < GS_AGGREGATION_DEPTH; turn++) {
        size_t arrival_bytes = 0;
        size_t departure_bytes = 0;
        for (size_t i = all->key_count + turn; i < request->column_count;
             i += GS_AGGREGATION_DEPTH) {
            gs_arena arena = {0};
            (void)gs_lay_out_column(all, i, &arena);
            arrival_bytes = gs_max(arrival_bytes, arena.bytes);
        }
        for (size_t batch = turn; batch <= all->output_count; batch += GS_AGGREGATION_DEPTH) {
            gs_arena arena = {0};
            for (size_t set = gs_first_set_of(all, batch); set < all->key_count + batch; set++) {
                (void)gs_lay_out_delivery(all, set, &arena);
            }
            departure_bytes = gs_max(departure_bytes, arena.bytes);
        }
        all->arrivals[turn].offset = gs_workspace_add(workspace_bytes, arrival_bytes);
        all->departures[turn].offset = gs_workspace_add(workspace_bytes, departure_bytes);
    }
}

void gs_plan_aggregation(void *state, gs_plan *plan) {
    gs_aggregation *all = state;
    gs_arena arena = {0};
    all->alarm_offset = gs_workspace_add(&arena.bytes, sizeof(uint64_t));
    all->groups_offset = arena.bytes;
    (void)gs_lay_out_groups(all, &arena);
    for (size_t key = 0; key < all->key_count; key++) {
        all->key_offsets[key] = arena.bytes;
        (void)gs_lay_out_column(all, key, &arena);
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
