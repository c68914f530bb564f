// Finds where one row falls in each of some sorted runs of a table on the host. That is how a merge
// cuts the runs into pieces for the GPU. It compares rows by the same rules as the kernels do.
#include <string.h>

#include "csrc/ops/sort/fields.h"
#include "csrc/ops/tables/row_order.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_strings(const gs_table_key *key, size_t a, size_t b) {
    const gs_string first = gs_string_at(&key->series, a);
    const gs_string second = gs_string_at(&key->series, b);
    int order = memcmp(first.data, second.data, gs_min(first.length, second.length));
    order = order != 0 ? COMPARE(order, 0) : COMPARE(first.length, second.length);
    return key->descending ? -order : order;
}

static int compare_field(const gs_field *field, const gs_series *series, size_t a, size_t b) {
    gs_field number = *field;
    number.count = 1;
    for (size_t i = 0; i < field->count; i++, number.offset_bytes += field->codec.key_bytes) {
        gs_column columns[2]; // A complex number has two.
        const gs_column *end =
            gs_list_columns(columns, &number, series->values, series->item_bytes);
        for (const gs_column *column = columns; column < end; column++) {
            const int order = COMPARE(gs_column_at(column, a), gs_column_at(column, b));
            if (order != 0) {
                return order;
            }
        }
    }
    return 0;
}

static int compare_in_key(const gs_request *request, size_t number, size_t a, size_t b) {
    const gs_table_key key = gs_key_of(request, number);
    const gs_layout layout = key.series.layout;
    if (layout == GS_BITS || layout == GS_CODES) {
        return COMPARE(gs_label_place(&key, gs_label_rank(&key, a)),
                       gs_label_place(&key, gs_label_rank(&key, b)));
    }
    const bool is_a_null = gs_is_null_key(&key, a);
    const bool is_b_null = gs_is_null_key(&key, b);
    if (is_a_null || is_b_null) {
        return key.nulls_first ? COMPARE(is_b_null, is_a_null) : COMPARE(is_a_null, is_b_null);
    }
    if (layout != GS_FIXED) {
        return compare_strings(&key, a, b);
    }
    int order = 0;
    for (size_t i = 0; order == 0 && i < request->field_count; i++) {
        if (request->fields[i].input == number) {
            order = compare_field(&request->fields[i], &key.series, a, b);
        }
    }
    return order;
}

// Rows that tie are in the order of their positions, as a stable merge leaves them.
static bool follows(const gs_request *request, size_t row, size_t pivot) {
    int order = 0;
    for (size_t key = 0; order == 0 && key < gs_key_count(request); key++) {
        order = compare_in_key(request, key, row, pivot);
    }
    return order != 0 ? order > 0 : row > pivot;
}

static bool lies_whole_on_host(const gs_request *request, size_t key) {
    const gs_operand *inputs = gs_inputs_of(request, key);
    const gs_table_column *column = &request->columns[key];
    return column->chunk_count == 1 && column->length == request->columns->length &&
           gs_view_is_packed(&inputs[GS_VALUES].view) && inputs[GS_VALUES].view.swap_bytes == 0 &&
           !inputs[GS_TEXT].chunks.slices;
}

gs_status gs_cut_runs(const gs_request *request, size_t pivot, const gs_run_window *windows,
                      size_t run_count, int64_t *cuts) {
    bool is_right = request->operation == &gs_table_operation && gs_key_count(request) > 0 &&
                    gs_keys_match(request) && pivot < request->columns->length;
    for (size_t key = 0; is_right && key < gs_key_count(request); key++) {
        is_right = lies_whole_on_host(request, key);
    }
    for (size_t run = 0; is_right && run < run_count; run++) {
        size_t first = windows[run].first;
        size_t end = windows[run].end;
        is_right = end <= request->columns->length;
        while (is_right && first < end) {
            const size_t middle = (first + end) / 2;
            if (follows(request, middle, pivot)) {
                end = middle;
            } else {
                first = middle + 1;
            }
        }
        cuts[run] = (int64_t)first;
    }
    return is_right ? GS_OK : gs_fail(GS_INVALID, "the runs of a table do not match");
}
