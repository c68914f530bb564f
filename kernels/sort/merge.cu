// A stable merge sort of all rows at once. One kernel sorts tiles in shared memory, with several
// short rows to a tile. For longer rows, each later pass doubles the length of the sorted runs.
// Work is always split by output position, so the cost does not depend on how the keys divide into
// rows.
#include "kernels/sort/merge.h"

#include <utility>

#include "kernels/launch.cuh"
#include "kernels/sort/merge_tile.cuh"

namespace gs {
namespace {

// The input or the output of a pass. A null pointer means that the array is not wanted.
template <typename Key>
struct Arrays {
    Key *keys;
    gs_indices indices;
};

struct Rows {
    size_t count;
    size_t length;

    __host__ __device__ size_t tiles_per_row() const {
        return ceil_div(length, size_t{tile_keys});
    }

    __host__ __device__ size_t tile_count() const {
        return count * tiles_per_row();
    }
};

// The tiles of the output that a pass writes.
struct TileRange {
    size_t first;
    size_t end;
};

// The keys of one tile: part of a long row, or several whole short rows. Each *segment*, which is
// that part or one of those rows, is sorted on its own.
struct TileSpan {
    size_t first_key;
    size_t first_column;
    int key_count;
    int segment_length;
};

__device__ TileSpan locate_tile(Rows rows, size_t tile, size_t rows_per_tile) {
    if (rows.length <= tile_keys) {
        const size_t row = tile * rows_per_tile;
        const size_t key_count = lesser(rows_per_tile, rows.count - row) * rows.length;
        return {row * rows.length, 0, static_cast<int>(key_count), static_cast<int>(rows.length)};
    }
    const size_t row = tile / rows.tiles_per_row();
    const size_t column = tile % rows.tiles_per_row() * tile_keys;
    const size_t key_count = lesser(size_t{tile_keys}, rows.length - column);
    return {row * rows.length + column, column, static_cast<int>(key_count), tile_keys};
}

// Returns the pair of runs that `position` falls in, among runs that fill [begin, end).
template <typename Index>
__device__ RunPair<Index> runs_around(Index position, Index begin, Index end, Index run_length) {
    const Index first = position - (position - begin) % (2 * run_length);
    return {first, lesser(first + run_length, end), lesser(first + 2 * run_length, end)};
}

template <typename Key>
__global__ void __launch_bounds__(tile_threads)
    sort_tiles(gs_codec codec, Rows rows, int threads_per_segment, const Key *keys,
               Arrays<Key> to) {
    __shared__ Tile<WordFor<Key>> tile;
    const TileSpan span = locate_tile(rows, blockIdx.x, tile_threads / threads_per_segment);
    const int thread = static_cast<int>(threadIdx.x);
    const int begin = lesser(thread / threads_per_segment * span.segment_length, span.key_count);
    const int end = lesser(begin + span.segment_length, span.key_count);
    const auto key_at = [&](int i) { return keys[span.first_key + i]; };

    load_ranks<Key>(tile, codec, span.key_count, key_at);
    Strip<WordFor<Key>> strip(begin + thread % threads_per_segment * keys_per_thread, end);
    strip.load(tile);
    strip.sort();
    strip.store(tile);
    for (int run = keys_per_thread; run < span.segment_length; run *= 2) {
        strip.merge(tile, runs_around(strip.first, begin, end, run));
        strip.follow_origins(tile);
        strip.store(tile);
    }

    if (to.keys) {
        store_keys(tile, span.key_count, key_at, to.keys + span.first_key);
    }
    if (to.indices.data) {
        for_each_coalesced(span.key_count, [&](int, int i) {
            const size_t column = span.first_column + tile.origins[i] % span.segment_length;
            gs_store_index(to.indices, span.first_key + i, column);
        });
    }
}

__device__ RunPair<size_t> runs_of_tile(Rows rows, TileSpan span, size_t run_length) {
    const size_t row_begin = span.first_key - span.first_column;
    return runs_around(span.first_key, row_begin, row_begin + rows.length, run_length);
}

// Finds where each output tile starts in its left run. The search is a chain of slow loads, so one
// kernel searches for all tiles at once, ahead of the merge.
template <typename Key>
__global__ void __launch_bounds__(tile_threads)
    find_splits(gs_codec codec, Rows rows, size_t run_length, TileRange tiles, const Key *keys,
                size_t *splits) {
    const size_t tile = tiles.first + size_t{blockIdx.x} * tile_threads + threadIdx.x;
    if (tile < tiles.end) {
        const TileSpan span = locate_tile(rows, tile, 1);
        splits[tile] = merge_path(runs_of_tile(rows, span, run_length), span.first_key,
                                  [&](size_t i) { return rank_of(codec, keys[i]); });
    }
}

template <typename Key>
__global__ void __launch_bounds__(tile_threads)
    merge_tiles(gs_codec codec, Rows rows, size_t run_length, size_t first_tile,
                const size_t *splits, Arrays<Key> from, Arrays<Key> to) {
    __shared__ Tile<WordFor<Key>> tile;
    const size_t tile_index = first_tile + blockIdx.x;
    const TileSpan span = locate_tile(rows, tile_index, 1);
    const RunPair<size_t> runs = runs_of_tile(rows, span, run_length);
    const bool ends_pair = span.first_key + span.key_count == runs.end;
    const size_t left = splits[tile_index];
    const size_t right = runs.middle + (span.first_key - left);
    const int left_count =
        static_cast<int>((ends_pair ? runs.middle : splits[tile_index + 1]) - left);
    const auto source_of = [&](int i) {
        return i < left_count ? left + i : right + (i - left_count);
    };
    const auto key_at = [&](int i) { return from.keys[source_of(i)]; };

    load_ranks<Key>(tile, codec, span.key_count, key_at);
    Strip<WordFor<Key>> strip(static_cast<int>(threadIdx.x) * keys_per_thread, span.key_count);
    strip.merge(tile, {0, left_count, span.key_count});
    strip.store(tile);

    if (to.keys) {
        store_keys(tile, span.key_count, key_at, to.keys + span.first_key);
    }
    if (to.indices.data) {
        size_t indices[keys_per_thread];
        for_each_coalesced(span.key_count, [&](int k, int i) {
            indices[k] = gs_load_index(from.indices, source_of(tile.origins[i]));
        });
        for_each_coalesced(span.key_count, [&](int k, int i) {
            gs_store_index(to.indices, span.first_key + i, indices[k]);
        });
    }
}

template <typename Key>
cudaError_t launch_sort_tiles(const gs_sort_params &params, Arrays<Key> to, cudaStream_t stream) {
    const Rows rows{params.row_count, params.row_length};
    int threads_per_segment = 1;
    while (threads_per_segment < tile_threads &&
           static_cast<size_t>(threads_per_segment) * keys_per_thread < rows.length) {
        threads_per_segment *= 2;
    }
    const size_t segments_per_tile = tile_threads / threads_per_segment;
    const auto blocks = static_cast<unsigned>(ceil_div(rows.tile_count(), segments_per_tile));
    return launch_kernel(sort_tiles<Key>, {blocks, tile_threads}, stream, params.codec, rows,
                         threads_per_segment, static_cast<const Key *>(params.keys), to);
}

// No tile may straddle two pairs of runs: `run_length` is whole tiles, or at least half a row.
template <typename Key>
cudaError_t launch_pass(const gs_sort_params &params, size_t run_length, TileRange tiles,
                        Arrays<Key> from, Arrays<Key> to, cudaStream_t stream) {
    const Rows rows{params.row_count, params.row_length};
    const size_t splits_offset = gs_spare_arrays_for(&params, rows.count * rows.length).end_offset;
    auto *splits = reinterpret_cast<size_t *>(static_cast<char *>(params.scratch) + splits_offset);
    // A tile ends where the next one starts, so one more start is needed than there are tiles.
    const TileRange starts{tiles.first, lesser(tiles.end + 1, rows.tile_count())};
    const auto start_count = static_cast<unsigned>(starts.end - starts.first);
    GS_CUDA_TRY(launch_kernel(find_splits<Key>,
                              {ceil_div(start_count, unsigned{tile_threads}), tile_threads}, stream,
                              params.codec, rows, run_length, starts, from.keys, splits));
    return launch_kernel(merge_tiles<Key>,
                         {static_cast<unsigned>(tiles.end - tiles.first), tile_threads}, stream,
                         params.codec, rows, run_length, tiles.first, splits, from, to);
}

template <typename Key>
cudaError_t merge_sort(const gs_sort_params &params, cudaStream_t stream) {
    const bool wants_indices = params.index_bytes > 0;
    Arrays<Key> to{static_cast<Key *>(params.result), {}};
    Arrays<Key> other{static_cast<Key *>(params.spare), {}};
    if (wants_indices) {
        char *scratch = static_cast<char *>(params.scratch);
        const gs_spare_arrays spare =
            gs_spare_arrays_for(&params, params.row_count * params.row_length);
        to = {reinterpret_cast<Key *>(scratch), {params.result, params.index_bytes}};
        other.indices = {scratch + spare.indices_offset, params.index_bytes};
    }
    // Tiles can be sorted in place, so start on whichever side makes the last pass end in `result`.
    for (size_t run = tile_keys; run < params.row_length; run *= 2) {
        std::swap(to, other);
    }
    const auto output_for = [&](size_t sorted_length) {
        const bool needs_keys = !wants_indices || sorted_length < params.row_length;
        return Arrays<Key>{needs_keys ? to.keys : nullptr, to.indices};
    };

    const TileRange all_tiles{0, Rows{params.row_count, params.row_length}.tile_count()};
    GS_CUDA_TRY(launch_sort_tiles(params, output_for(tile_keys), stream));
    for (size_t run = tile_keys; run < params.row_length; run *= 2) {
        std::swap(to, other);
        GS_CUDA_TRY(launch_pass(params, run, all_tiles, other, output_for(2 * run), stream));
    }
    return cudaSuccess;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_merge_sort(const gs_sort_params *params, cudaStream_t stream) {
    return gs::with_word(params->codec.key_bytes,
                         [&](auto key) { return gs::merge_sort<decltype(key)>(*params, stream); });
}

cudaError_t gs_launch_merge_slice(const gs_sort_params *params, size_t head_length, size_t first,
                                  size_t end, cudaStream_t stream) {
    const gs::TileRange tiles{first / gs::tile_keys, gs::ceil_div(end, size_t{gs::tile_keys})};
    return gs::with_word(params->codec.key_bytes, [&](auto key) {
        using Key = decltype(key);
        return gs::launch_pass<Key>(*params, head_length, tiles,
                                    {static_cast<Key *>(const_cast<void *>(params->keys)), {}},
                                    {static_cast<Key *>(params->result), {}}, stream);
    });
}
