// The partition sort's kernel parameters, and the lists of work that its blocks share. The lists
// are in global memory, so that each round can plan the next without the host.
#pragma once

#include "kernels/sort/partition/buckets.cuh"
#include "kernels/sort/partition/launch.h"
#include "kernels/sort/partition/shape.cuh"

namespace gs::partition {

// The array that holds some keys. From round to round, keys keep their range of positions and
// alternate between the front and back buffers.
enum class Place : uint8_t { front, back, input };

// Returns the buffer that keys move to. Keys go from the input to the front buffer, because the
// input may be the back buffer itself.
__device__ inline Place place_after(Place place) {
    return place == Place::front ? Place::back : Place::front;
}

// How words are assigned to buckets; see buckets.cuh. A leaf with `none` has to find its own range.
enum class Method : uint8_t { none, linear, table, exact_histogram };

// A *segment* is a range of positions that holds the right keys in the wrong order, and is too long
// for one block to sort.
template <typename Word>
struct Segment {
    LinearBuckets<Word> linear_buckets; // An exact histogram uses only the range.
    size_t first;
    size_t size;
    uint32_t first_tile; // Tiles are numbered through all the round's segments.
    uint16_t bucket_count;
    Place place;
    Method method;
    bool is_even; // The keys seem evenly spread, to judge by the sizes of neighbouring buckets.
};

// A *tile* is at most as many neighbouring keys as a block can hold, with all that the block needs
// to know about them. A *leaf* is a tile that holds the right keys for its positions, so that
// sorting the tile finishes them.
template <typename Word>
struct alignas(16) Tile {
    LinearBuckets<Word> linear_buckets;
    size_t first;
    size_t segment_first;
    uint16_t size;
    uint16_t bucket_count;
    Place place;
    Method method;
    // The queue reads a Tile as whole 32-bit words, so its padding must be initialised too.
    uint8_t unused[sizeof(Word) == 8 ? 2 : 10] = {};
};

template <typename Word>
__device__ int tile_capacity() {
    return thread_count() * words_per_thread<Word>;
}

enum class Order : uint8_t { unknown, ascending, descending };

struct Control {
    // Counts the next round's segments in the upper half, and their tiles in the lower half. One
    // atomic addition claims both, which keeps the list of segments in the order of their tiles.
    Counter segments_and_tiles;
    uint32_t leaf_count;
    uint32_t leaf_tickets;
    uint32_t tile_tickets;

    // The remaining fields serve only a *lone row*, which is a sort of a single row.
    uint32_t is_out_of_order;
    Order sampled_order;
    uint32_t cells[max_threads * cells_per_thread];
};
static_assert(sizeof(Control) <= GS_PARTITION_CONTROL_BYTES);

struct Round {
    uint32_t number;
    uint32_t segment_count;
    uint32_t tile_count;
    uint32_t leaf_count;
};

// The sort itself sees only unsigned *words*. A word is a key's code or, in an argsort, the key's
// rank above its index. An argsort's words all differ, so their only sorted order is the stable
// order.
template <typename KeyType, typename WordType>
struct Params {
    using Key = KeyType;
    using Word = WordType;
    static constexpr bool has_indices = sizeof(Word) > sizeof(Key);

    gs_codec codec;
    size_t row_count;
    size_t row_length;
    size_t index_bytes;
    int index_shift;      // Moves the index up against the rank, so that ties spread evenly.
    int joined_leaf_size; // Small buckets are joined up to this size.
    bool has_bulk_copies;

    const Key *keys;
    void *result;
    Key *sorted_keys;
    Word *buffers[2];
    Control *control;
    Segment<Word> *segment_lists[2];
    Tile<Word> *leaves;
    Tile<Word> *tiles;
    Counter *counters;

    __device__ Word word_of(Key key, size_t index) const {
        if constexpr (has_indices) {
            const Word rank = gs_rank(&codec, key, sizeof(Key));
            return rank << 8 * sizeof(Key) | static_cast<Key>(index) << index_shift;
        } else {
            return static_cast<Word>(gs_encode(&codec, key, sizeof(Key)));
        }
    }

    // Calls write(array, convert) for each array of results. `convert` turns a word into an element
    // of that array, and is safe to call on padding.
    template <typename Write>
    __device__ void with_result(Write write) const {
        if constexpr (has_indices) {
            const auto index_of = [this](Word word) {
                return static_cast<Key>(word) >> index_shift;
            };
            if (index_bytes == 4) {
                write(static_cast<uint32_t *>(result), index_of);
            } else {
                write(static_cast<uint64_t *>(result), index_of);
            }
            if (sorted_keys) {
                write(sorted_keys, [this, index_of](Word word) {
                    const auto rank = static_cast<Key>(word >> 8 * sizeof(Key));
                    return gs_is_shared_rank(&codec, rank, sizeof(Key))
                               ? keys[lesser<size_t>(index_of(word), row_length - 1)]
                               : gs_decode(&codec, rank, sizeof(Key));
                });
            }
        } else if (gs_is_integer(codec.kind)) {
            write(static_cast<Key *>(result),
                  [this](Word word) { return word ^ static_cast<Word>(codec.flip_if_sign_clear); });
        } else {
            write(static_cast<Key *>(result),
                  [this](Word word) { return gs_decode(&codec, word, sizeof(Key)); });
        }
    }

    __device__ Word *buffer(Place place) const {
        return place == Place::front ? buffers[0] : buffers[1];
    }

    __device__ Segment<Word> *segments(uint32_t round) const {
        return round % 2 == 0 ? segment_lists[0] : segment_lists[1];
    }

    // Returns a segment's counters. The first bucket_count + 1 hold the buckets' sizes, and later
    // their bounds. The cursors follow, at which blocks claim room in the buckets.
    __device__ Counter *counters_at(size_t segment_first) const {
        return counters + segment_first / GS_PARTITION_KEYS_PER_COUNTER;
    }
};

} // namespace gs::partition
