#include "csrc/ops/sort/fields.h"

bool gs_has_plain_keys(const gs_rows *rows) {
    const gs_field *field = rows->fields;
    return rows->field_count == 1 && field->input == 0 && !field->is_in_structure &&
           rows->inputs[0].has_codec;
}

static size_t columns_per_number(const gs_field *field) {
    return field->codec.kind == GS_KEY_COMPLEX ? 2 : 1;
}

size_t gs_column_count(const gs_rows *rows) {
    size_t count = 0;
    for (size_t i = 0; i < rows->field_count; i++) {
        count += rows->fields[i].count * columns_per_number(&rows->fields[i]);
    }
    return count;
}

gs_column *gs_list_columns(gs_column *columns, const gs_field *field, const char *records,
                           size_t record_bytes) {
    const gs_codec *codec = &field->codec;
    const size_t per_number = columns_per_number(field);
    const uintptr_t boundaries = (uintptr_t)records | record_bytes | field->offset_bytes;
    for (size_t i = 0; i < field->count * per_number; i++) {
        *columns++ = (gs_column){
            .records = records,
            .record_bytes = record_bytes,
            .offset = field->offset_bytes + i / per_number * codec->key_bytes,
            .codec = *codec,
            .is_low_word = i % per_number == 1,
            .is_aligned = boundaries % gs_part_bytes(codec) == 0,
            .is_swapped = field->is_swapped,
            .puts_missing_first =
                field->is_in_structure && codec->kind == GS_KEY_FLOAT && codec->key_bytes == 2,
            .compares_truth = field->is_in_structure && codec->kind == GS_KEY_BOOL,
        };
    }
    return columns;
}
