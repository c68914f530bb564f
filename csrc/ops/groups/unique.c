// unique: one sort, a count of the groups, and a gather or a scatter for each result that is
// wanted.
#include "csrc/ops/groups/grouping.h"
#include "csrc/ops/operations.h"

enum { RECORDS, FIRST_POSITIONS, SIZES, GROUP_NUMBERS };

static gs_grouping lay_out(const gs_rows *rows, gs_arena *arena) {
    const bool wants_order =
        rows->results[FIRST_POSITIONS].is_given || rows->results[GROUP_NUMBERS].is_given;
    const size_t room = gs_result_row_bytes(rows, RECORDS) / gs_record_bytes(rows, 0);
    return gs_lay_out_grouping(rows, arena, room, wants_order);
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const gs_grouping grouping = lay_out(rows, scratch);
    return gs_grouping_name(&grouping);
}

// Picks one entry of `from` for each group.
static gs_status pick(const gs_row_batch *batch, void *to, size_t to_bytes, const void *from,
                      size_t from_bytes, gs_indices entries, size_t count) {
    gs_gather gather = gs_plain_gather(to, from, entries, count, from_bytes);
    gather.from_length = batch->rows->row_length;
    gather.to_bytes = to_bytes;
    return gs_queue_gather(gather, batch->stream);
}

static gs_status describe_groups(const gs_grouping *grouping, const gs_row_batch *batch,
                                 size_t count) {
    const size_t record_bytes = gs_record_bytes(batch->rows, 0);
    const gs_indices order = grouping->order;
    gs_indices firsts = gs_result_indices(batch, FIRST_POSITIONS);
    if (!firsts.data && !grouping->is_plain) {
        firsts = (gs_indices){grouping->record_sort.words, order.index_bytes};
    }
    if (firsts.data) {
        GS_TRY(pick(batch, firsts.data, firsts.index_bytes, order.data, order.index_bytes,
                    grouping->starts, count));
    }
    GS_TRY(grouping->is_plain ? pick(batch, batch->results[RECORDS], record_bytes,
                                     grouping->sorted_keys, record_bytes, grouping->starts, count)
                              : pick(batch, batch->results[RECORDS], record_bytes, batch->inputs[0],
                                     record_bytes, firsts, count));
    if (!batch->results[SIZES]) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_count_members(grouping->starts, gs_result_indices(batch, SIZES), count,
                                           batch->stream),
                   "start counting");
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    gs_grouping grouping = lay_out(rows, scratch);
    GS_TRY(
        gs_find_groups(&grouping, batch, ((const gs_unique_options *)rows->options)->missing_tie));
    GS_TRY(gs_list_starts(&grouping, batch));
    uint64_t count = 0;
    GS_TRY(gs_batch_fetch(batch->base, &count, gs_group_count(&grouping.heads), sizeof count));
    GS_TRY(gs_rows_count(batch, count));
    GS_TRY(describe_groups(&grouping, batch, count));
    if (!batch->results[GROUP_NUMBERS]) {
        return GS_OK;
    }
    const gs_labelling labelling = {
        .kind = GS_LABEL_GROUP,
        .labels = gs_result_indices(batch, GROUP_NUMBERS),
    };
    return gs_label_keys(&grouping, batch, labelling);
}

static const gs_option option_list[] = {
    GS_OPTION(gs_unique_options, missing_tie, GS_FLAG),
    {0},
};

const gs_row_operation gs_unique_operation = {
    .base = {.name = "unique",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_unique_options)},
    .plan = plan,
    .process = process,
};
