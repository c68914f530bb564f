// A radix sort of all rows at once, with a stable pass for each byte of the keys' ranks.
//
// The tiles of all rows are dealt out in equal stretches, one to a block, so the work is even
// whatever the shape. A *chunk* is the part of a block's stretch that lies in one row. In each
// pass, blocks count the digits of their chunks, learn from each other's counts where their own
// keys belong, and move those keys tile by tile. It is all one cooperative kernel, because for a
// few rows, launches would cost more than the work.
#include "kernels/sort/radix.h"

#include <cooperative_groups.h>

#include "kernels/gpu.cuh"
#include "kernels/indexing.cuh"
#include "kernels/keys.h"
#include "kernels/sort/radix_tile.cuh"

namespace gs::radix {
namespace {

// A tile's *depth* is the number of keys that each thread takes from it. Deep tiles write longer
// runs to memory, and are bounded by the registers of a thread. Shallow tiles spread a small sort
// over more of the card. A block gets only one, which stays in shared memory through the pass.
constexpr unsigned deep = 16;
constexpr unsigned shallow = 4;
static_assert(sizeof(uint32_t) * deep * threads + sizeof(Counters) <= turing_shared_bytes);
static_assert(shallow * threads >= GS_RADIX_MIN_TILE_KEYS);

// Each block adds up the counts of its row's chunks for itself, which is quadratic work. With more
// blocks to a row than this, the counts are added up once, at the price of one more barrier.
constexpr uint32_t max_summing_blocks = 128;

// Gives ranks that order and tie keys as gs_rank's do, but in fewer instructions and with no
// branch. A pass is bound by its instructions, and ranks each key twice.
struct Ranker {
    gs_codec codec;
    Range<uint32_t> zeros;
    uint32_t first_nan; // For integers this is the greatest code, and the two zeros are one.

    explicit Ranker(const gs_codec &keys) : codec(keys) {
        const gs_codes zero_codes = gs_ties_of(&codec, gs_encode(&codec, 0, codec.key_bytes));
        zeros = {static_cast<uint32_t>(zero_codes.low), static_cast<uint32_t>(zero_codes.high)};
        first_nan = static_cast<uint32_t>(gs_ties_of(&codec, gs_all_bits(codec.key_bytes)).low);
    }

    template <typename Key>
    __device__ uint32_t operator()(Key key) const {
        const auto code = static_cast<uint32_t>(gs_encode(&codec, key, sizeof(Key)));
        return code == zeros.high ? zeros.low : min(code, first_nan);
    }
};

// Moves whole keys, by one byte of their ranks. An item is the key above the digit.
template <typename Key>
struct KeyPass {
    static constexpr bool has_values = false;

    const Ranker &rank_of;
    unsigned shift;
    const Key *from;
    Key *to;

    __device__ uint32_t load(Tile tile, size_t offset) const {
        const Key key = (from + tile.first)[offset];
        return uint32_t{key} << 8 | digit_of(rank_of(key) >> shift);
    }

    __device__ void store(Tile /*tile*/, uint32_t item, uint32_t position) const {
        to[position] = static_cast<Key>(item >> 8);
    }
};

// Moves the keys' indices by the low bytes of their ranks, and hands on the high bytes if there are
// any. An item is the key's offset in its tile above its rank.
template <typename Key>
struct FirstIndexPass {
    static constexpr bool has_values = false;

    const Ranker &rank_of;
    const Key *keys;
    uint8_t *high_digits;
    gs_indices to;

    __device__ uint32_t load(Tile tile, size_t offset) const {
        return static_cast<uint32_t>(offset) << 16 | rank_of((keys + tile.first)[offset]);
    }

    __device__ void store(Tile tile, uint32_t item, uint32_t position) const {
        gs_store_index(to, position, tile.first + (item >> 16));
        if constexpr (sizeof(Key) == 2) {
            high_digits[position] = static_cast<uint8_t>(item >> 8);
        }
    }
};

// Moves the indices, which are its values, by the high bytes.
struct SecondIndexPass {
    static constexpr bool has_values = true;

    const uint8_t *high_digits;
    const uint32_t *values;
    gs_indices to;

    __device__ uint32_t load(Tile tile, size_t offset) const {
        return static_cast<uint32_t>(offset) << 8 | (high_digits + tile.first)[offset];
    }

    __device__ void store(Tile /*tile*/, uint32_t index, uint32_t position) const {
        gs_store_index(to, position, index);
    }
};

// How the tiles are dealt out, and the table in which each chunk has a count for each digit.
// Counts and positions are modulo 2^32, which is exact for every position in a row.
struct Deal {
    size_t row_length;
    uint32_t row_count;
    uint32_t tile_keys;
    uint32_t tiles_per_row;
    uint32_t tiles_per_block;
    uint32_t *table;

    __device__ bool has_running_sums() const {
        return tiles_per_row > max_summing_blocks * tiles_per_block;
    }

    __device__ Tile tile(uint32_t number_in_row) const {
        const uint32_t first = number_in_row * tile_keys;
        return {first, static_cast<uint32_t>(lesser<size_t>(row_length - first, tile_keys))};
    }

    __device__ Range<uint32_t> blocks_of(uint32_t row) const {
        return {row * tiles_per_row / tiles_per_block,
                ((row + 1) * tiles_per_row - 1) / tiles_per_block};
    }

    // From one chunk to the next, the block or the row advances, so their sum numbers the chunks.
    __device__ uint32_t &count_of(uint32_t row, uint32_t block, unsigned digit) const {
        return table[size_t{row + block} * digit_count + digit];
    }

    // Calls visit(row) for each of this block's chunks.
    template <typename Visit>
    __device__ void for_each_chunk(Visit visit) const {
        const uint32_t first_tile = blockIdx.x * tiles_per_block;
        const uint32_t end_row =
            lesser(ceil_div(first_tile + tiles_per_block, tiles_per_row), row_count);
        for (uint32_t row = first_tile / tiles_per_row; row < end_row; row++) {
            visit(row);
        }
    }

    // Calls visit(tile) for each tile in this block's chunk of the row.
    template <typename Visit>
    __device__ void for_each_tile(uint32_t row, Visit visit) const {
        const uint32_t earlier = row * tiles_per_row;
        const uint32_t end = lesser((blockIdx.x + 1) * tiles_per_block - earlier, tiles_per_row);
        for (uint32_t i = greater(blockIdx.x * tiles_per_block, earlier) - earlier; i < end; i++) {
            visit(tile(i));
        }
    }
};

template <typename Pass>
__device__ void count_chunk(const Deal &deal, uint32_t row, const Pass &pass, Counters &counters) {
    uint32_t *counts = counters.of_warps[0];
    if (has_digit()) {
        counts[thread_index()] = 0;
    }
    __syncthreads();
    deal.for_each_tile(row, [&](Tile tile) { Share<deep>(pass, tile).count(counts); });
    __syncthreads();
    if (has_digit()) {
        deal.count_of(row, blockIdx.x, thread_index()) = counts[thread_index()];
    }
}

// Adds to each count those of the row's earlier chunks. A warp takes one digit of one row, and each
// lane a few neighbouring chunks. The accesses are scattered, so the warps are spread over blocks.
__device__ void make_running_sums(const Deal &deal) {
    constexpr unsigned chunks_per_lane = GS_RADIX_MAX_BLOCKS / warp_lanes;
    for (uint32_t task = warp_index() * gridDim.x + blockIdx.x; task < deal.row_count * digit_count;
         task += gridDim.x * warps) {
        const uint32_t row = task / digit_count;
        const Range<uint32_t> blocks = deal.blocks_of(row);
        const uint32_t first = blocks.low + lane_index() * chunks_per_lane;
        uint32_t sums[chunks_per_lane];
        uint32_t total = 0;
        unrolled<chunks_per_lane>([&](unsigned k) {
            const uint32_t count =
                deal.count_of(row, lesser(first + k, blocks.high), task % digit_count);
            sums[k] = total += count;
        });
        const uint32_t before = warp_inclusive_sum(total) - total;
        unrolled<chunks_per_lane>([&](unsigned k) {
            if (first + k <= blocks.high) {
                deal.count_of(row, first + k, task % digit_count) = before + sums[k];
            }
        });
    }
}

// How many keys have this thread's digit: in the whole row, and in the chunks before this block's.
struct Totals {
    uint32_t in_row;
    uint32_t earlier;
};

// The threads form groups that each read every few chunks, so that all loads are in flight at once.
__device__ Totals add_up_counts(const Deal &deal, uint32_t row, Counters &counters) {
    using Quad = Vector<uint32_t, 4>;
    constexpr unsigned group_threads = digit_count / 4;
    constexpr unsigned groups = threads / group_threads;
    static_assert(2 * groups <= warps);
    const unsigned group = thread_index() / group_threads;
    const unsigned first_digit = thread_index() % group_threads * 4;
    const Range<uint32_t> blocks = deal.blocks_of(row);
    Quad in_row{};
    Quad earlier{};
    for (uint32_t first = blocks.low + group; first <= blocks.high; first += 8 * groups) {
        unrolled<8>([&](unsigned k) {
            const uint32_t block = first + k * groups;
            const Quad counts =
                block <= blocks.high
                    ? reinterpret_cast<const Quad &>(deal.count_of(row, block, first_digit))
                    : Quad{};
            unrolled<4>([&](int i) {
                in_row.at[i] += counts.at[i];
                earlier.at[i] += block < blockIdx.x ? counts.at[i] : 0;
            });
        });
    }
    reinterpret_cast<Quad &>(counters.of_warps[group][first_digit]) = in_row;
    reinterpret_cast<Quad &>(counters.of_warps[groups + group][first_digit]) = earlier;
    __syncthreads();
    Totals totals{};
    if (has_digit()) {
        unrolled<groups>([&](unsigned k) {
            totals.in_row += counters.of_warps[k][thread_index()];
            totals.earlier += counters.of_warps[groups + k][thread_index()];
        });
    }
    return totals;
}

__device__ Totals read_running_sums(const Deal &deal, uint32_t row) {
    if (!has_digit()) {
        return {};
    }
    const Range<uint32_t> blocks = deal.blocks_of(row);
    return {deal.count_of(row, blocks.high, thread_index()),
            blockIdx.x > blocks.low ? deal.count_of(row, blockIdx.x - 1, thread_index()) : 0};
}

// Returns the position in the row for the chunk's first key that has this thread's digit.
__device__ uint32_t find_cursor(Totals totals, Counters &counters) {
    return block_exclusive_sum(totals.in_row, counters.per_warp) + totals.earlier;
}

// In both of these, pass_for(start) gives the Pass for the row that starts at key number `start`.

template <typename PassFor>
__device__ void run_shallow_pass(const Deal &deal, Counters &counters, uint32_t *staged,
                                 PassFor pass_for) {
    const uint32_t row = blockIdx.x / deal.tiles_per_row;
    const Tile tile = deal.tile(blockIdx.x % deal.tiles_per_row);
    const auto pass = pass_for(row * deal.row_length);
    const Run run = sort_tile<shallow>(pass, tile, counters, staged);
    if (has_digit()) {
        deal.count_of(row, blockIdx.x, thread_index()) = run.count;
    }
    cooperative_groups::this_grid().sync();
    const uint32_t cursor = find_cursor(add_up_counts(deal, row, counters), counters);
    store_tile<shallow>(pass, tile, run, cursor, counters, staged);
}

template <typename PassFor>
__device__ void run_deep_pass(const Deal &deal, Counters &counters, uint32_t *staged,
                              PassFor pass_for) {
    deal.for_each_chunk(
        [&](uint32_t row) { count_chunk(deal, row, pass_for(row * deal.row_length), counters); });
    cooperative_groups::this_grid().sync();
    if (deal.has_running_sums()) {
        make_running_sums(deal);
        cooperative_groups::this_grid().sync();
    }
    deal.for_each_chunk([&](uint32_t row) {
        const auto pass = pass_for(row * deal.row_length);
        const Totals totals = deal.has_running_sums() ? read_running_sums(deal, row)
                                                      : add_up_counts(deal, row, counters);
        uint32_t cursor = find_cursor(totals, counters);
        deal.for_each_tile(row, [&](Tile tile) {
            const Run run = sort_tile<deep>(pass, tile, counters, staged);
            store_tile<deep>(pass, tile, run, cursor, counters, staged);
            cursor += run.count;
        });
    });
}

template <unsigned depth, typename PassFor>
__device__ void run_pass(const Deal &deal, Counters &counters, uint32_t *staged, PassFor pass_for) {
    if constexpr (depth == shallow) {
        run_shallow_pass(deal, counters, staged, pass_for);
    } else {
        run_deep_pass(deal, counters, staged, pass_for);
    }
}

struct Params {
    gs_sort_params sort;
    Ranker ranker;
    Deal deal;
    void *handed_keys; // These two go from the first pass to the second.
    uint32_t *handed_indices;
};

template <typename Key, unsigned depth>
__device__ void sort_keys(const Params &params, Counters &counters, uint32_t *staged) {
#pragma unroll 1
    for (unsigned byte = 0; byte < sizeof(Key); byte++) {
        if (byte > 0) {
            cooperative_groups::this_grid().sync();
        }
        const auto *from =
            static_cast<const Key *>(byte == 0 ? params.sort.keys : params.handed_keys);
        auto *to =
            static_cast<Key *>(byte + 1 == sizeof(Key) ? params.sort.result : params.handed_keys);
        run_pass<depth>(params.deal, counters, staged, [&](size_t start) {
            return KeyPass<Key>{params.ranker, 8 * byte, from + start, to + start};
        });
    }
}

template <typename Key, unsigned depth>
__device__ void sort_indices(const Params &params, Counters &counters, uint32_t *staged) {
    const auto *keys = static_cast<const Key *>(params.sort.keys);
    const auto result_from = [&](size_t start) {
        const size_t index_bytes = params.sort.index_bytes;
        return gs_indices{static_cast<char *>(params.sort.result) + start * index_bytes,
                          index_bytes};
    };
    if constexpr (sizeof(Key) == 1) {
        run_pass<depth>(params.deal, counters, staged, [&](size_t start) {
            return FirstIndexPass<Key>{params.ranker, keys + start, nullptr, result_from(start)};
        });
    } else {
        auto *high_digits = static_cast<uint8_t *>(params.handed_keys);
        run_pass<depth>(params.deal, counters, staged, [&](size_t start) {
            const gs_indices handed{params.handed_indices + start, sizeof(uint32_t)};
            return FirstIndexPass<Key>{params.ranker, keys + start, high_digits + start, handed};
        });
        cooperative_groups::this_grid().sync();
        run_pass<depth>(params.deal, counters, staged, [&](size_t start) {
            return SecondIndexPass{high_digits + start, params.handed_indices + start,
                                   result_from(start)};
        });
    }
}

template <typename Key, bool has_indices, unsigned depth>
__global__ void __launch_bounds__(threads, lesser(compiled_architecture.sort_blocks, 2))
    radix_sort(const __grid_constant__ Params params) {
    __shared__ Counters counters;
    GS_DYNAMIC_SHARED(uint32_t, staged);
    if constexpr (has_indices) {
        sort_indices<Key, depth>(params, counters, staged);
    } else {
        sort_keys<Key, depth>(params, counters, staged);
    }
}

// Launches with shallow tiles if the card has a block for each and they need no running sums, and
// otherwise with deep tiles.
template <typename Key, bool has_indices, unsigned depth = shallow>
cudaError_t launch(const gs_sort_params &sort, const Gpu &gpu, cudaStream_t stream) {
    constexpr uint32_t tile_keys = depth * threads;
    constexpr int shared_bytes = tile_keys * sizeof(uint32_t);
    const auto kernel = radix_sort<Key, has_indices, depth>;
    int resident = 0;
    if constexpr (depth == deep) {
        GS_CUDA_TRY(gpu.allow_shared_bytes(kernel, shared_bytes));
    }
    GS_CUDA_TRY(gpu.count_resident_blocks(kernel, threads, shared_bytes, resident));
    const uint32_t max_blocks = lesser(gpu.cooperative_share_of(resident), GS_RADIX_MAX_BLOCKS);
    const auto row_count = static_cast<uint32_t>(sort.row_count);
    const auto tiles_per_row = static_cast<uint32_t>(ceil_div<size_t>(sort.row_length, tile_keys));
    const uint32_t tiles_per_block = ceil_div(row_count * tiles_per_row, max_blocks);
    if constexpr (depth == shallow) {
        if (tiles_per_block > 1 || tiles_per_row > max_summing_blocks) {
            return launch<Key, has_indices, deep>(sort, gpu, stream);
        }
    }

    char *scratch = static_cast<char *>(sort.scratch);
    const gs_radix_layout at = gs_radix_layout_for(&sort);
    const Deal deal{sort.row_length, row_count,       tile_keys,
                    tiles_per_row,   tiles_per_block, reinterpret_cast<uint32_t *>(scratch)};
    const Params params{sort, Ranker(sort.codec), deal, scratch + at.keys,
                        reinterpret_cast<uint32_t *>(scratch + at.indices)};
    const uint32_t blocks = ceil_div(row_count * tiles_per_row, tiles_per_block);
    return launch_kernel(kernel, {blocks, threads, shared_bytes, true}, stream, params);
}

template <typename Key>
cudaError_t launch_for(const gs_sort_params &sort, cudaStream_t stream) {
    Gpu gpu{};
    GS_CUDA_TRY(describe_gpu(gpu));
    return sort.index_bytes > 0 ? launch<Key, true>(sort, gpu, stream)
                                : launch<Key, false>(sort, gpu, stream);
}

} // namespace
} // namespace gs::radix

cudaError_t gs_launch_radix_sort(const gs_sort_params *params, cudaStream_t stream) {
    return params->codec.key_bytes == 1 ? gs::radix::launch_for<uint8_t>(*params, stream)
                                        : gs::radix::launch_for<uint16_t>(*params, stream);
}
