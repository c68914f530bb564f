// Selection: finding the key that a sort would put at one place in each row, without the sort. It
// takes keys that are not complex. docs/jobs.md explains it.
#pragma once

#include "kernels/select/quantiles.h"

GS_BEGIN_C

// Blocks that share a row meet in the scratch. These bounds on it hold on every card.
#define GS_SELECT_MAX_BLOCKS 1024
#define GS_SELECT_BYTES_PER_BLOCK 128
#define GS_SELECT_BYTES_PER_TEAM (25 << 10)

typedef struct {
    gs_codec codec;
    size_t row_count;
    size_t row_length;
    size_t min_keys_per_block; // A row is shared among blocks only if each gets so many.
    const void *keys;
    void *scratch;
} gs_selection;

GS_INLINE size_t gs_selection_scratch_bytes(const gs_selection *selection, size_t places_per_row) {
    const size_t searches = selection->row_count * places_per_row;
    const size_t teams = searches < GS_SELECT_MAX_BLOCKS / 2 ? searches : GS_SELECT_MAX_BLOCKS / 2;
    return selection->row_length < 2 * selection->min_keys_per_block
               ? 0
               : (size_t)GS_SELECT_MAX_BLOCKS * GS_SELECT_BYTES_PER_BLOCK +
                     teams * GS_SELECT_BYTES_PER_TEAM;
}

// Each row's keys that come before the one at `place`, then those that tie with it, and then the
// rest. Each of the three keeps the order that it had.
typedef struct {
    size_t place;
    size_t length; // Only so many of each row are written.
    void *keys;    // This or the next may have no data.
    gs_indices positions;
} gs_select_split;

cudaError_t gs_launch_select_split(const gs_selection *selection, const gs_select_split *split,
                                   cudaStream_t stream);

// For keys of 4 or 8 bytes.
cudaError_t gs_launch_select_quantiles(const gs_selection *selection, const gs_quantiles *quantiles,
                                       cudaStream_t stream);

GS_END_C
