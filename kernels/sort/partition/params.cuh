// The partition sort's kernel parameters: the arrays that it works on, and how keys become words
// and words become results.
#pragma once

#include "kernels/sort/partition/launch.h"
#include "kernels/sort/partition/work.cuh"

namespace gs::partition {

// The sort itself sees only unsigned *words*. A word is a key's code or, in an argsort, the key's
// rank above its index. An argsort's words all differ, so their only sorted order is the stable
// order, and the bits below the index are free to carry a value.
template <typename KeyType, typename WordType>
struct Params {
    using Key = KeyType;
    using Word = WordType;
    static constexpr bool has_indices = sizeof(Word) > sizeof(Key);
    static constexpr bool may_carry_values = sizeof(Word) == 16;
    static constexpr size_t max_value_bytes = 16 - sizeof(Key) - sizeof(uint32_t);
    static constexpr bool may_stage_values = may_carry_values && max_value_bytes < 8;
    static constexpr int rank_shift = 8 * (sizeof(Word) - sizeof(Key));
    // The index has a field as wide as the key, just below the rank.
    static constexpr int index_field_shift = has_indices ? rank_shift - 8 * sizeof(Key) : 0;

    gs_codec codec;
    size_t row_count;
    size_t row_length;
    size_t index_bytes;
    size_t value_bytes;
    int index_shift;      // Moves the index up against the rank, so that ties spread evenly.
    int joined_leaf_size; // Small buckets are joined up to this size.
    uint32_t max_deferred_leaves;
    bool has_bulk_copies;
    bool may_estimate; // There is one row, both buffers are aligned, and neither is the input.

    const Key *keys;
    const void *values;
    void *result;
    Key *sorted_keys;
    void *sorted_values;
    uint64_t *staged_values; // Null unless the values are staged.
    Word *buffers[2];
    Control *control;
    Segment<Word> *listed_segments;
    Segment<Word> *counted_segments;
    Segment<Word> *held_segments;
    Tile<Word> *leaves;
    Tile<Word> *tiles;
    Counter *frequent_counters;
    Counter *counters;

    // Returns what a word has in place of the key: its rank in an argsort, and otherwise its code.
    __device__ Key code_of(Key key) const {
        return static_cast<Key>(has_indices ? gs_rank(&codec, key, sizeof(Key))
                                            : gs_encode(&codec, key, sizeof(Key)));
    }

    // The word has no value in it yet.
    __device__ Word word_from(Key code, size_t index) const {
        const Word index_field = has_indices ? static_cast<Key>(index) << index_shift : 0;
        return Word{code} << rank_shift | index_field << index_field_shift;
    }

    __device__ Word word_of(Key key, size_t index) const {
        return word_from(code_of(key), index);
    }

    // Returns a word's index as a fraction of 2^32.
    static __device__ uint32_t index_head(Word word) {
        return static_cast<uint32_t>(word >> (has_indices ? rank_shift - 32 : 0));
    }

    __device__ bool stages_values() const {
        return may_stage_values && staged_values != nullptr;
    }

    // Calls visit(values) with a pointer of their width, if the words hold values.
    template <typename Visit>
    __device__ void with_values(Visit visit) const {
        if constexpr (may_carry_values) {
            with_elements<1, max_value_bytes>(values, value_bytes, visit);
        }
    }

    // Calls write(array, convert) for each array of results, with `to` in place of `result`.
    // `convert` turns a word into an element of that array, and is safe to call on padding.
    // `place` is where the words were read.
    template <typename Write>
    __device__ void with_result(void *to, Place place, Write write) const {
        if constexpr (has_indices) {
            const auto index_of = [this](Word word) {
                return static_cast<Key>(word >> index_field_shift) >> index_shift;
            };
            with_elements<4, 8>(to, index_bytes, [&](auto *indices) { write(indices, index_of); });
            if (sorted_keys) {
                write(sorted_keys, [this, index_of](Word word) {
                    const auto rank = static_cast<Key>(word >> rank_shift);
                    return gs_is_shared_rank(&codec, rank, sizeof(Key))
                               ? keys[lesser<size_t>(index_of(word), row_length - 1)]
                               : gs_decode(&codec, rank, sizeof(Key));
                });
            }
            if constexpr (may_carry_values) {
                with_elements<1, max_value_bytes>(sorted_values, value_bytes, [&](auto *array) {
                    write(array, [](Word word) { return word; });
                });
            }
            if (stages_values()) { // Words that were never split have nothing staged.
                const bool is_input = place == Place::input;
                const auto *from = is_input ? static_cast<const uint64_t *>(values) : staged_values;
                const auto last = static_cast<uint32_t>(
                    (is_input ? row_length : gs_partition_staged_length(row_length)) - 1);
                const int shift = is_input ? index_shift : 0;
                write(static_cast<uint64_t *>(sorted_values), [=](Word word) {
                    const auto position =
                        static_cast<uint32_t>(static_cast<uint64_t>(word) >> shift);
                    return __ldcg(from + lesser(position, last));
                });
            }
        } else if (gs_is_integer(codec.kind)) {
            write(static_cast<Key *>(to),
                  [this](Word word) { return word ^ static_cast<Word>(codec.flip_if_sign_clear); });
        } else {
            write(static_cast<Key *>(to),
                  [this](Word word) { return gs_decode(&codec, word, sizeof(Key)); });
        }
    }

    // Calls `visit` with `array` as a pointer to unsigned elements of the given width. A width of 0
    // means that there is no array.
    template <size_t min_bytes, size_t max_bytes, typename Void, typename Visit>
    static __device__ void with_elements(Void *array, size_t bytes, Visit visit) {
        const auto visit_as = [&](auto element) {
            using Element = decltype(element);
            using Qualified = std::conditional_t<std::is_const_v<Void>, const Element, Element>;
            if constexpr (sizeof(Element) >= min_bytes && sizeof(Element) <= max_bytes) {
                if (bytes == sizeof(Element)) {
                    visit(static_cast<Qualified *>(array));
                }
            }
        };
        visit_as(uint8_t{});
        visit_as(uint16_t{});
        visit_as(uint32_t{});
        visit_as(uint64_t{});
    }

    __device__ Word *buffer(Place place) const {
        return place == Place::front ? buffers[0] : buffers[1];
    }

    __device__ Agenda &agenda(uint32_t round) const {
        return control->agendas[round % 2];
    }

    // Returns a segment's counters. The first bucket_count + 1 hold the buckets' sizes, and later
    // their bounds. The cursors follow, at which blocks claim room in the buckets.
    __device__ Counter *counters_at(size_t segment_first) const {
        return counters + segment_first / GS_PARTITION_KEYS_PER_COUNTER;
    }
};

} // namespace gs::partition
