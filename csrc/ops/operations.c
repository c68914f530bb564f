#include "csrc/ops/operations.h"

#include <string.h>

static const gs_operation *const operations[] = {
    &gs_sort_operation.base,      &gs_sort_by_key_operation,   &gs_order_operation.base,
    &gs_partition_operation.base, &gs_quantile_operation.base, &gs_unique_operation.base,
    &gs_rank_operation.base,      &gs_search_operation.base,   &gs_copy_operation,
    &gs_spectra_operation,        &gs_gemm_operation,          &gs_link_operation,
    &gs_cub_operation.base,       &gs_take_operation.base,     &gs_table_operation,
    &gs_aggregate_operation,      &gs_match_operation,         &gs_rolling_operation.base,
    &gs_cast_operation.base,
};

const gs_operation *gs_operation_named(const char *name) {
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(name, operations[i]->name) == 0) {
            return operations[i];
        }
    }
    return NULL;
}
