// partition and argpartition. Sorted rows are partitioned too, so a sort serves where it is faster.
#include "csrc/ops/jobs/key_sort.h"
#include "csrc/ops/jobs/types.h"

enum { KEYS, POSITIONS };

typedef struct {
    bool selects;
    gs_selection selection;
    gs_key_sort sort;
} partition_layout;

static partition_layout lay_out(const gs_job *job, gs_arena *arena) {
    const gs_codec codec = job->inputs[0].codec;
    const size_t index_bytes = job->results[POSITIONS].item_bytes;
    const bool is_counted = codec.key_bytes <= 2 && index_bytes == 0;
    partition_layout layout = {.selects =
                                   gs_suits_selection(job, &codec, index_bytes > 0) && !is_counted};
    if (layout.selects) {
        layout.selection = gs_lay_out_selection(job, arena, codec, 1);
    } else {
        layout.sort = gs_lay_out_key_sort(job, arena, codec, job->row_length, index_bytes);
    }
    return layout;
}

static const char *plan(const gs_job *job, gs_arena *scratch) {
    const partition_layout layout = lay_out(job, scratch);
    return layout.selects ? "selection" : gs_sorter_name(&layout.sort.sorter);
}

static gs_status process(gs_batch *batch, gs_arena *scratch) {
    const gs_job *job = batch->job;
    const partition_layout layout = lay_out(job, scratch);
    if (!layout.selects) {
        void *result = batch->results[batch->results[KEYS] ? KEYS : POSITIONS];
        return gs_sort_keys(&layout.sort, batch, batch->inputs[0], result, NULL);
    }
    const gs_partition_options *options = job->options;
    return gs_split_keys(layout.selection, batch,
                         (gs_select_split){options->place, job->row_length, batch->results[KEYS],
                                           gs_batch_indices(batch, POSITIONS)});
}

const gs_job_type gs_partition_job = {"gpusort.partition", plan, process};
