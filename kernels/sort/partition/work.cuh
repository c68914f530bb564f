// The lists of work that the partition sort's blocks share. The lists are in global memory, so that
// each round can plan the next without the host.
#pragma once

#include "kernels/sort/partition/buckets.cuh"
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

// How words are assigned to buckets; see buckets.cuh, byte_model.cuh, dictionary.cuh and
// frequent.cuh. A leaf with `none` has to find its own range.
enum class Method : uint8_t {
    none,
    linear,
    table,
    modelled,
    exact_histogram,
    dictionary,
    frequent
};

// Returns whether each bucket is one value, so that keys can be written from their counts alone.
__device__ inline bool counts_values(Method method) {
    return method >= Method::exact_histogram;
}

// A *segment* is a range of positions that holds the right keys in the wrong order, and is too long
// for one block to sort.
template <typename Word>
struct Segment {
    size_t first;
    size_t size;
    Place place;
    bool is_even =
        false; // The keys seem evenly spread, to judge by the sizes of neighbouring buckets.
    bool has_many_values = false; // A dictionary has been tried, and was too small.
    bool is_misjudged = false; // So has an estimate of the buckets' sizes, and it was too far out.

    // The plan fills in the rest.
    Method method = Method::none;
    bool has_modelled_leaves = false;
    uint16_t bucket_count = 0;
    uint32_t first_tile = 0;       // Tiles are numbered through all the segments of one list.
    uint32_t first_split_tile = 0; // Likewise, through the counted segments that will be split.
    LinearBuckets<Word> linear_buckets = {}; // An exact histogram uses only the range.
};

// How the sizes of a segment's buckets are found. A segment is *held* if it is to be split, and is
// short enough for the grid to have all its tiles at once. Any other is *counted*, or estimated, in
// a step of its own. See split.cuh.
enum class Sizing : uint8_t { held, counted };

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
    uint16_t held_tiles = 0; // The tiles of the segment, if that is held.
    // The queue reads a Tile as whole 32-bit words, so its padding must be initialised too.
    uint8_t unused[sizeof(Word) == 8 ? 16 : 8] = {};
};

// A *span* is the neighbouring tiles of one segment that a block counts.
template <typename Word>
struct Span {
    Tile<Word> tile; // The first.
    size_t end;
    size_t segment_end;
};

template <typename Word>
__device__ int tile_capacity() {
    return thread_count() * words_per_thread<Word>;
}

// Describes tile `number` of a list. A number past the segment's last tile gives an empty tile at
// the segment's end.
template <typename Word>
__device__ Tile<Word> tile_of(const Segment<Word> &segment, uint32_t number) {
    const size_t capacity = tile_capacity<Word>();
    const size_t offset = lesser((number - segment.first_tile) * capacity, segment.size);
    const auto size = static_cast<uint16_t>(lesser(capacity, segment.size - offset));
    return {segment.linear_buckets, segment.first + offset, segment.first, size,
            segment.bucket_count,   segment.place,          segment.method};
}

// The length of a list of segments, and the number of their tiles. One atomic addition claims room
// for both, which keeps the segments in the order of their tiles.
struct ListSize {
    Counter bits;

    __device__ uint32_t segments() const {
        return static_cast<uint32_t>(bits >> 32);
    }

    __device__ uint32_t tiles() const {
        return static_cast<uint32_t>(bits);
    }

    // Returns the size before the addition.
    __device__ ListSize add_segment(uint32_t tile_count) {
        return {atomicAdd(&bits, Counter{1} << 32 | tile_count)};
    }
};

enum class Order : uint8_t { unknown, ascending, descending };

// What the round before has left for a round to do.
struct Listed {
    uint32_t segment_count;
    uint32_t leaf_count;
};

// What a round's first step has decided. Only a round's sole segment gets a table. The order and
// the frequent values serve only a *lone row*, which is the input of a sort of a single row.
struct Planned {
    ListSize counted;
    ListSize held;
    uint32_t split_tiles; // Of the counted segments. Their other tiles are filled.
    size_t annex_size;    // The least, if the sizes of the buckets are estimated. Otherwise 0.
    Order sampled_order;
    bool has_table;
    bool has_frequent_values;
};

// A round's counters, which are all cleared at the start of the round before.
struct Agenda {
    Listed listed;
    Planned planned;
    uint32_t leaf_tickets;
    uint32_t tile_tickets;
    uint32_t is_out_of_order;
};

struct Control {
    Agenda agendas[2];
    Counter outlier_count; // Of the frequent values.
    uint32_t cells[max_threads * cells_per_thread];
    uint32_t model[sizeof(uint64_t) << 8];
};

// A block's copy of what it needs from the agenda.
struct Round {
    Listed listed;
    Planned planned;
    uint32_t number;
};

} // namespace gs::partition
