// What an operation will do within a memory budget. Planning touches no GPU and no data.
#pragma once

#include <stddef.h>

typedef struct {
    const char *algorithm;
    size_t device_bytes; // Over the budget only if the job cannot fit; it is then the least needed.
    size_t batch_count;
} gs_plan;
