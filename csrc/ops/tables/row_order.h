// The stable order of a table's rows by its keys, and the groups of rows whose keys are equal.
//
// Each key becomes plain numbers: strings their dense ranks, categories and bits their places, and
// nulls a flag before the key's own items. The sort of records then takes them all together. A lone
// key of strings needs only its own sort.
#pragma once

#include "csrc/ops/operations.h"
#include "kernels/groups/few.h"
#include "kernels/tables/keys.h"

typedef struct {
    const gs_request *request;
    gs_table_key *keys; // The caller gives each its series on the device before the sort.
    size_t key_count;
    // The records, as the sort sees them. Key i has the inputs 2 i, for its flags, and 2 i + 1.
    gs_rows rows;
    char **inputs;
    bool is_damaged; // An alarm has made the keys unsafe to read, so they all count as equal.
} gs_row_order;

// The request's key number `key`, with its series as it lies on the host.
gs_table_key gs_key_of(const gs_request *request, size_t key);

// Whether the request's keys and fields agree with its columns.
bool gs_keys_match(const gs_request *request);

// The caller supplies gs_row_order_bytes of zeroed memory on the host, for the order's arrays.
size_t gs_row_order_bytes(const gs_request *request);
gs_row_order gs_make_row_order(const gs_request *request, void *memory);

// Measures the scratch, and names the algorithm.
const char *gs_plan_row_order(const gs_row_order *order, gs_arena *scratch);

// Makes the numbers. The next two functions then need the same scratch, as it was left.
gs_status gs_read_keys(gs_row_order *order, gs_batch *batch, gs_arena scratch,
                       uint64_t *alarm_word);

// Leaves `groups->count` 0 unless the groups are few. Its table and slots must have memory.
gs_status gs_find_few_groups(const gs_row_order *order, gs_batch *batch, gs_arena scratch,
                             gs_few_groups *groups);

// Unless `groups` is NULL, it must have memory of its own, and gets the groups' heads.
gs_status gs_order_rows(const gs_row_order *order, gs_batch *batch, gs_arena scratch,
                        uint32_t *result, const gs_heads *groups);
