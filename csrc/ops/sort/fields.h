// From the fields that an operation compares to the columns that kernels read.
#pragma once

#include "csrc/engine/rows.h"
#include "kernels/records/columns.h"

// Whether the request compares its first input as a single number. That needs no columns.
bool gs_has_plain_keys(const gs_rows *rows);

size_t gs_column_count(const gs_rows *rows);

// Writes a field's columns, and returns the end of them.
gs_column *gs_list_columns(gs_column *columns, const gs_field *field, const char *records,
                           size_t record_bytes);
