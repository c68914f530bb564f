// Searching a sorted array for many queries.
//
// A binary search of a large array misses the cache at each of its last steps but the very last
// few. So the array gets an index: every so many of its keys, then every so many of those, and so
// on. The levels are dense, all but the lowest stay in the cache, and a search reads one short
// *node* of each.
#pragma once

#include "kernels/numbers.h"
#include "kernels/records/columns.h"

GS_BEGIN_C

#define GS_MAX_SEARCH_LEVELS 16

typedef struct {
    gs_codec codec;
    size_t length;
    unsigned log_node_keys;
    unsigned level_count;
    // The first is the array. Each later one has the last key of every whole node of the one
    // before.
    void *levels[GS_MAX_SEARCH_LEVELS];
    // Where a key is not one real number, there is one level, and these compare it.
    const gs_column *columns;
    size_t column_count;
} gs_haystack;

GS_INLINE size_t gs_level_length(const gs_haystack *haystack, unsigned level) {
    return haystack->length >> level * haystack->log_node_keys;
}

// Fills every level but the first.
cudaError_t gs_launch_index(const gs_haystack *haystack, cudaStream_t stream);

typedef struct {
    const void *queries; // Of the haystack's type.
    size_t count;
    bool passes_ties; // NumPy's side="right".
    gs_indices places;
} gs_search;

GS_INLINE size_t gs_find_record(const gs_haystack *haystack, const gs_search *search,
                                size_t query) {
    const gs_column *columns = haystack->columns;
    const char *record = (const char *)search->queries + query * columns->record_bytes;
    size_t place = 0;
    for (size_t end = haystack->length; place < end;) {
        const size_t middle = (place + end) / 2;
        bool is_before = search->passes_ties;
        for (size_t c = 0; c < haystack->column_count; c++) {
            const uint64_t rank = gs_column_at(&columns[c], middle);
            const uint64_t wanted = gs_column_rank(&columns[c], record);
            if (rank != wanted) {
                is_before = rank < wanted;
                break;
            }
        }
        place = is_before ? middle + 1 : place;
        end = is_before ? end : middle;
    }
    return place;
}

cudaError_t gs_launch_search(const gs_haystack *haystack, const gs_search *search,
                             cudaStream_t stream);

// Numbers that become those of a type to which NumPy promotes theirs.
typedef struct {
    gs_codec to_codec;
    gs_codec from_codec;
    void *to;
    const void *from;
    size_t count;
    // If this is given the numbers are indices. Any that is not below `bound` sets it, and becomes
    // 0.
    uint64_t *is_out_of_range;
    size_t bound;
} gs_conversion;

GS_INLINE void gs_convert(const gs_conversion *task, size_t i) {
    const gs_codec *from = &task->from_codec;
    const size_t to_bytes = gs_part_bytes(&task->to_codec);
    const size_t from_bytes = gs_part_bytes(from);
    const size_t to_parts = task->to_codec.key_bytes / to_bytes;
    if (from->kind == GS_KEY_COMPLEX) {
        for (size_t part = 2 * i; part < 2 * i + 2; part++) {
            const double value =
                gs_float_value(gs_load_word(task->from, part, from_bytes), from_bytes);
            gs_store_word(task->to, part, to_bytes, gs_float_bits(value, to_bytes));
        }
        return;
    }
    const uint64_t bits = gs_load_word(task->from, i, from_bytes);
    uint64_t converted = gs_codec_has_ties(&task->to_codec)
                             ? gs_float_bits(gs_real_value(from, bits), to_bytes)
                             : gs_widened(from, bits);
    if (task->is_out_of_range && converted >= task->bound) {
        *task->is_out_of_range = 1;
        converted = 0;
    }
    gs_store_word(task->to, i * to_parts, to_bytes, converted);
    if (to_parts == 2) {
        gs_store_word(task->to, 2 * i + 1, to_bytes, 0);
    }
}

cudaError_t gs_launch_conversion(const gs_conversion *task, cudaStream_t stream);

GS_END_C
