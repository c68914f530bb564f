// unique: one sort, and then a gather or a scatter for each result that is wanted.
#include "csrc/ops/jobs/grouping.h"
#include "csrc/ops/jobs/types.h"

enum { RECORDS, FIRST_POSITIONS, SIZES, GROUP_NUMBERS };

static gs_grouping lay_out(const gs_job *job, gs_arena *arena) {
    const bool wants_order =
        job->results[FIRST_POSITIONS].is_given || job->results[GROUP_NUMBERS].is_given;
    const size_t room = gs_job_row_bytes(job, &job->results[RECORDS]) / gs_job_record_bytes(job, 0);
    return gs_lay_out_grouping(job, arena, room, wants_order);
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    const gs_grouping grouping = lay_out(job, scratch);
    return gs_grouping_name(&grouping);
}

// Picks one entry of `from` for each group.
static gs_status pick(const gs_batch *batch, void *to, size_t to_bytes, const void *from,
                      size_t from_bytes, gs_indices entries) {
    gs_gather gather = gs_plain_gather(to, from, entries, batch->job->report, from_bytes);
    gather.from_length = batch->job->row_length;
    gather.to_bytes = to_bytes;
    return gs_queue_gather(gather, batch->stream);
}

static gs_status describe_groups(const gs_grouping *grouping, const gs_batch *batch) {
    const size_t record_bytes = gs_job_record_bytes(batch->job, 0);
    const gs_indices order = grouping->order;
    gs_indices firsts = gs_batch_indices(batch, FIRST_POSITIONS);
    if (!firsts.data && !grouping->is_plain) {
        firsts = (gs_indices){grouping->record_sort.words, order.index_bytes};
    }
    if (firsts.data) {
        GS_TRY(pick(batch, firsts.data, firsts.index_bytes, order.data, order.index_bytes,
                    grouping->starts));
    }
    GS_TRY(grouping->is_plain ? pick(batch, batch->results[RECORDS], record_bytes,
                                     grouping->sorted_keys, record_bytes, grouping->starts)
                              : pick(batch, batch->results[RECORDS], record_bytes, batch->inputs[0],
                                     record_bytes, firsts));
    if (!batch->results[SIZES]) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_count_members(grouping->starts, gs_batch_indices(batch, SIZES),
                                           batch->job->report, batch->stream),
                   "start counting");
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    gs_job *job = batch->job;
    gs_grouping grouping = lay_out(job, scratch);
    GS_TRY(
        gs_find_groups(&grouping, batch, ((const gs_unique_options *)job->options)->missing_tie));
    GS_TRY(gs_list_starts(&grouping, batch));
    GS_TRY(
        gs_batch_fetch(batch, &job->report, gs_group_count(&grouping.heads), sizeof job->report));
    GS_TRY(describe_groups(&grouping, batch));
    if (!batch->results[GROUP_NUMBERS]) {
        return GS_OK;
    }
    const gs_labelling labelling = {
        .kind = GS_LABEL_GROUP,
        .labels = gs_batch_indices(batch, GROUP_NUMBERS),
    };
    return gs_label_keys(&grouping, batch, labelling);
}

const gs_job_type gs_unique_job = {"gpusort.unique", plan, process};
