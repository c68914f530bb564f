// rankdata: a key's rank follows from where its group starts and ends.
#include "csrc/ops/groups/grouping.h"
#include "csrc/ops/operations.h"

static gs_grouping lay_out(const gs_rows *rows, gs_arena *arena) {
    return gs_lay_out_grouping(rows, arena, rows->max_batch_rows * rows->row_length, true);
}

static const char *plan(const gs_rows *rows, gs_arena *scratch) {
    const gs_grouping grouping = lay_out(rows, scratch);
    return gs_grouping_name(&grouping);
}

static gs_status process(gs_row_batch *batch, gs_arena *scratch) {
    const gs_rows *rows = batch->rows;
    const gs_rank_options *options = rows->options;
    gs_grouping grouping = lay_out(rows, scratch);
    GS_TRY(gs_find_groups(&grouping, batch, false));
    if (gs_label_needs_starts(options->method)) {
        GS_TRY(gs_list_starts(&grouping, batch));
    }
    const gs_codec codec = rows->fields->codec;
    const gs_labelling labelling = {
        .kind = options->method,
        // SciPy ranks each NaT as a value of its own.
        .sorted_keys = gs_codec_has_ties(&codec) ? grouping.sorted_keys : NULL,
        .codec = codec,
        .omits_missing = options->omits_missing,
        .has_missing = batch->report,
        .labels = gs_result_indices(batch, 0),
    };
    return gs_label_keys(&grouping, batch, labelling);
}

static const char *const methods[] = {
    [GS_LABEL_AVERAGE] = "average", [GS_LABEL_MIN] = "min",         [GS_LABEL_MAX] = "max",
    [GS_LABEL_DENSE] = "dense",     [GS_LABEL_ORDINAL] = "ordinal", NULL,
};

static const gs_option option_list[] = {
    GS_CHOICE_OPTION(gs_rank_options, method, methods),
    GS_OPTION(gs_rank_options, omits_missing, GS_FLAG),
    {0},
};

const gs_row_operation gs_rank_operation = {
    .base = {.name = "rank",
             .schedule = &gs_row_schedule,
             .has_cooperative_kernels = true,
             .options = option_list,
             .options_bytes = sizeof(gs_rank_options)},
    .plan = plan,
    .process = process,
    .has_report = true,
};
