// The partition sort takes long rows of 4- or 8-byte keys that are not complex. It splits them from
// the most significant end, which needs fewer passes than a radix sort. docs/sorting.md explains
// it.
#pragma once

#include "kernels/sort/params.h"

GS_BEGIN_C

// The lists of work are sized from these bounds, which hold on every card.
#define GS_PARTITION_MIN_TILE_BYTES 28672
#define GS_PARTITION_MAX_BLOCKS 512
#define GS_PARTITION_MAX_GAPS 384 // In one tile.
#define GS_PARTITION_ENTRY_BYTES 80
#define GS_PARTITION_CONTROL_BYTES (21 << 10)
// A segment has one 8-byte counter for every this many keys.
#define GS_PARTITION_KEYS_PER_COUNTER 32
// The frequent values of a row have three counters each, and a few more in all.
#define GS_PARTITION_KEYS_PER_FREQUENT_VALUE 256
#define GS_PARTITION_MAX_FREQUENT_VALUES 8192
#define GS_PARTITION_FREQUENT_COUNTERS(values) (3 * (values) + 6)

GS_INLINE size_t gs_partition_max_frequent_values(size_t row_length) {
    const size_t values = row_length / GS_PARTITION_KEYS_PER_FREQUENT_VALUE;
    return values < GS_PARTITION_MAX_FREQUENT_VALUES ? values : GS_PARTITION_MAX_FREQUENT_VALUES;
}

// An argsort's words are twice as wide as its keys, or 16 bytes if they carry values.
GS_INLINE size_t gs_partition_word_bytes(const gs_sort_params *params) {
    if (params->value_bytes > 0) {
        return 16;
    }
    return params->codec.key_bytes * (params->index_bytes > 0 ? 2 : 1);
}

// An 8-byte key and its index leave a word room for only 4 bytes. Wider values are *staged*: the
// first split writes them beside those of similar keys, and the word carries the value's place.
GS_INLINE bool gs_partition_stages(size_t key_bytes, size_t value_bytes) {
    return key_bytes + sizeof(uint32_t) + value_bytes > 16;
}

// Staged values keep the gaps of the split's arena, which is a ninth longer than a tile.
GS_INLINE size_t gs_partition_staged_length(size_t row_length) {
    return row_length + row_length / 9 + GS_PARTITION_MAX_GAPS;
}

// Returns whether the argsort of one row can carry these values.
GS_INLINE bool gs_partition_can_carry(const gs_sort_params *params, size_t value_bytes) {
    const bool is_word = value_bytes > 0 && (value_bytes & (value_bytes - 1)) == 0;
    const size_t places = gs_partition_stages(params->codec.key_bytes, value_bytes)
                              ? gs_partition_staged_length(params->row_length)
                              : params->row_length;
    return is_word && value_bytes <= 8 && places <= UINT32_MAX;
}

// Offsets into the scratch, which opens with the control block.
typedef struct {
    size_t segments[3];
    size_t leaves;
    size_t max_deferred_leaves; // Their list has room for these beside a round's own.
    size_t tiles;
    size_t frequent_counters;
    size_t counters;
    size_t words[2];
    size_t staged_values;
    bool result_holds_words; // The result then serves in place of words[0].
    size_t end;
} gs_partition_layout;

GS_INLINE gs_partition_layout gs_partition_layout_for(const gs_sort_params *params) {
    const size_t count = params->row_count * params->row_length;
    const size_t word_bytes = gs_partition_word_bytes(params);
    // Every segment is longer than a tile. Two neighbouring leaves together are longer than a tile,
    // or than one block's share of all the keys.
    const size_t max_segments = count * word_bytes / GS_PARTITION_MIN_TILE_BYTES + 1;
    const size_t max_leaves =
        3 * max_segments + (size_t)2 * GS_PARTITION_MAX_BLOCKS + params->row_count;
    const size_t segment_bytes = gs_scratch_aligned(max_segments * GS_PARTITION_ENTRY_BYTES);
    // A sort of keys keeps its words in `result` and `spare`, and needs no scratch for them.
    const bool is_argsort = params->index_bytes > 0;
    const size_t array_bytes = is_argsort ? gs_scratch_aligned(count * word_bytes) : 0;
    const size_t max_frequent_values =
        is_argsort ? 0 : gs_partition_max_frequent_values(params->row_length);

    gs_partition_layout at;
    at.result_holds_words = !is_argsort || word_bytes == params->index_bytes;
    at.segments[0] = GS_PARTITION_CONTROL_BYTES;
    at.segments[1] = at.segments[0] + segment_bytes;
    at.segments[2] = at.segments[1] + segment_bytes;
    at.leaves = at.segments[2] + segment_bytes;
    at.max_deferred_leaves = max_segments;
    at.tiles = at.leaves +
               gs_scratch_aligned((max_leaves + at.max_deferred_leaves) * GS_PARTITION_ENTRY_BYTES);
    at.frequent_counters = at.tiles + 2 * segment_bytes;
    at.counters = at.frequent_counters +
                  gs_scratch_aligned(GS_PARTITION_FREQUENT_COUNTERS(max_frequent_values) * 8);
    at.words[0] = at.counters + gs_scratch_aligned(count / GS_PARTITION_KEYS_PER_COUNTER * 8);
    at.words[1] = at.words[0] + (at.result_holds_words ? 0 : array_bytes);
    at.staged_values = at.words[1] + array_bytes;
    at.end = at.staged_values;
    if (gs_partition_stages(params->codec.key_bytes, params->value_bytes)) {
        at.end += gs_scratch_aligned(gs_partition_staged_length(count) * params->value_bytes);
    }
    return at;
}

GS_INLINE size_t gs_partition_scratch_bytes(const gs_sort_params *params) {
    return gs_partition_layout_for(params).end;
}

// An argsort does not use `spare`, and can also write `sorted_keys` and carry values. With 4-byte
// keys, an argsort's rows may have up to 2^32 keys. To write `sorted_keys` or to sort keys stably,
// the sort reads `keys` again at the end, so no other array may then share memory with `keys`.
cudaError_t gs_launch_partition_sort(const gs_sort_params *params, cudaStream_t stream);

GS_END_C
