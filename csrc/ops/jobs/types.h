// The types of job: their arrays, their options and their reports. Most results may be left out.
#pragma once

#include "csrc/ops/jobs/job.h"
#include "kernels/groups/labels.h"
#include "kernels/select/quantiles.h"

// The stable order of each row by the fields, or the first part of it. Its results are the
// positions, and then each input in that order.
extern const gs_job_type gs_order_job;

typedef struct {
    size_t kept_length;
} gs_order_options;

// Partitions each row of plain keys. Its results are the keys and their positions, one at a time.
extern const gs_job_type gs_partition_job;

typedef struct {
    size_t place;
} gs_partition_options;

// Its options are a gs_quantiles with the fractions on the host, and without the codec and what
// concerns the result. It reports whether a result is missing because keys are.
extern const gs_job_type gs_quantile_job;

// The same answers and report, from rows that are sorted and on the host, as the result is. It
// reads only a few keys of each.
uint64_t gs_read_quantiles_on_host(gs_quantiles quantiles, const void *rows, size_t row_count,
                                   size_t row_length);

// The groups of equal records in one row. Its results are the groups' records, first positions and
// sizes, with room for as many groups as there can be, and then each record's group. It reports how
// many groups there are.
extern const gs_job_type gs_unique_job;

typedef struct {
    bool missing_tie; // For plain keys.
} gs_unique_options;

// Each record's rank in its row. It reports whether there is a NaN.
extern const gs_job_type gs_rank_job;

typedef struct {
    gs_label_kind kind;
    bool omits_missing;
} gs_rank_options;

// The place of each query, which is a row. Its inputs are the queries, the sorted array and perhaps
// the order of that. The fields are those of the type to which NumPy promotes the first two, though
// real numbers are compared exactly. It
// reports whether the order has an index out of range.
extern const gs_job_type gs_search_job;

typedef struct {
    bool passes_ties;
} gs_search_options;

// Copies each input to its result. It has no options.
extern const gs_job_type gs_copy_job;
