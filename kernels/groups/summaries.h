// A *summary* is all that a reduction needs to know of some values. Two summaries join into one, so
// the values can be taken in any division. One kernel finds each group's summary, and another turns
// the summaries into results.
//
// No sum is made with atomics. The order of the joins depends only on the data, so results have the
// same bits on every run and on every card.
#pragma once

#include "kernels/groups/few.h"
#include "kernels/groups/values.h"
#include "kernels/tables/series.h"

GS_BEGIN_C

typedef enum {
    GS_INTEGER_SUM,
    GS_FLOAT_SUM,
    GS_MOMENTS,
    // The rest pick a row. They pick one with a missing value only if there is no other.
    GS_PICK_LEAST, // In the codec's direction. Of equal values, the first.
    GS_PICK_FIRST,
    GS_PICK_LAST,
} gs_summary_kind;

// Each of the four structs is all zeros for no values.

typedef struct {
    uint64_t count;
    uint64_t low, high; // The exact sum, in two's complement.
    uint64_t unused;
} gs_integer_sum;

#define GS_SUM_SCALE 0x1p-64

typedef struct {
    uint64_t count;
    double sum;
    double error;  // What rounding has left out of `sum`.
    double scaled; // The sum times GS_SUM_SCALE, which serves if `sum` has overflowed.
} gs_float_sum;

// Measuring from one of the values keeps every digit of a small spread on a large offset.
typedef struct {
    uint64_t count;
    uint64_t origin; // One of the values, as a double or as a 64-bit integer.
    double mean;     // Less the origin.
    double squares;  // The sum of the squared distances from the mean.
} gs_moments;

// The greater of two picks is the better.
typedef struct {
    uint64_t count; // 1 if the row's value is present.
    uint64_t merit;
    uint64_t tie_break;
    uint64_t row;
} gs_pick;

typedef union {
    gs_integer_sum integer_sum;
    gs_float_sum float_sum;
    gs_moments moments;
    gs_pick pick;
} gs_summary;

typedef struct {
    gs_summary_kind kind;
    gs_values values;
    void *summaries; // One for each group.
    void *scratch;
} gs_summarising;

size_t gs_span_scratch_bytes(size_t row_count);
cudaError_t gs_launch_summarise_sorted(const gs_summarising *params, const gs_sorted_groups *groups,
                                       cudaStream_t stream);

size_t gs_table_scratch_bytes(size_t row_count);
cudaError_t gs_launch_summarise_few(const gs_summarising *params, const gs_few_groups *groups,
                                    cudaStream_t stream);

GS_END_C
