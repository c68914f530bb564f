// Computes one output of an aggregation, from the groups and a column of values on the device.
//
// Most outputs come from each group's summary, and the rest from its sorted values. Either stays
// in the scratch, so the next output can use it if that needs the same.
#pragma once

#include "csrc/ops/operations.h"
#include "kernels/groups/statistics.h"

// Only one of the two has a count.
typedef struct {
    gs_few_groups few;
    gs_sorted_groups sorted;
} gs_groups;

static inline size_t gs_count_of(const gs_groups *groups) {
    return groups->few.count + groups->sorted.count;
}

static inline bool gs_sorts_values(const gs_output *output) {
    return output->kind >= GS_OUTPUT_MEDIAN;
}

static inline bool gs_picks_rows(const gs_output *output) {
    return output->kind >= GS_OUTPUT_LEAST && output->kind <= GS_OUTPUT_LAST;
}

// These two are for outputs that do not sort.
gs_summary_kind gs_summary_kind_of(const gs_output *output, gs_key_kind value_kind);
gs_statistic gs_statistic_of(const gs_output *output);

typedef struct {
    gs_batch *batch;
    const gs_groups *groups;
    const gs_output *output;
    const gs_output *previous; // NULL for the first.
    gs_values values;          // With an ascending codec.
    gs_arena scratch;
    // The output is written to `staged`. The work counts `result`, if only it can tell the length.
    const gs_operand *result;
    gs_indices staged;
    gs_alarm overflow;
} gs_output_work;

void gs_plan_output(const gs_output *output, size_t row_count, gs_arena *scratch);

gs_status gs_compute_output(const gs_output_work *work);

// Writes the summaries that the output would be made of.
gs_status gs_summarise(const gs_output_work *work);
