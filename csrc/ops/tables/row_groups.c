#include "csrc/ops/tables/row_groups.h"

#include "csrc/ops/groups/grouping.h"
#include "kernels/groups/distinct.h"

gs_row_groups gs_lay_out_row_groups(size_t length, gs_arena *arena) {
    uint32_t *order = gs_arena_take(arena, length * sizeof *order);
    const gs_heads heads = gs_take_heads(arena, length);
    return (gs_row_groups){order, heads, gs_take_heads(arena, length)};
}

gs_status gs_number_rows(const uint32_t *order, const gs_heads *groups, uint32_t *numbers,
                         cudaStream_t stream) {
    const gs_labelling labelling = {.kind = GS_LABEL_GROUP,
                                    .heads = *groups,
                                    .order = {(void *)order, sizeof *order},
                                    .labels = {numbers, sizeof *numbers}};
    return gs_cuda(gs_launch_label(&labelling, stream), "start labelling");
}

gs_status gs_list_distinct_rows(const gs_batch *batch, const gs_row_groups *groups, bool keeps_last,
                                uint32_t *rows, size_t *count) {
    const gs_heads *marks = &groups->marks;
    GS_TRY(gs_cuda(gs_launch_mark_distinct_rows(marks, groups->order, &groups->heads, keeps_last,
                                                batch->stream),
                   "start choosing rows"));
    GS_TRY(gs_cuda(gs_launch_list_starts(marks, (gs_indices){rows, sizeof *rows}, batch->stream),
                   "start listing rows"));
    return gs_batch_fetch(batch, count, gs_group_count(marks), sizeof *count);
}
