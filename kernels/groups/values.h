// What the kernels on groups work with: a table's rows divided into groups, and one column of
// values. A value is *missing* if it is null, NaN or NaT.
#pragma once

#include "kernels/groups/heads.h"

GS_BEGIN_C

// Rows are numbered in 30 bits, so a row's *tag* has room to say that its value is missing too.
#define GS_MISSING_TAG (UINT32_C(1) << 31)

// The rows in the order of their groups. Within a group, they keep the order that they had.
typedef struct {
    uint32_t *order;
    gs_heads heads;
    uint32_t *starts; // Each group's first place in `order`, and then the number of rows.
    size_t count;     // Of the groups.
} gs_sorted_groups;

typedef struct {
    const void *items;       // Real numbers, times or bits. If NULL, every value is 0.
    const uint8_t *validity; // A bit for each row that is not null. NULL if no row is.
    gs_codec codec;
    bool are_bits;
} gs_values;

GS_END_C
