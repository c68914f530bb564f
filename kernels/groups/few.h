// Finds the groups of equal records without a sort, provided that they are few. Each record looks
// for its group in a small hash table. If the table gets too full, the kernel gives up at once.
#pragma once

#include "kernels/records/columns.h"

GS_BEGIN_C

// A warp then has room in shared memory for a summary of each group.
#define GS_MAX_FEW_GROUPS 256
// So few of the slots are taken that most records find theirs at the first try.
#define GS_LOG_FEW_SLOTS 10
#define GS_FEW_SLOTS (1 << GS_LOG_FEW_SLOTS)
// One thread compares whole records, which would be slow for wider ones.
#define GS_MAX_FEW_COLUMNS 64

typedef struct {
    uint32_t count;                  // Of the groups. If there are too many, the rest is useless.
    uint32_t not_rows[GS_FEW_SLOTS]; // Each slot's first row with every bit flipped, or 0.
    uint8_t groups[GS_FEW_SLOTS];    // Each slot's place in the order of the records.
    uint32_t firsts[GS_MAX_FEW_GROUPS]; // Each group's first row.
} gs_few_table;

typedef struct {
    gs_few_table *table;
    uint16_t *slots_of_rows;
    size_t row_count;
    size_t count; // The caller fetches it from the table.
} gs_few_groups;

cudaError_t gs_launch_find_few_groups(const gs_few_groups *groups, const gs_records *records,
                                      cudaStream_t stream);

GS_END_C
