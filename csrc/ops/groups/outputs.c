#include "csrc/ops/groups/outputs.h"

#include "csrc/ops/groups/grouping.h"
#include "csrc/ops/groups/segment_sort.h"
#include "kernels/groups/ordered.h"

static size_t row_count_of(const gs_output_work *work) {
    return work->groups->few.row_count;
}

static gs_values directed_values(const gs_output_work *work) {
    gs_values values = work->values;
    values.codec =
        gs_make_codec(values.codec.kind, values.codec.key_bytes, work->output->descending);
    return values;
}

// Outputs that are made of summaries.

gs_summary_kind gs_summary_kind_of(const gs_output *output, gs_key_kind value_kind) {
    switch (output->kind) {
    case GS_OUTPUT_VARIANCE:
    case GS_OUTPUT_DEVIATION:
        return GS_MOMENTS;
    case GS_OUTPUT_LEAST:
        return GS_PICK_LEAST;
    case GS_OUTPUT_FIRST:
        return GS_PICK_FIRST;
    case GS_OUTPUT_LAST:
        return GS_PICK_LAST;
    default:
        return gs_is_float(value_kind) ? GS_FLOAT_SUM : GS_INTEGER_SUM;
    }
}

gs_statistic gs_statistic_of(const gs_output *output) {
    static const gs_statistic statistics[] = {
        [GS_OUTPUT_COUNT] = GS_STATISTIC_COUNT,
        [GS_OUTPUT_SUM] = GS_STATISTIC_SUM,
        [GS_OUTPUT_MEAN] = GS_STATISTIC_MEAN,
        [GS_OUTPUT_VARIANCE] = GS_STATISTIC_VARIANCE,
        [GS_OUTPUT_DEVIATION] = GS_STATISTIC_DEVIATION,
    };
    return gs_picks_rows(output) ? GS_STATISTIC_ROW : statistics[output->kind];
}

// Whether the previous output has left in the scratch what this one needs.
static bool is_prepared(const gs_output_work *work) {
    const gs_output *output = work->output;
    const gs_output *previous = work->previous;
    const gs_key_kind kind = work->values.codec.kind;
    return previous && previous->column == output->column &&
           previous->descending == output->descending &&
           gs_sorts_values(previous) == gs_sorts_values(output) &&
           gs_summary_kind_of(previous, kind) == gs_summary_kind_of(output, kind);
}

static gs_summarising lay_out_summaries(size_t row_count, gs_arena *arena) {
    void *scratch = gs_arena_take(
        arena, gs_max(gs_span_scratch_bytes(row_count), gs_table_scratch_bytes(row_count)));
    return (gs_summarising){.summaries = gs_arena_take(arena, row_count * sizeof(gs_summary)),
                            .scratch = scratch};
}

static gs_status summarise(const gs_output_work *work, gs_summarising params) {
    const gs_groups *groups = work->groups;
    params.kind = gs_summary_kind_of(work->output, work->values.codec.kind);
    params.values = directed_values(work);
    return gs_cuda(groups->few.count > 0
                       ? gs_launch_summarise_few(&params, &groups->few, work->batch->stream)
                       : gs_launch_summarise_sorted(&params, &groups->sorted, work->batch->stream),
                   "start summarising groups");
}

gs_status gs_summarise(const gs_output_work *work) {
    gs_arena scratch = work->scratch;
    gs_summarising params = lay_out_summaries(row_count_of(work), &scratch);
    params.summaries = work->staged.data;
    return summarise(work, params);
}

static gs_status compute_from_summaries(const gs_output_work *work) {
    gs_arena scratch = work->scratch;
    const gs_summarising params = lay_out_summaries(row_count_of(work), &scratch);
    GS_TRY(is_prepared(work) ? GS_OK : summarise(work, params));
    const gs_finishing finishing = {
        .statistic = gs_statistic_of(work->output),
        .kind = work->values.codec.kind,
        .summaries = params.summaries,
        .group_count = gs_count_of(work->groups),
        .results = work->staged,
    };
    return gs_cuda(gs_launch_finish_summaries(&finishing, work->overflow, work->batch->stream),
                   "start finishing groups");
}

// Outputs that are read from sorted values.

typedef struct {
    gs_segment_sort sort;
    gs_heads marks;
    // For ranks.
    uint32_t *tie_starts;
    uint32_t *rows;
    uint32_t *labels;
    void *label_scratch;
} ordered_layout;

static ordered_layout lay_out_ordered(size_t count, gs_arena *arena) {
    ordered_layout layout = {.sort = gs_lay_out_segment_sort(count, arena)};
    gs_arena afterwards = layout.sort.afterwards;
    layout.marks = gs_take_heads(&afterwards, count);
    layout.tie_starts = gs_arena_take(&afterwards, (count + 1) * sizeof(uint32_t));
    layout.rows = gs_arena_take(&afterwards, count * sizeof(uint32_t));
    layout.labels = gs_arena_take(&afterwards, count * sizeof(uint32_t));
    if (count >= gs_sort_tuning.bucket_min_length) {
        layout.label_scratch = gs_arena_take(&afterwards, gs_label_scratch_bytes(count));
    }
    arena->bytes = gs_max(arena->bytes, afterwards.bytes);
    return layout;
}

static gs_status read_quantiles(const gs_output_work *work, const gs_ordered_groups *ordered) {
    const gs_blend blend = {work->values.codec, work->output->fraction,
                            work->output->kind == GS_OUTPUT_MEDIAN, work->staged.index_bytes};
    return gs_cuda(
        gs_launch_group_quantiles(ordered, &blend, work->staged.data, work->batch->stream),
        "start reading quantiles");
}

static gs_status list_leaders(const gs_output_work *work, const gs_ordered_groups *ordered) {
    cudaStream_t stream = work->batch->stream;
    uint64_t count = 0;
    GS_TRY(gs_cuda(gs_launch_mark_leaders(ordered, work->output->parameter, stream),
                   "start choosing rows"));
    GS_TRY(
        gs_cuda(gs_launch_list_marked_rows(ordered, work->staged, stream), "start listing rows"));
    GS_TRY(gs_batch_fetch(work->batch, &count, gs_group_count(&ordered->marks), sizeof count));
    return gs_batch_count(work->batch, work->result, count);
}

static gs_status rank(const gs_output_work *work, const gs_ordered_groups *ordered,
                      const ordered_layout *layout) {
    cudaStream_t stream = work->batch->stream;
    const gs_labelling ties = {.kind = (gs_label_kind)work->output->parameter,
                               .heads = ordered->marks,
                               .starts = {layout->tie_starts, sizeof(uint32_t)}};
    if (gs_label_needs_starts(ties.kind)) {
        GS_TRY(
            gs_cuda(gs_launch_list_starts(&ties.heads, ties.starts, stream), "start listing ties"));
    }
    GS_TRY(gs_cuda(gs_launch_rank_in_groups(ordered, &ties, layout->rows, layout->labels, stream),
                   "start ranking"));
    const gs_labelling delivery = {.kind = GS_LABEL_GIVEN,
                                   .heads = ordered->marks,
                                   .order = {layout->rows, sizeof(uint32_t)},
                                   .given = layout->labels,
                                   .labels = work->staged,
                                   .scratch = layout->label_scratch};
    return gs_cuda(gs_launch_label(&delivery, stream), "start labelling");
}

static gs_status compute_from_sorted_values(const gs_output_work *work) {
    gs_arena scratch = work->scratch;
    const ordered_layout layout = lay_out_ordered(row_count_of(work), &scratch);
    const gs_ordered_groups ordered = {work->groups->sorted, layout.sort.sorted, layout.marks};
    if (!is_prepared(work)) {
        const gs_values values = directed_values(work);
        GS_TRY(gs_sort_segments(&layout.sort, work->batch, &ordered.groups, &values));
    }
    const uint64_t kind = work->output->kind;
    if (kind == GS_OUTPUT_LEADERS) {
        return list_leaders(work, &ordered);
    }
    if (kind == GS_OUTPUT_MEDIAN || kind == GS_OUTPUT_QUANTILE) {
        return read_quantiles(work, &ordered);
    }
    GS_TRY(gs_cuda(gs_launch_mark_ties(&ordered, work->batch->stream), "start finding ties"));
    return kind == GS_OUTPUT_RANKS
               ? rank(work, &ordered, &layout)
               : gs_cuda(gs_launch_count_distinct(&ordered, work->staged, work->batch->stream),
                         "start counting");
}

void gs_plan_output(const gs_output *output, size_t row_count, gs_arena *scratch) {
    if (gs_sorts_values(output)) {
        (void)lay_out_ordered(row_count, scratch);
    } else {
        (void)lay_out_summaries(row_count, scratch);
    }
}

gs_status gs_compute_output(const gs_output_work *work) {
    return (gs_sorts_values(work->output) ? compute_from_sorted_values
                                          : compute_from_summaries)(work);
}
