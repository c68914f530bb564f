// isin for columns of strings, in one batch.
#include "kernels/strings/match.h"
#include "csrc/ops/operations.h"
#include "csrc/ops/tables/arrival.h"
#include "kernels/strings/round.h"

#include <stdlib.h>

enum { TESTS, ELEMENTS, COLUMN_COUNT };

typedef struct {
    const gs_request *request;
} match_state;

typedef struct {
    uint64_t *alarm_word;
    gs_arrival columns[COLUMN_COUNT];
    void *scratch;
    char *matches;
} match_layout;

static const gs_operand *result_of(const gs_request *request) {
    return &request->operands[request->input_count];
}

static gs_status prepare(gs_request *request, void **state) {
    bool is_right = request->column_count == COLUMN_COUNT && request->result_count == 1;
    for (size_t i = 0; is_right && i < COLUMN_COUNT; i++) {
        const gs_table_column *column = &request->columns[i];
        is_right = column->layout >= GS_OFFSETS && column->length > 0 &&
                   column->length <= GS_MAX_STRING_ROWS;
    }
    if (!is_right ||
        gs_view_bytes(&result_of(request)->view) != request->columns[ELEMENTS].length) {
        return gs_fail(GS_INVALID, "the operands of a match do not agree");
    }
    match_state *match = *state = malloc(sizeof *match);
    if (!match) {
        return gs_fail_to_allocate();
    }
    match->request = request;
    return GS_OK;
}

static match_layout lay_out(const gs_request *request, gs_arena *arena) {
    match_layout layout = {.alarm_word = gs_arena_take(arena, sizeof(uint64_t))};
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        layout.columns[i] =
            gs_lay_out_arrival(&request->columns[i], gs_inputs_of(request, i), true, arena);
    }
    layout.scratch = gs_arena_take(arena, gs_match_scratch_bytes(request->columns[TESTS].length));
    layout.matches = gs_arena_take(arena, request->columns[ELEMENTS].length);
    return layout;
}

static void plan(void *state, gs_plan *plan) {
    gs_arena arena = {0};
    (void)lay_out(((const match_state *)state)->request, &arena);
    *plan = (gs_plan){.algorithm = "hash table", .workspace_bytes = arena.bytes, .batch_count = 1};
}

static void find(gs_batch *batch) {
    const match_layout layout = lay_out(batch->request, &(gs_arena){batch->workspace, 0});
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        gs_use_arrival(batch, &layout.columns[i], NULL);
    }
    gs_use_whole(batch, result_of(batch->request), layout.matches, 1, NULL);
}

static gs_status launch(gs_batch *batch) {
    const match_layout layout = lay_out(batch->request, &(gs_arena){batch->workspace, 0});
    GS_TRY(gs_clear_alarm(layout.alarm_word, batch->stream));
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        GS_TRY(
            gs_join_chunks(&layout.columns[i], gs_alarm_for(layout.alarm_word, i), batch->stream));
    }
    const gs_string_match params = {
        .tests = gs_series_of(&layout.columns[TESTS]),
        .elements = gs_series_of(&layout.columns[ELEMENTS]),
        .inverts = ((const gs_match_options *)batch->request->options)->inverts,
        .matches = (bool *)layout.matches,
        .scratch = layout.scratch,
        .alarm_word = layout.alarm_word,
    };
    GS_TRY(gs_cuda(gs_launch_match_strings(&params, batch->stream), "start matching strings"));
    return gs_batch_report(batch, layout.alarm_word);
}

static const gs_option option_list[] = {GS_OPTION(gs_match_options, inverts, GS_FLAG), {0}};

const gs_operation gs_match_operation = {
    .name = "match",
    .schedule = &(const gs_schedule){prepare, plan, NULL, find, launch},
    .takes_columns = true,
    .options = option_list,
    .options_bytes = sizeof(gs_match_options),
};
