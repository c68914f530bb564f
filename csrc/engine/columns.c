#include "csrc/engine/columns.h"

#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/base.h"

// Collects the stretches of memory that make up one operand. Until it is finished, a slice's
// `first` is an address.
typedef struct {
    gs_slice *slices;
    size_t count;
    size_t bytes;
    char *lowest;
    char *highest;
} collector;

// Returns false if the stretch is not within `buffer`.
static bool collect(collector *all, gs_bytes buffer, size_t first, size_t bytes) {
    if (first > buffer.bytes || bytes > buffer.bytes - first) {
        return false;
    }
    if (bytes == 0 || !buffer.data) {
        return bytes == 0;
    }
    char *start = buffer.data + first;
    // Slices of one array become one stretch again, which can be pinned.
    const bool continues = all->count == 1 && start == all->highest;
    all->bytes += bytes;
    if (!continues) {
        all->slices[all->count++].first = (uintptr_t)start;
    }
    all->slices[all->count - 1].reach = all->bytes;
    if (!all->lowest || (uintptr_t)start < (uintptr_t)all->lowest) {
        all->lowest = start;
    }
    if ((uintptr_t)(start + bytes) > (uintptr_t)all->highest) {
        all->highest = start + bytes;
    }
    return true;
}

static gs_operand operand_of_bytes(char *data, size_t bytes) {
    return (gs_operand){
        .is_given = bytes > 0,
        .is_on_host = true,
        .item_bytes = 1,
        .view = {.data = data, .element_bytes = 1, .ndim = 1, .shape = {bytes}, .strides = {1}},
    };
}

// The view spans all the stretches, and only the excerpt's slices of it are ever read.
static gs_operand finish(const collector *all) {
    gs_operand operand =
        operand_of_bytes(all->lowest, (uintptr_t)all->highest - (uintptr_t)all->lowest);
    if (all->count > 1) {
        for (size_t i = 0; i < all->count; i++) {
            all->slices[i].first -= (uintptr_t)all->lowest;
        }
        operand.chunks = (gs_excerpt){all->slices, all->count, 1};
    }
    return operand;
}

static bool collect_bits(collector *all, gs_bytes bits, const gs_chunk *chunk,
                         uint64_t *first_bit) {
    *first_bit = 8 * all->bytes + chunk->first % 8;
    return collect(all, bits, chunk->first / 8, gs_bit_bytes(chunk->first % 8 + chunk->length));
}

// A negative offset becomes too large for any buffer.
static size_t offset_in(const gs_chunk *chunk, size_t row, size_t item_bytes) {
    const char *address = chunk->values.data + row * item_bytes;
    int32_t narrow = 0;
    int64_t wide = 0;
    memcpy(item_bytes == sizeof narrow ? (void *)&narrow : (void *)&wide, address, item_bytes);
    return (size_t)(item_bytes == sizeof narrow ? narrow : wide);
}

static bool collect_values(collector *all, const gs_table_column *column, const gs_chunk *chunk,
                           gs_chunk_place *place) {
    if (column->layout == GS_BITS) {
        return collect_bits(all, chunk->values, chunk, &place->first_value_bit);
    }
    const size_t count = chunk->length + (column->layout == GS_OFFSETS ? 1 : 0);
    return collect(all, chunk->values, chunk->first * column->item_bytes,
                   count * column->item_bytes);
}

static bool collect_text(collector *all, const gs_table_column *column, const gs_chunk *chunk,
                         gs_bytes text, gs_chunk_place *place) {
    const size_t start = offset_in(chunk, chunk->first, column->item_bytes);
    const size_t end = offset_in(chunk, chunk->first + chunk->length, column->item_bytes);
    place->first_text = all->bytes;
    place->text_count = end - start;
    return collect(all, text, start, end - start);
}

static gs_status allocate(gs_table_column *column, size_t text_count, size_t *directory_bytes) {
    const size_t start_count = column->layout == GS_VIEWS ? text_count + 1 : 0;
    *directory_bytes =
        column->chunk_count * sizeof(gs_chunk_place) + start_count * sizeof(uint64_t);
    column->directory = calloc(1, *directory_bytes + 1);
    column->slices = calloc(3 * column->chunk_count + text_count + 1, sizeof(gs_slice));
    return column->directory && column->slices ? GS_OK : gs_fail_to_allocate();
}

static uint64_t *text_starts_of(const gs_table_column *column) {
    return (uint64_t *)(column->directory + column->chunk_count);
}

gs_status gs_describe_column(gs_table_column *column, const gs_chunk *chunks, const gs_bytes *texts,
                             size_t text_count, gs_operand *inputs) {
    size_t directory_bytes = 0;
    GS_TRY(allocate(column, text_count, &directory_bytes));
    collector values = {.slices = column->slices};
    collector validity = {.slices = values.slices + column->chunk_count};
    collector text = {.slices = validity.slices + column->chunk_count};
    const bool has_offsets = column->layout == GS_OFFSETS;
    bool fits = !has_offsets || column->item_bytes == 4 || column->item_bytes == 8;
    for (size_t i = 0; fits && i < column->chunk_count; i++) {
        const gs_chunk *chunk = &chunks[i];
        gs_chunk_place *place = &column->directory[i];
        *place = (gs_chunk_place){column->length,    column->length + chunk->length,
                                  GS_NO_BITS,        GS_NO_BITS,
                                  chunk->first_text, chunk->text_count};
        column->length += chunk->length;
        fits =
            chunk->length > 0 && chunk->first_text + chunk->text_count <= text_count &&
            (!chunk->validity.data ||
             collect_bits(&validity, chunk->validity, chunk, &place->first_validity_bit)) &&
            (inputs[GS_VALUES].is_given || collect_values(&values, column, chunk, place)) &&
            (!has_offsets || (chunk->text_count == 1 &&
                              collect_text(&text, column, chunk, texts[chunk->first_text], place)));
    }
    if (!fits) {
        return gs_fail(GS_INVALID, "a chunk of a column reaches outside its buffers");
    }
    for (size_t i = 0; !has_offsets && i < text_count; i++) {
        (void)collect(&text, texts[i], 0, texts[i].bytes);
        if (column->layout == GS_VIEWS) {
            text_starts_of(column)[i + 1] = text.bytes;
        }
    }
    if (!inputs[GS_VALUES].is_given) {
        inputs[GS_VALUES] = finish(&values);
    }
    inputs[GS_VALIDITY] = finish(&validity);
    inputs[GS_TEXT] = finish(&text);
    const bool is_plain = column->layout <= GS_CODES && validity.count == 0;
    inputs[GS_DIRECTORY] =
        operand_of_bytes((char *)column->directory, is_plain ? 0 : directory_bytes);
    return GS_OK;
}

void gs_free_column(const gs_table_column *column) {
    free(column->directory);
    free(column->slices);
}

size_t gs_uploaded_bytes(const gs_operand *input) {
    return input->is_given
               ? gs_excerpt_size(&input->view, &input->chunks) * input->view.element_bytes
               : 0;
}

gs_series gs_series_on_host(const gs_table_column *column, const gs_operand *inputs) {
    return (gs_series){
        .layout = column->layout,
        .length = column->length,
        .item_bytes = column->item_bytes,
        .values = inputs[GS_VALUES].view.data,
        .validity = (const uint8_t *)inputs[GS_VALIDITY].view.data,
        .text = inputs[GS_TEXT].is_given ? inputs[GS_TEXT].view.data : "",
        .text_bytes = gs_uploaded_bytes(&inputs[GS_TEXT]),
        .text_starts = text_starts_of(column),
    };
}
