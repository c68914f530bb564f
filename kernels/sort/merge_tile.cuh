// Block-level pieces of the merge sort. They sort ranks and track each rank's *origin* in the tile,
// so that the keys themselves are moved once per kernel and their bits are never changed.
#pragma once

#include "kernels/sort/merge.h"
#include "kernels/sort/merge_path.cuh"
#include "kernels/sort/rank.cuh"

namespace gs {

constexpr int tile_threads = 256;
// The number is odd so that the threads' strips start in different banks. It is at most 10 so that
// a tile of 16-byte ranks fits in 48 KiB of shared memory.
constexpr int keys_per_thread = 9;
constexpr int tile_keys = tile_threads * keys_per_thread;
static_assert(tile_keys == GS_MERGE_TILE_KEYS);

template <typename Rank>
struct Tile {
    Rank ranks[tile_keys + 1]; // The merge reads one past a run's end, and ignores it.
    uint16_t origins[tile_keys];
};

// A thread's share of a tile: up to keys_per_thread neighbours, from `first` on.
template <typename Rank>
struct Strip {
    Rank ranks[keys_per_thread];
    int origins[keys_per_thread];
    int first;
    int count;

    __device__ Strip(int start, int end)
        : first(lesser(start, end)), count(lesser(keys_per_thread, end - first)) {}

    // Padding has the greatest rank and starts last, so a stable sort leaves it last.
    __device__ void load(const Tile<Rank> &tile) {
#pragma unroll
        for (int k = 0; k < keys_per_thread; k++) {
            ranks[k] = k < count ? tile.ranks[first + k] : ~Rank{0};
            origins[k] = first + k;
        }
    }

    // Sorts by odd-even transposition, which swaps only neighbours and so is stable.
    __device__ void sort() {
#pragma unroll
        for (int round = 0; round < keys_per_thread; round++) {
#pragma unroll
            for (int k = round % 2; k + 1 < keys_per_thread; k += 2) {
                if (ranks[k + 1] < ranks[k]) {
                    exchange(ranks[k], ranks[k + 1]);
                    exchange(origins[k], origins[k + 1]);
                }
            }
        }
    }

    // Takes this strip's part of the merge of `runs`. Origins become positions in the tile.
    __device__ void merge(const Tile<Rank> &tile, RunPair<int> runs) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): runs lie within the tile.
        int left = merge_path(runs, first, [&](int i) { return tile.ranks[i]; });
        int right = runs.middle + (first - left);
        Rank left_rank = tile.ranks[left];
        Rank right_rank = tile.ranks[right];
#pragma unroll
        for (int k = 0; k < keys_per_thread; k++) {
            const bool takes_left =
                right >= runs.end || (left < runs.middle && left_rank <= right_rank);
            ranks[k] = takes_left ? left_rank : right_rank;
            origins[k] = takes_left ? left++ : right++;
            const Rank next = tile.ranks[lesser(origins[k] + 1, runs.end)];
            left_rank = takes_left ? next : left_rank;
            right_rank = takes_left ? right_rank : next;
        }
    }

    // After a merge, replaces each origin with the position that its key had before the first
    // merge.
    __device__ void follow_origins(const Tile<Rank> &tile) {
#pragma unroll
        for (int k = 0; k < keys_per_thread; k++) {
            if (k < count) {
                origins[k] = tile.origins[origins[k]];
            }
        }
    }

    // Waits until the block has finished reading the tile, and then writes the strip to the tile.
    __device__ void store(Tile<Rank> &tile) const {
        __syncthreads();
#pragma unroll
        for (int k = 0; k < keys_per_thread; k++) {
            if (k < count) {
                tile.ranks[first + k] = ranks[k];
                tile.origins[first + k] = static_cast<uint16_t>(origins[k]);
            }
        }
        __syncthreads();
    }

  private:
    template <typename T>
    static __device__ void exchange(T &a, T &b) {
        const T old_a = a;
        a = b;
        b = old_a;
    }
};

// Visits this thread's positions below `count`, in the order that coalesces global memory accesses.
template <typename Visit>
__device__ void for_each_coalesced(int count, Visit visit) {
#pragma unroll
    for (int k = 0; k < keys_per_thread; k++) {
        const int i = k * tile_threads + static_cast<int>(threadIdx.x);
        if (i < count) {
            visit(k, i);
        }
    }
}

// Sets tile.ranks[i] to the rank of key_at(i). All loads are issued before any is used.
template <typename Key, typename KeyAt>
__device__ void load_ranks(Tile<WordFor<Key>> &tile, const gs_codec &codec, int count,
                           KeyAt key_at) {
    Key keys[keys_per_thread];
    for_each_coalesced(count, [&](int k, int i) { keys[k] = key_at(i); });
    for_each_coalesced(count, [&](int k, int i) { tile.ranks[i] = rank_of(codec, keys[k]); });
    __syncthreads();
}

// Writes the keys in the tile's order, reading them a second time, from the cache. `to` may be the
// memory that key_at reads.
template <typename Key, typename KeyAt>
__device__ void store_keys(const Tile<WordFor<Key>> &tile, int count, KeyAt key_at, Key *to) {
    Key keys[keys_per_thread];
    for_each_coalesced(count, [&](int k, int i) { keys[k] = key_at(tile.origins[i]); });
    __syncthreads();
    for_each_coalesced(count, [&](int k, int i) { to[i] = keys[k]; });
}

} // namespace gs
