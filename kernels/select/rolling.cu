#include "kernels/select/rolling.h"

#include "kernels/groups/marks.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

struct Tile {
    size_t row;
    size_t first_result; // Within the row's results.
    size_t first_key;    // Within the row.
};

// A tile that would reach past an end of its row is moved inwards.
__device__ Tile tile_at(const gs_rolling &params, const Divisor &tiles_per_row, size_t number) {
    const auto [row, column] = tiles_per_row.divide(params.first_tile + number);
    const size_t first_result = column * params.results_per_tile;
    const size_t key = params.first_result + first_result;
    return {row, first_result,
            lesser(key - lesser(key, params.before), params.row_length - params.tile_length)};
}

__host__ __device__ gs_heads level_at(const gs_rolling &params, unsigned level) {
    const size_t count = params.tile_count * params.tile_length;
    return gs_heads_in(params.levels + level * gs_heads_bytes(count), count, count);
}

template <typename Key>
struct KeyOfTile {
    gs_rolling params;
    Divisor tile_length, tiles_per_row;

    __device__ Key operator()(size_t i) const {
        const auto [number, column] = tile_length.divide(i);
        const Tile tile = tile_at(params, tiles_per_row, number);
        const Key key = static_cast<const Key *>(
            params.keys)[tile.row * params.row_length + tile.first_key + column];
        const gs_codec &codec = params.blend.codec;
        const bool is_infinite =
            gs_is_float(codec.kind) && (key & (gs_sign_bit(sizeof key) - 1)) == codec.infinity;
        return static_cast<Key>(key | is_infinite); // Which makes it a NaN.
    }
};

__global__ void __launch_bounds__(block_threads)
    invert_orders(uint32_t *ranks, const uint32_t *order, size_t count, Divisor tile_length) {
    if (const size_t i = grid_thread(); i < count) {
        const size_t rank = tile_length.divide(i).remainder;
        ranks[i - rank + order[i]] = static_cast<uint32_t>(rank);
    }
}

struct IsPresent {
    gs_codec codec;
    const void *keys;

    static constexpr int words_at_once = marked_words_at_once / 2;

    __device__ bool operator()(size_t i) const {
        const uint64_t bits = gs_load_word(keys, i, codec.key_bytes);
        if (codec.kind == GS_KEY_TIME) {
            return bits != gs_sign_bit(sizeof bits);
        }
        return !gs_is_float(codec.kind) ||
               !isnan(gs_float_value_as(codec.kind, bits, codec.key_bytes));
    }
};

struct HasClearBit {
    const uint32_t *ranks;
    unsigned bit;

    static constexpr int words_at_once = marked_words_at_once;

    __device__ bool operator()(size_t i) const {
        return (ranks[i] >> bit & 1) == 0;
    }
};

__global__ void __launch_bounds__(block_threads)
    move_marked_first(uint32_t *to, const uint32_t *from, const __grid_constant__ gs_heads level) {
    if (const size_t i = grid_thread(); i < level.count) {
        const size_t before = gs_heads_before(&level, i);
        to[gs_is_head(&level, i) ? before : *gs_group_count(&level) + i - before] = from[i];
    }
}

// Returns the k-th least of the ranks from `first` up to `end`.
__device__ uint32_t select_rank(const gs_rolling &params, size_t first, size_t end, size_t k) {
    uint32_t rank = 0;
    for (unsigned bit = gs_level_count(&params); bit-- > 0;) {
        const gs_heads level = level_at(params, bit);
        const size_t first_clear = gs_heads_before(&level, first);
        const size_t end_clear = gs_heads_before(&level, end);
        if (k < end_clear - first_clear) {
            first = first_clear;
            end = end_clear;
        } else {
            k -= end_clear - first_clear;
            first += *gs_group_count(&level) - first_clear;
            end += *gs_group_count(&level) - end_clear;
            rank |= 1U << bit;
        }
    }
    return rank;
}

// `first` and `end` count through all the tiles, and `tile_start` is where their own begins.
__device__ uint64_t quantile_of(const gs_rolling &params, size_t tile_start, size_t first,
                                size_t end) {
    const gs_heads present = level_at(params, gs_level_count(&params));
    const size_t count = gs_heads_before(&present, end) - gs_heads_before(&present, first);
    if (count < greater<size_t>(params.min_count, 1)) {
        return gs_no_blend(&params.blend);
    }
    const auto key_at = [&](size_t k) {
        const size_t column = params.order[tile_start + select_rank(params, first, end, k)];
        return gs_load_word(params.tiles, tile_start + column, params.blend.codec.key_bytes);
    };
    const gs_spot spot = gs_blend_spot(&params.blend, count);
    const uint64_t key = key_at(spot.place);
    return gs_blended(&params.blend, spot, key, spot.has_next ? key_at(spot.place + 1) : key);
}

__global__ void __launch_bounds__(block_threads)
    select_in_windows(const __grid_constant__ gs_rolling params, Divisor results_per_tile,
                      Divisor tiles_per_row) {
    const auto [number, column] = results_per_tile.divide(grid_thread());
    const Tile tile = tile_at(params, tiles_per_row, number);
    const size_t result = tile.first_result + column;
    if (number >= params.tile_count || result >= params.result_length) {
        return;
    }
    const size_t key = params.first_result + result;
    const size_t tile_start = number * params.tile_length;
    const size_t first = key - lesser(key, params.before) - tile.first_key;
    const size_t end = lesser(key + params.after + 1, params.row_length) - tile.first_key;
    gs_store_word(params.results, tile.row * params.result_length + result,
                  params.blend.result_bytes,
                  quantile_of(params, tile_start, tile_start + first, tile_start + end));
}

cudaError_t build_levels(const gs_rolling &params, cudaStream_t stream) {
    const size_t count = params.tile_count * params.tile_length;
    const unsigned level_count = gs_level_count(&params);
    GS_CUDA_TRY(
        mark(level_at(params, level_count), IsPresent{params.blend.codec, params.tiles}, stream));
    GS_CUDA_TRY(launch_threads(invert_orders, count, stream, params.ranks[level_count % 2],
                               params.order, count, Divisor(params.tile_length)));
    for (unsigned bit = level_count; bit-- > 0;) {
        const uint32_t *ranks = params.ranks[(bit + 1) % 2];
        const gs_heads level = level_at(params, bit);
        GS_CUDA_TRY(mark(level, HasClearBit{ranks, bit}, stream));
        if (bit > 0) {
            GS_CUDA_TRY(launch_threads(move_marked_first, count, stream, params.ranks[bit % 2],
                                       ranks, level));
        }
    }
    return cudaSuccess;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_cut_tiles(const gs_rolling *params, cudaStream_t stream) {
    return gs::with_word<8>(params->blend.codec.key_bytes, [&](auto key) {
        using Key = decltype(key);
        return gs::transform(static_cast<Key *>(params->tiles),
                             params->tile_count * params->tile_length,
                             gs::KeyOfTile<Key>{*params, gs::Divisor(params->tile_length),
                                                gs::Divisor(params->tiles_per_row)},
                             stream);
    });
}

cudaError_t gs_launch_roll(const gs_rolling *params, cudaStream_t stream) {
    GS_CUDA_TRY(gs::build_levels(*params, stream));
    return gs::launch_threads(gs::select_in_windows, params->tile_count * params->results_per_tile,
                              stream, *params, gs::Divisor(params->results_per_tile),
                              gs::Divisor(params->tiles_per_row));
}
