// Selection finds the key that a sort would put at one place in each row, in fewer passes than the
// sort. The keys must not be complex. docs/jobs.md explains the method.
#pragma once

#include "kernels/select/quantiles.h"

GS_BEGIN_C

// The blocks that share a row form a *team*, and pool their counts in the scratch. These bounds
// size the scratch, and hold on every card.
#define GS_SELECT_MAX_BLOCKS 1024
#define GS_SELECT_BYTES_PER_BLOCK 128
#define GS_SELECT_BYTES_PER_TEAM (25 << 10)

typedef struct {
    gs_codec codec;
    size_t row_count;
    size_t row_length;
    size_t min_keys_per_block; // A row is shared among blocks only if each gets this many keys.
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

// The result of splitting rows round the key at `place`. Each row lists the keys that come before
// that key, then the keys that tie with it, and then the rest. Each of the three parts keeps its
// original order.
typedef struct {
    size_t place;
    size_t length; // Only the first `length` entries of each row are written.
    void *keys;    // Either `keys` or positions.data may be NULL.
    gs_indices positions;
} gs_select_split;

cudaError_t gs_launch_select_split(const gs_selection *selection, const gs_select_split *split,
                                   cudaStream_t stream);

#define GS_SELECT_MAX_ORDERED 256

// Sorts the keys and positions that a split has written, stably and in one launch, by comparing
// every pair. The split's `length` may be up to GS_SELECT_MAX_ORDERED. Either `keys` or
// positions.data may be NULL.
cudaError_t gs_launch_order_split(const gs_selection *selection, const gs_select_split *split,
                                  void *keys, gs_indices positions, cudaStream_t stream);

// The keys must be 4 or 8 bytes wide.
cudaError_t gs_launch_select_quantiles(const gs_selection *selection, const gs_quantiles *quantiles,
                                       cudaStream_t stream);

GS_END_C
