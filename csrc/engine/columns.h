// Turns a table's column, which may be in many chunks, into operands of a request.
//
// Each of the column's buffers is one operand, whose chunks are put end to end as they upload. So
// no column is copied on the host. A last operand, the *directory*, tells the kernels where each
// chunk has landed.
#pragma once

#include "csrc/engine/operand.h"
#include "csrc/runtime/status.h"
#include "kernels/tables/join.h"

// A column's inputs, in order. Its results are the first three.
enum { GS_VALUES, GS_VALIDITY, GS_TEXT, GS_DIRECTORY, GS_COLUMN_INPUTS };
enum { GS_COLUMN_RESULTS = GS_DIRECTORY };

typedef struct {
    char *data; // NULL if there is no such buffer.
    size_t bytes;
} gs_bytes;

// `length` rows of some buffers, from row `first` on.
typedef struct {
    size_t length;
    size_t first;
    gs_bytes validity;
    gs_bytes values;
    // Among the column's texts. Offsets point into one, and views into any number.
    size_t first_text;
    size_t text_count;
} gs_chunk;

typedef struct {
    gs_layout layout;
    size_t item_bytes;
    gs_codec codec; // Ascending, if the items are numbers.
    size_t length;
    size_t chunk_count;
    // On the host. It is a gs_chunk_place for each chunk, and then the `text_starts` of a series.
    gs_chunk_place *directory;
    gs_slice *slices; // For the excerpts of the column's operands.
} gs_table_column;

// Fills in `inputs`, and `column` from its `length` on. No chunk may be empty. If the values are
// already given as an operand, the chunks' own are not read. Free the column after a failure too.
gs_status gs_describe_column(gs_table_column *column, const gs_chunk *chunks, const gs_bytes *texts,
                             size_t text_count, gs_operand *inputs);
void gs_free_column(const gs_table_column *column);

// The bytes of an input once they are on the device.
size_t gs_uploaded_bytes(const gs_operand *input);

// Returns the series of a column that is one chunk from row 0, where it lies on the host.
gs_series gs_series_on_host(const gs_table_column *column, const gs_operand *inputs);
