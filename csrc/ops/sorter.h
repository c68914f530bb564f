// Chooses the kernels for sorting rows that are on the device, and holds the tuning of the sorts
// and of the jobs that are built on them.
#pragma once

#include "csrc/runtime/status.h"
#include "kernels/sort/params.h"

// gs_default_sort_tuning explains them. Tests lower them, to reach every path with small arrays.
typedef struct {
    size_t enumeration_max_keys;
    size_t network_max_length;
    size_t counting_min_length;
    size_t partition_min_length;
    size_t partition_min_keys;
    size_t radix_min_length;
    size_t wide_index_min_length;
    size_t split_min_bytes;
    size_t pack_min_bytes;
    size_t min_batch_bytes;
    size_t max_batch_bytes;
    size_t min_run_bytes;
    size_t select_min_length;
    size_t select_min_keys_per_block;
    size_t index_min_queries;
    size_t bucket_min_length;
} gs_sort_tuning;

extern const gs_sort_tuning gs_default_sort_tuning;

// For rows that cross the link, where memory is no bound.
size_t gs_preferred_batch_bytes(const gs_sort_tuning *tuning, size_t total_bytes);

typedef enum {
    GS_WANT_KEYS,
    GS_WANT_STABLE_KEYS,
    GS_WANT_INDICES,      // As narrow as the rows allow.
    GS_WANT_WIDE_INDICES, // As int64.
} gs_sort_goal;

typedef enum {
    GS_ENUMERATION_SORT,
    GS_NETWORK_SORT,
    GS_COUNTING_SORT,
    GS_PARTITION_SORT,
    GS_MERGE_SORT,
    GS_RADIX_SORT,
} gs_sort_algorithm;

typedef struct {
    gs_sort_algorithm algorithm;
    gs_codec codec;
    size_t index_bytes; // 0 when the result is keys.
    bool is_stable;
} gs_sorter;

gs_sorter gs_choose_sorter(const gs_sort_tuning *tuning, gs_codec codec, gs_sort_goal goal,
                           size_t row_count, size_t row_length);

// For indices of the caller's width: 8 bytes, or 4 if the rows allow it.
gs_sorter gs_choose_argsorter(const gs_sort_tuning *tuning, gs_codec codec, size_t index_bytes,
                              size_t row_count, size_t row_length);

const char *gs_sorter_name(const gs_sorter *sorter);

// If not, a task's `spare` may be NULL.
bool gs_sorter_needs_spare(const gs_sorter *sorter);

// If so, a task's `spare` may not be its `keys`.
bool gs_sorter_rereads_keys(const gs_sorter *sorter);

// If so, a task for indices may ask for `sorted_keys` too: of one row, if the codec has ties.
bool gs_sorter_offers_keys(const gs_sorter *sorter);

// Changes to a slower sort that never rereads keys and whose indices take less memory, if there is
// one. Returns whether it did.
bool gs_sorter_economize(gs_sorter *sorter);

// A task without its buffers.
gs_sort_params gs_sorter_params(const gs_sorter *sorter, size_t row_count, size_t row_length);

// Enough for any task of this sorter with no more rows, and none longer.
size_t gs_sorter_scratch_bytes(const gs_sorter *sorter, size_t row_count, size_t row_length);

gs_status gs_sorter_launch(const gs_sorter *sorter, const gs_sort_params *task,
                           cudaStream_t stream);
