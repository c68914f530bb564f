// A request to aggregate, checked and laid out in its workspace. csrc/ops/operations.h explains its
// sets of results.
#pragma once

#include "csrc/ops/groups/outputs.h"
#include "csrc/ops/tables/arrival.h"
#include "csrc/ops/tables/departure.h"
#include "csrc/ops/tables/row_order.h"

// A column is either arriving or being read.
#define GS_AGGREGATION_DEPTH 2
// A set of results is an array, and then the rows of a column.
#define GS_SET_RESULTS (1 + GS_COLUMN_RESULTS)

typedef struct {
    const gs_request *request;
    const gs_aggregate_options *options;
    const gs_output *outputs;
    size_t output_count;
    size_t key_count;
    size_t length;
    bool sorts_values;
    gs_row_order order;
    gs_groups groups;

    size_t alarm_offset;
    size_t groups_offset;
    size_t *key_offsets;
    gs_buffer arrivals[GS_AGGREGATION_DEPTH];
    gs_buffer departures[GS_AGGREGATION_DEPTH];
    size_t scratch_offset;
} gs_aggregation;

static inline const gs_operand *gs_results_of_set(const gs_aggregation *all, size_t set) {
    return all->request->operands + all->request->input_count + set * GS_SET_RESULTS;
}

static inline const gs_output *gs_output_of_set(const gs_aggregation *all, size_t set) {
    return set < all->key_count ? NULL : &all->outputs[set - all->key_count];
}

static inline size_t gs_column_of_set(const gs_aggregation *all, size_t set) {
    return set < all->key_count ? set : gs_output_of_set(all, set)->column;
}

static inline size_t gs_set_count(const gs_aggregation *all) {
    return all->key_count + all->output_count;
}

static inline bool gs_set_takes_rows(const gs_aggregation *all, size_t set) {
    return gs_results_of_set(all, set)[1 + GS_VALUES].is_given;
}

// Batch 0 delivers the keys' sets, and each later batch one output's.
static inline size_t gs_first_set_of(const gs_aggregation *all, size_t batch) {
    return batch == 0 ? 0 : all->key_count + batch - 1;
}

// Where a set of results waits for its download.
typedef struct {
    gs_indices array; // A set that picks rows has their positions here, wanted or not.
    gs_departure rows;
} gs_delivery_place;

gs_status gs_prepare_aggregation(gs_request *request, void **state);
void gs_plan_aggregation(void *state, gs_plan *plan);

gs_groups gs_lay_out_groups(const gs_aggregation *all, gs_arena *arena);
gs_arrival gs_lay_out_column(const gs_aggregation *all, size_t column, gs_arena *arena);
gs_delivery_place gs_lay_out_delivery(const gs_aggregation *all, size_t set, gs_arena *arena);
