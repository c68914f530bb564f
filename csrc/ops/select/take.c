// take. The array is uploaded once, and the indices pass by it in batches.
#include "kernels/tables/take.h"
#include "csrc/ops/operations.h"

enum { INDICES, SOURCE };

static size_t length_of(const gs_rows *rows) {
    return rows->row_bytes[SOURCE] / gs_result_row_bytes(rows, 0);
}

static gs_indices lay_out(const gs_rows *rows, gs_arena *arena) {
    const size_t index_bytes = gs_index_bytes_for(length_of(rows));
    return (gs_indices){gs_arena_take(arena, rows->max_batch_rows * index_bytes), index_bytes};
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    (void)lay_out(rows, scratch);
    return "gather";
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    const gs_operand *given = &rows->inputs[INDICES];
    const gs_user_indices indices = {batch->inputs[INDICES], given->item_bytes,
                                     !gs_is_unsigned(given->codec.kind), length_of(rows)};
    const gs_taken_rows taken = {lay_out(rows, scratch), batch->row_count};
    const gs_alarm alarm = {batch->report, GS_BAD_INDEX};
    GS_TRY(gs_cuda(gs_launch_check_indices(taken, indices, alarm, batch->stream),
                   "start reading indices"));
    return gs_queue_gather(gs_plain_gather(batch->results[0], batch->inputs[SOURCE], taken.order,
                                           taken.count, gs_result_row_bytes(rows, 0)),
                           batch->stream);
}

const gs_row_operation gs_take_operation = {
    .base = {.name = "take", .schedule = &gs_row_schedule},
    .plan = plan,
    .process = process,
    .has_report = true,
};
