// Searches a sorted array, the *haystack*, for many queries.
//
// A binary search of a large array misses the cache at nearly every later step. So the array gets
// an index, whose first level has every 16th key of the array, whose second has every 16th key of
// the first, and so on. The levels are dense, all but the lowest stay in the cache, and a search
// reads one *node* of 16 keys from each level.
#pragma once

#include "kernels/records/columns.h"
#include "kernels/search/query.h"

GS_BEGIN_C

// A node of 8-byte keys is a cache line.
#define GS_LOG_NODE_KEYS 4
#define GS_NODE_KEYS (1 << GS_LOG_NODE_KEYS)
#define GS_MAX_SEARCH_LEVELS (64 / GS_LOG_NODE_KEYS)

typedef struct {
    gs_codec codec;
    size_t length;
    unsigned level_count; // 1 without an index, or else enough that the last level is under a node.
    // Level 0 is the array. Each later level holds the code of the last key in every whole node of
    // the level before, and is padded with the greatest code to the end of one more node.
    void *levels[GS_MAX_SEARCH_LEVELS];
    // Keys that are not single real numbers are compared by these columns, and have no index.
    const gs_column *columns;
    size_t column_count;
} gs_haystack;

GS_INLINE size_t gs_level_length(const gs_haystack *haystack, unsigned level) {
    return haystack->length >> level * GS_LOG_NODE_KEYS;
}

GS_INLINE size_t gs_padded_level_length(const gs_haystack *haystack, unsigned level) {
    return (gs_level_length(haystack, level) / GS_NODE_KEYS + 1) * GS_NODE_KEYS;
}

// In this function and those below, `bytes` is the keys' width, which kernels pass as a constant.
GS_INLINE uint64_t gs_code_at(const gs_codec *codec, const void *keys, size_t i, size_t bytes) {
    return gs_encode(codec, gs_load_word(keys, i, bytes), bytes);
}

// Fills entry number `entry` in every level of the index that has one. Each level is read straight
// from the array, so no level waits for another.
GS_INLINE void gs_fill_index(const gs_haystack *haystack, size_t entry, size_t bytes) {
    for (unsigned level = 1;
         level < haystack->level_count && entry < gs_padded_level_length(haystack, level);
         level++) {
        const size_t last = ((entry + 1) << level * GS_LOG_NODE_KEYS) - 1;
        gs_store_word(haystack->levels[level], entry, bytes,
                      last < haystack->length
                          ? gs_code_at(&haystack->codec, haystack->levels[0], last, bytes)
                          : UINT64_MAX);
    }
}

cudaError_t gs_launch_index(const gs_haystack *haystack, cudaStream_t stream);

typedef struct {
    const void *queries;
    gs_codec codec; // The type of real or time queries. Other queries have the haystack's type.
    size_t count;
    bool passes_ties; // NumPy's side="right".
    gs_indices places;
    // If not NULL, this is the result in place of `places`: whether each query equals a key, or
    // with `inverts` whether it equals none. NaN and NaT equal nothing.
    bool *matches;
    bool inverts;
} gs_search;

GS_INLINE gs_query gs_query_at(const gs_codec *codec, const gs_search *search, size_t i,
                               bool passes_ties, size_t bytes) {
    const gs_codec *own = &search->codec;
    const bool compares_truth = search->matches && own->kind == GS_KEY_BOOL;
    if (own->kind == codec->kind && own->key_bytes == bytes && !compares_truth) {
        const gs_query query = {gs_load_word(search->queries, i, bytes), passes_ties};
        return query;
    }
    const gs_query given = {gs_load_word(search->queries, i, own->key_bytes), passes_ties};
    return gs_convert_query(codec, own, given);
}

// A query's place is the count of the array's codes that are below a bound.
typedef struct {
    uint64_t code;
    bool is_past_all; // No code is high enough to be the bound.
} gs_bound;

GS_INLINE gs_bound gs_bound_of(const gs_codec *codec, const gs_search *search, size_t number,
                               bool passes_ties, size_t bytes) {
    const gs_query query = gs_query_at(codec, search, number, passes_ties, bytes);
    const gs_codes ties = gs_ties_of(codec, gs_encode(codec, query.bits, bytes));
    const gs_bound bound = {(query.passes_ties ? ties.high + 1 : ties.low) & gs_all_bits(bytes),
                            query.passes_ties && ties.high == gs_all_bits(bytes)};
    return bound;
}

// Returns the place of query `number`. In each level of the index, the count of codes below the
// bound is the number of the node to search in the level beneath.
GS_INLINE size_t gs_find_key(const gs_haystack *haystack, const gs_search *search, size_t number,
                             size_t bytes) {
    const gs_codec *codec = &haystack->codec;
    const gs_bound found = gs_bound_of(codec, search, number, search->passes_ties, bytes);
    if (found.is_past_all) {
        return haystack->length;
    }
    const uint64_t bound = found.code;
    size_t place = 0;
    for (unsigned level = haystack->level_count - 1; level > 0; level--) {
        const char *node = (const char *)haystack->levels[level] + place * bytes;
        unsigned count = 0;
        for (unsigned step = GS_NODE_KEYS / 2; step > 0; step /= 2) {
            count += gs_load_word(node, count + step - 1, bytes) < bound ? step : 0;
        }
        place = (place + count) * GS_NODE_KEYS;
    }
    size_t length = haystack->length - place;
    if (haystack->level_count > 1 && length >= GS_NODE_KEYS) {
        length = GS_NODE_KEYS - 1; // The level above has ruled out the node's last key.
    }
    while (length > 0) {
        const size_t half = length / 2;
        const bool is_before = gs_code_at(codec, haystack->levels[0], place + half, bytes) < bound;
        place += is_before ? length - half : 0;
        length = half;
    }
    return place;
}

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

// The next two tell whether a query equals the key at its place, for a search that passes no ties.

GS_INLINE bool gs_matches_key(const gs_haystack *haystack, const gs_search *search, size_t number,
                              size_t place, size_t bytes) {
    if (place == haystack->length || gs_is_missing_at(&search->codec, search->queries, number)) {
        return false;
    }
    const gs_bound end = gs_bound_of(&haystack->codec, search, number, true, bytes);
    return end.is_past_all ||
           gs_code_at(&haystack->codec, haystack->levels[0], place, bytes) < end.code;
}

GS_INLINE bool gs_matches_record(const gs_haystack *haystack, const gs_search *search, size_t query,
                                 size_t place) {
    const gs_column *columns = haystack->columns;
    const char *record = (const char *)search->queries + query * columns->record_bytes;
    bool matches = place < haystack->length;
    for (size_t c = 0; matches && c < haystack->column_count; c++) {
        const uint64_t rank = gs_column_at(&columns[c], place);
        matches =
            rank == gs_column_rank(&columns[c], record) && !gs_is_missing_in(&columns[c], rank);
    }
    return matches;
}

cudaError_t gs_launch_search(const gs_haystack *haystack, const gs_search *search,
                             cudaStream_t stream);

GS_END_C
