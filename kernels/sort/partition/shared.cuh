// The layout of a block's shared memory: a fixed part, then tables, then the *arena*, which holds a
// tile's words. The steps of a round never overlap, so each step reuses the tables and the arena in
// its own way.
#pragma once

#include "kernels/sort/partition/params.cuh"

namespace gs::partition {

// A sector, 32 bytes, is the unit in which global memory is written.
template <typename Word>
constexpr int words_per_sector = 32 / sizeof(Word);

template <typename Word>
struct QueueState {
    // A ring, since slower warps may still be reading the previous turn's entry.
    Tile<Word> entries[4];
    const Tile<Word> *tiles;
    uint32_t *tickets;
    uint32_t count;
    uint32_t ticket;
    uint32_t ticket_offset;
};

template <typename Word>
struct Shared {
    static constexpr int max_warps = 16;
    static_assert(max_threads <= max_warps * warp_lanes);

    struct alignas(128) Fixed {
        Round round;
        QueueState<Word> queue;
        Span<Word> span;
        LinearBuckets<Word> leaf_buckets;
        Range<Word> warp_ranges[max_warps];
        uint32_t warp_sums[max_warps];
        Counter wide_warp_sums[max_warps];
        Counter scanned_end;
        int claimed_words;
        int used_words;
        uint32_t total;
        uint32_t value_count;
        uint32_t unread_count;
        float byte_entropies[sizeof(uint64_t)];
        bool has_byte_model;
        bool owes_frequent_values;
    };

    // The tables hold either a leaf's bins or a split's tables. The *cells* follow, which hold
    // either a Table or the byte model.
    static constexpr int split_bytes_per_thread = 48;
    static constexpr int cells_offset = greater(split_bytes_per_thread, bins_per_thread<Word> * 4);
    static constexpr int table_bytes_per_thread = cells_offset + cells_per_thread * 4;

    // The arena has room to start each bucket's fragment at a whole sector.
    static constexpr int arena_words_per_thread =
        words_per_thread<Word> + words_per_sector<Word> - 1;
    static_assert(arena_words_per_thread * sizeof(Word) >= counters_per_thread * sizeof(uint32_t));

    static constexpr int bytes_for(int threads) {
        return sizeof(Fixed) +
               threads * (table_bytes_per_thread + arena_words_per_thread * sizeof(Word));
    }

    static __device__ Fixed &fixed() {
        GS_DYNAMIC_SHARED(uint4, memory);
        return *reinterpret_cast<Fixed *>(memory);
    }

    // Returns the table that starts after `offset` bytes for each thread of the block.
    template <typename T>
    static __device__ T *table(size_t offset = 0) {
        return reinterpret_cast<T *>(reinterpret_cast<char *>(&fixed() + 1) + blockDim.x * offset);
    }

    static __device__ uint32_t *cells() {
        return table<uint32_t>(cells_offset);
    }

    template <typename T = Word>
    static __device__ T *arena() {
        return table<T>(table_bytes_per_thread);
    }
};

} // namespace gs::partition
