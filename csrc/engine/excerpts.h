// Lets an operation work through one row on the host that is too long for the device.
//
// Each batch is an *excerpt*: slices of the long row, put end to end as they upload, which the
// operation takes for a row of its own. Some stretch of that row's results is then delivered.
// Cutting the long row into sorted runs takes one slice to an excerpt, and merging runs takes one
// slice from each of them.
#pragma once

#include "csrc/runtime/staging_copy.h"

// In records.
typedef struct {
    size_t skipped; // At the start of the excerpt's results.
    size_t length;
    size_t destination; // In the results on the host.
} gs_delivery;

typedef struct {
    size_t count;
    size_t slice_count; // In each excerpt. Together they are as long as the request's row.
    const gs_slice *slices;
    const gs_delivery *deliveries;
    size_t input_length;  // Of the inputs on the host, in any shape.
    size_t kept_length;   // Of an excerpt's results.
    size_t result_length; // Of the results on the host, along their first dimension.
} gs_excerpts;

static inline const gs_slice *gs_slices_of(const gs_excerpts *excerpts, size_t number) {
    return excerpts->slices + number * excerpts->slice_count;
}

// Whether each excerpt has `row_length` records, and every slice and delivery is within bounds.
bool gs_excerpts_are_valid(const gs_excerpts *excerpts, size_t row_length);
