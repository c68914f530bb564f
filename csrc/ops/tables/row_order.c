#include "csrc/ops/tables/row_order.h"

#include "csrc/ops/sort/fields.h"
#include "csrc/ops/sort/record_sort.h"
#include "csrc/ops/tables/row_groups.h"
#include "csrc/ops/tables/string_sort.h"

static const gs_table_options *options_of(const gs_request *request) {
    return request->options;
}

gs_table_key gs_key_of(const gs_request *request, size_t key) {
    const gs_table_options *options = options_of(request);
    const gs_key_rule *rule = (const gs_key_rule *)options->keys.data + key;
    const gs_table_column *column = &request->columns[key];
    return (gs_table_key){
        .series = gs_series_on_host(column, gs_inputs_of(request, key)),
        .descending = rule->descending,
        .nulls_first = options->nulls_first,
        .missing_is_null = rule->missing_is_null,
        .codec = column->codec,
    };
}

static bool has_strings(const gs_table_key *key) {
    return key->series.layout >= GS_OFFSETS;
}

// NaN and NaT come last by themselves.
static bool needs_flags(const gs_table_key *key) {
    return key->series.layout == GS_FIXED &&
           (key->series.validity || (key->missing_is_null && key->nulls_first));
}

static bool is_lone_string(const gs_row_order *order) {
    return order->key_count == 1 && has_strings(order->keys);
}

bool gs_keys_match(const gs_request *request) {
    const size_t key_count = gs_key_count(request);
    bool is_right = key_count <= request->column_count;
    size_t field = 0;
    for (size_t i = 0; is_right && i < key_count; i++) {
        const gs_table_column *column = &request->columns[i];
        const size_t first_field = field;
        for (; field < request->field_count && request->fields[field].input == i; field++) {
            const gs_field *own = &request->fields[field];
            is_right &= own->offset_bytes + own->count * own->codec.key_bytes <= column->item_bytes;
        }
        const bool needs_codec =
            column->layout == GS_CODES || gs_key_of(request, i).missing_is_null;
        is_right &= (field > first_field) == (column->layout == GS_FIXED) &&
                    (!needs_codec || column->codec.key_bytes == column->item_bytes);
    }
    return is_right && field == request->field_count;
}

size_t gs_row_order_bytes(const gs_request *request) {
    const size_t key_count = gs_key_count(request);
    return key_count * (sizeof(gs_table_key) + 2 * sizeof(size_t) + 2 * sizeof(char *)) +
           (key_count + request->field_count) * sizeof(gs_field);
}

static gs_field unsigned_field(size_t input, size_t bytes) {
    return (gs_field){
        .input = input, .count = 1, .codec = gs_make_codec(GS_KEY_UNSIGNED, bytes, false)};
}

gs_row_order gs_make_row_order(const gs_request *request, void *memory) {
    const size_t key_count = gs_key_count(request);
    const size_t length = request->columns->length;
    gs_table_key *keys = memory;
    size_t *row_bytes = (size_t *)(keys + key_count);
    char **inputs = (char **)(row_bytes + 2 * key_count);
    gs_field *fields = (gs_field *)(inputs + 2 * key_count);
    size_t field_count = 0;
    const gs_field *given = request->fields;
    for (size_t i = 0; i < key_count; i++) {
        keys[i] = gs_key_of(request, i);
        const bool is_fixed = keys[i].series.layout == GS_FIXED;
        row_bytes[2 * i] = needs_flags(&keys[i]) ? length : 0;
        row_bytes[2 * i + 1] = length * (is_fixed ? keys[i].series.item_bytes : sizeof(uint32_t));
        if (needs_flags(&keys[i])) {
            fields[field_count++] = unsigned_field(2 * i, 1);
        }
        if (!is_fixed) {
            fields[field_count++] = unsigned_field(2 * i + 1, sizeof(uint32_t));
        }
        for (; given < request->fields + request->field_count && given->input == i; given++) {
            fields[field_count] = *given;
            fields[field_count++].input = 2 * i + 1;
        }
    }
    const gs_rows rows = {.fields = fields,
                          .field_count = field_count,
                          .row_count = 1,
                          .row_length = length,
                          .row_bytes = row_bytes,
                          .max_batch_rows = 1};
    return (gs_row_order){request, keys, key_count, rows, inputs, false};
}

// The two sorts run one after the other, so they share their memory.
typedef struct {
    gs_string_sort strings;
    uint32_t *string_order;
    gs_record_sort records;
} order_layout;

static order_layout lay_out(const gs_row_order *order, gs_arena *arena) {
    const gs_rows *rows = &order->rows;
    bool sorts_strings = false;
    for (size_t i = 0; i < order->key_count && !is_lone_string(order); i++) {
        const gs_table_key *key = &order->keys[i];
        order->inputs[2 * i] = gs_arena_take(arena, rows->row_bytes[2 * i]);
        order->inputs[2 * i + 1] = key->series.layout == GS_FIXED
                                       ? key->series.values
                                       : gs_arena_take(arena, rows->row_bytes[2 * i + 1]);
        sorts_strings |= has_strings(key);
    }
    order_layout layout = {0};
    gs_arena overlay = *arena;
    if (sorts_strings) {
        layout.string_order = gs_arena_take(&overlay, rows->row_length * sizeof(uint32_t));
    }
    if (sorts_strings || is_lone_string(order)) {
        layout.strings = gs_lay_out_string_sort(rows, &overlay);
    }
    if (!is_lone_string(order)) {
        layout.records = gs_lay_out_record_sort(rows, arena);
    }
    arena->bytes = gs_max(arena->bytes, overlay.bytes);
    return layout;
}

const char *gs_plan_row_order(const gs_row_order *order, gs_arena *scratch) {
    (void)lay_out(order, scratch);
    return is_lone_string(order) ? "string sort" : "table sort";
}

static gs_status make_numbers(const gs_row_order *order, const order_layout *layout,
                              const gs_row_batch *batch, size_t i, gs_alarm alarm) {
    const gs_table_key *key = &order->keys[i];
    uint32_t *numbers = (uint32_t *)order->inputs[2 * i + 1];
    if (has_strings(key)) {
        gs_heads groups;
        GS_TRY(gs_order_strings(&layout->strings, batch, key, layout->string_order, &groups));
        return gs_number_rows(layout->string_order, &groups, numbers, batch->stream);
    }
    if (key->series.layout != GS_FIXED) {
        return gs_cuda(gs_launch_place_labels(numbers, key, alarm, batch->stream),
                       "start reading categories");
    }
    if (order->rows.row_bytes[2 * i] == 0) {
        return GS_OK;
    }
    return gs_cuda(gs_launch_flag_nulls((uint8_t *)order->inputs[2 * i], key, batch->stream),
                   "start reading nulls");
}

// Only offsets are unsafe to read after an alarm.
static gs_status check_offsets(const gs_row_order *order, const gs_batch *batch,
                               const uint64_t *alarm_word, uint64_t *cause) {
    bool has_offsets = false;
    for (size_t i = 0; i < order->key_count; i++) {
        has_offsets |= order->keys[i].series.layout == GS_OFFSETS;
    }
    return has_offsets ? gs_batch_fetch(batch, cause, alarm_word, sizeof *cause) : GS_OK;
}

static gs_row_batch records_of(const gs_row_order *order, gs_batch *batch) {
    return (gs_row_batch){.base = batch,
                          .rows = &order->rows,
                          .row_count = 1,
                          .inputs = order->inputs,
                          .stream = batch->stream};
}

gs_status gs_read_keys(gs_row_order *order, gs_batch *batch, gs_arena scratch,
                       uint64_t *alarm_word) {
    uint64_t cause = 0;
    GS_TRY(check_offsets(order, batch, alarm_word, &cause));
    order->is_damaged = cause != 0;
    const order_layout layout = lay_out(order, &scratch);
    const gs_row_batch records = records_of(order, batch);
    for (size_t i = 0; i < order->key_count && !order->is_damaged && !is_lone_string(order); i++) {
        GS_TRY(make_numbers(order, &layout, &records, i, gs_alarm_for(alarm_word, i)));
    }
    return GS_OK;
}

gs_status gs_find_few_groups(const gs_row_order *order, gs_batch *batch, gs_arena scratch,
                             gs_few_groups *groups) {
    groups->count = 0;
    if (order->is_damaged || is_lone_string(order) ||
        gs_column_count(&order->rows) > GS_MAX_FEW_COLUMNS) {
        return GS_OK;
    }
    const order_layout layout = lay_out(order, &scratch);
    const gs_row_batch rows = records_of(order, batch);
    gs_records records;
    uint32_t count = 0;
    GS_TRY(gs_describe_records(&layout.records, &rows, &records));
    GS_TRY(gs_cuda(gs_launch_find_few_groups(groups, &records, batch->stream),
                   "start finding groups"));
    GS_TRY(gs_batch_fetch(batch, &count, &groups->table->count, sizeof count));
    groups->count = count <= gs_min(gs_sort_tuning.max_few_groups, GS_MAX_FEW_GROUPS) ? count : 0;
    return GS_OK;
}

static gs_status make_one_group(uint32_t *result, size_t length, const gs_heads *groups,
                                cudaStream_t stream) {
    GS_TRY(gs_cuda(cudaMemsetAsync(result, 0, length * sizeof *result, stream), "clear memory"));
    const gs_codec codec = gs_make_codec(GS_KEY_UNSIGNED, sizeof *result, false);
    return groups ? gs_cuda(gs_launch_mark_heads(groups, &codec, result, true, stream),
                            "start finding groups")
                  : GS_OK;
}

gs_status gs_order_rows(const gs_row_order *order, gs_batch *batch, gs_arena scratch,
                        uint32_t *result, const gs_heads *groups) {
    const size_t length = order->rows.row_length;
    if (order->is_damaged) {
        return make_one_group(result, length, groups, batch->stream);
    }
    const order_layout layout = lay_out(order, &scratch);
    gs_row_batch records = records_of(order, batch);
    gs_heads heads = {0};
    if (is_lone_string(order)) {
        GS_TRY(gs_order_strings(&layout.strings, &records, order->keys, result,
                                groups ? &heads : NULL));
    } else {
        gs_indices found;
        GS_TRY(gs_sort_records(&layout.records, &records, &found, groups ? &heads : NULL, true));
        GS_TRY(gs_copy_indices((gs_indices){result, sizeof *result}, found, length, batch->stream));
    }
    return groups ? gs_cuda(cudaMemcpyAsync(groups->words, heads.words, gs_heads_bytes(length),
                                            cudaMemcpyDefault, batch->stream),
                            "copy the groups")
                  : GS_OK;
}
