// rankdata: a key's rank follows from where its group starts and ends.
#include "csrc/ops/jobs/grouping.h"
#include "csrc/ops/jobs/types.h"

static gs_grouping lay_out(const gs_job *job, gs_arena *arena) {
    return gs_lay_out_grouping(job, arena, job->max_batch_rows * job->row_length, true);
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    const gs_grouping grouping = lay_out(job, scratch);
    return gs_grouping_name(&grouping);
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    const gs_job *job = batch->job;
    const gs_rank_options *options = job->options;
    gs_grouping grouping = lay_out(job, scratch);
    GS_TRY(gs_find_groups(&grouping, batch, false));
    if (gs_label_needs_starts(options->kind)) {
        GS_TRY(gs_list_starts(&grouping, batch));
    }
    const gs_codec codec = job->fields->codec;
    const gs_labelling labelling = {
        .kind = options->kind,
        // SciPy ranks each NaT as a value of its own.
        .sorted_keys = gs_codec_has_ties(&codec) ? grouping.sorted_keys : NULL,
        .codec = codec,
        .omits_missing = options->omits_missing,
        .has_missing = batch->report,
        .labels = gs_batch_indices(batch, 0),
    };
    return gs_label_keys(&grouping, batch, labelling);
}

const gs_job_type gs_rank_job = {"gpusort.rankdata", plan, process};
