// Chooses the kernels for sorting rows that are on the device, and holds the tuning of the sorts
// and of the operations that are built on them.
#pragma once

#include "csrc/runtime/status.h"
#include "kernels/sort/params.h"

// gs_sort_tuning explains them. Only tests change them, to reach every path with few keys.
typedef struct {
    size_t enumeration_max_keys;
    size_t network_max_length;
    size_t counting_min_length;
    size_t counting_min_keys;
    size_t partition_min_length;
    size_t partition_min_keys;
    size_t radix_min_length;
    size_t complex_min_length;
    size_t carry_min_bytes;
    size_t split_min_bytes;
    size_t select_min_length;
    size_t select_min_narrow_keys;
    size_t select_min_keys_per_block;
    size_t index_min_queries;
    size_t bucket_min_length;
    size_t max_few_groups;
    size_t max_rolling_keys;
} gs_sort_thresholds;

extern gs_sort_thresholds gs_sort_tuning;

typedef enum {
    GS_ENUMERATION_SORT,
    GS_NETWORK_SORT,
    GS_COUNTING_SORT,
    GS_PARTITION_SORT,
    GS_MERGE_SORT,
    GS_RADIX_SORT,
    GS_COMPLEX_SORT,
} gs_sort_algorithm;

typedef struct {
    gs_sort_algorithm algorithm;
    gs_sort_algorithm leanest; // What gs_sorter_economize changes to.
    gs_codec codec;
    size_t index_bytes; // 0 when the result is keys.
    bool is_stable;
} gs_sorter;

// For sorted keys.
gs_sorter gs_choose_sorter(gs_codec codec, bool is_stable, size_t row_count, size_t row_length);

// For indices of the caller's width: 8 bytes, or 4 if the rows allow it.
gs_sorter gs_choose_argsorter(gs_codec codec, size_t index_bytes, size_t row_count,
                              size_t row_length);

const char *gs_sorter_name(const gs_sorter *sorter);

// If not, a sort's `spare` may be NULL.
bool gs_sorter_needs_spare(const gs_sorter *sorter);

// If so, a sort's `spare` may not be its `keys`.
bool gs_sorter_rereads_keys(const gs_sorter *sorter);

// If so, an argsort may ask for `sorted_keys` too: of one row, if the codec has ties.
bool gs_sorter_offers_keys(const gs_sorter *sorter);

// Changes to a slower sort that never rereads keys and takes less memory, if there is one. Returns
// whether it did.
bool gs_sorter_economize(gs_sorter *sorter);

// The kernels' parameters, without their buffers.
gs_sort_params gs_sorter_params(const gs_sorter *sorter, size_t row_count, size_t row_length);

// Enough for any sort by this sorter with no more rows, and none longer.
size_t gs_sorter_scratch_bytes(const gs_sorter *sorter, size_t row_count, size_t row_length);

gs_status gs_sorter_launch(const gs_sorter *sorter, const gs_sort_params *params,
                           cudaStream_t stream);
