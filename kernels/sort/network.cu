// The network sort, which sorts whole rows in registers, as many to a block as fit. Each thread
// holds a *strip* of keys. A row is padded to a power of two of strips, and the strip's length is
// chosen to waste the least.
//
// Keys pass through shared memory on the way in and out, so that global traffic is coalesced
// whatever the row length. A network is not stable, so for indices and for stable keys it sorts
// ranks with their positions appended, and those items never tie.
#include "kernels/sort/network.h"

#include <type_traits>
#include <utility>

#include "kernels/gpu.cuh"
#include "kernels/launch.cuh"
#include "kernels/sort/network_stages.cuh"

namespace gs {
namespace {

// With the longest strips, this many threads fill the 48 KiB of shared memory that every card
// grants a block unasked.
constexpr unsigned max_block_threads = 256;
// Shorter rows get smaller blocks, so that one block's loads overlap another's comparisons.
constexpr unsigned min_block_threads = 128;

// Longer strips need fewer shuffles, until their registers cost too much occupancy. Each length is
// a kernel to compile, so there are just enough lengths to keep the padding of a long row to about
// a quarter, and a few more for the commonest keys.
using CommonStripLengths = std::integer_sequence<int, 4, 8, 16, 20, 24, 32>;
using NarrowStripLengths = std::integer_sequence<int, 4, 12, 20, 32>;
using WideStripLengths = std::integer_sequence<int, 4, 10, 12, 16>;

// Defines the `Item` that the network sorts for one kind of key: a code, or a rank with a position.
// `Word` holds a code, a rank or a position alone.
template <typename KeyType, bool with_positions>
struct Format {
    using Key = KeyType;
    using Word = WordFor<Key>;
    using PositionedItem =
        std::conditional_t<sizeof(Key) == 8, WideItem,
                           std::conditional_t<sizeof(Key) == 4, uint64_t, uint32_t>>;
    using Item = std::conditional_t<with_positions, PositionedItem, Word>;
    using StripLengths = std::conditional_t<
        (sizeof(Item) > 4), WideStripLengths,
        std::conditional_t<sizeof(Key) == 4, CommonStripLengths, NarrowStripLengths>>;

    static constexpr bool has_positions = with_positions;

    static __device__ Word word_of(const gs_codec &codec, Key key) {
        return static_cast<Word>(has_positions ? gs_rank(&codec, key, sizeof(Key))
                                               : gs_encode(&codec, key, sizeof(Key)));
    }

    static __device__ Item item_of(Word word, uint32_t position) {
        if constexpr (!has_positions) {
            return word;
        } else if constexpr (sizeof(Key) == 8) {
            return {position, static_cast<uint32_t>(word), static_cast<uint32_t>(word >> 32)};
        } else {
            return Item{word} << 4 * sizeof(Item) | position;
        }
    }

    static __device__ Word code_or_position(Item item) {
        if constexpr (!has_positions) {
            return item;
        } else if constexpr (sizeof(Key) == 8) {
            return item.position;
        } else {
            return static_cast<uint16_t>(item);
        }
    }

    // Words are staged with a gap after each strip, which spreads the strips over all banks.
    static constexpr __host__ __device__ unsigned shared_bytes_per_warp(size_t strip_length) {
        const size_t staged_bytes = (strip_length + 1) * sizeof(Word);
        const size_t item_bytes = strip_length * sizeof(Item);
        return warp_lanes * static_cast<unsigned>(greater(staged_bytes, item_bytes));
    }
};

struct Rows {
    size_t count;
    unsigned length;
    unsigned log_threads_per_row;
};

// A place in the padded rows of a block.
struct Slot {
    unsigned staged;    // The slot's index among the warp's words in shared memory.
    unsigned row_start; // `row_start` and `index` count among the block's keys.
    unsigned index;
    bool has_key;
};

// The rows that one block sorts. `slot` walks over a warp's share of those rows in memory order.
template <int strip_length>
struct Tile {
    Rows rows;
    size_t first_key;
    unsigned key_count;

    __device__ explicit Tile(Rows all) : rows(all) {
        const size_t rows_per_block = blockDim.x >> rows.log_threads_per_row;
        const size_t first_row = blockIdx.x * rows_per_block;
        first_key = first_row * rows.length;
        key_count =
            static_cast<unsigned>(lesser(rows_per_block, rows.count - first_row)) * rows.length;
    }

    __device__ Slot slot(unsigned step) const {
        const unsigned first_thread = threadIdx.x / warp_lanes * warp_lanes;
        const unsigned in_warp = step * warp_lanes + threadIdx.x % warp_lanes;
        const unsigned owning_lane = in_warp / strip_length;
        const unsigned row = (first_thread + owning_lane) >> rows.log_threads_per_row;
        const unsigned padded_length = unsigned{strip_length} << rows.log_threads_per_row;
        const unsigned column = first_thread * strip_length + in_warp - row * padded_length;
        const unsigned index = row * rows.length + column;
        return {in_warp + owning_lane, row * rows.length, index,
                column < rows.length && index < key_count};
    }
};

// Returns elements[index]. A 32-bit byte offset halves the instructions that an address takes.
template <typename Element>
__device__ Element &at(Element *elements, unsigned index) {
    using Byte = std::conditional_t<std::is_const_v<Element>, const char, char>;
    const unsigned offset_bytes = index * sizeof(Element);
    return *reinterpret_cast<Element *>(reinterpret_cast<Byte *>(elements) + offset_bytes);
}

// Loads the warp's keys into shared memory as words. Padding is all ones, so it sorts after every
// key, or else ties with a key that has the same bits.
template <typename Format, int strip_length>
__device__ void stage_keys(const gs_sort_params &params, const Tile<strip_length> &tile,
                           typename Format::Word *staged) {
    using Key = typename Format::Key;
    const Key *keys = static_cast<const Key *>(params.keys) + tile.first_key;
    // All loads come first, so that they are in flight together.
    Key loaded[strip_length];
#pragma unroll
    for (unsigned step = 0; step < strip_length; step++) {
        const Slot slot = tile.slot(step);
        loaded[step] = slot.has_key ? at(keys, slot.index) : Key{};
    }
#pragma unroll
    for (unsigned step = 0; step < strip_length; step++) {
        const Slot slot = tile.slot(step);
        const auto word = Format::word_of(params.codec, loaded[step]);
        staged[slot.staged] = slot.has_key ? word : ~decltype(word){};
    }
}

template <typename Format, int strip_length>
__device__ void store_results(const gs_sort_params &params, const Tile<strip_length> &tile,
                              const typename Format::Word *staged) {
    using Key = typename Format::Key;
    const Key *keys = static_cast<const Key *>(params.keys) + tile.first_key;
    Key *sorted = static_cast<Key *>(params.result) + tile.first_key;
#pragma unroll 4
    for (unsigned step = 0; step < strip_length; step++) {
        const Slot slot = tile.slot(step);
        const auto word = staged[slot.staged];
        if (!slot.has_key) {
            continue;
        }
        if (!Format::has_positions) {
            at(sorted, slot.index) = static_cast<Key>(gs_decode(&params.codec, word, sizeof(Key)));
        } else if (params.index_bytes > 0) {
            gs_store_index({params.result, params.index_bytes}, tile.first_key + slot.index, word);
        } else {
            at(sorted, slot.index) = __ldg(&at(keys, slot.row_start + word));
        }
    }
}

template <typename Format, int strip_length>
__global__ void __launch_bounds__(max_block_threads)
    sort_short_rows(const __grid_constant__ gs_sort_params params, Rows rows) {
    using Word = typename Format::Word;
    using Item = typename Format::Item;
    GS_DYNAMIC_SHARED(uint64_t, shared);
    const WarpBuffers<Item> buffers{reinterpret_cast<char *>(shared),
                                    Format::shared_bytes_per_warp(strip_length)};
    const unsigned lane = threadIdx.x % warp_lanes;
    Word *staged = reinterpret_cast<Word *>(buffers.strip_of(threadIdx.x - lane));
    Word *strip = staged + size_t{lane} * (strip_length + 1);
    const unsigned threads_per_row = 1U << rows.log_threads_per_row;
    const unsigned first_position = (threadIdx.x & (threads_per_row - 1)) * strip_length;
    const Tile<strip_length> tile(rows);

    stage_keys<Format>(params, tile, staged);
    __syncwarp();
    Item items[strip_length];
#pragma unroll
    for (unsigned k = 0; k < strip_length; k++) {
        items[k] = Format::item_of(strip[k], first_position + k);
    }
    __syncwarp();
    sort_strips(items, threads_per_row, buffers);
#pragma unroll
    for (unsigned k = 0; k < strip_length; k++) {
        strip[k] = Format::code_or_position(items[k]);
    }
    __syncwarp();
    store_results<Format>(params, tile, staged);
}

unsigned log_threads_for(size_t row_length, size_t strip_length) {
    unsigned log_threads = 0;
    while (strip_length << log_threads < row_length) {
        log_threads++;
    }
    return log_threads;
}

// The shortest strips finish soonest while each block has a multiprocessor to itself. With more
// blocks the total work matters, so the least padding wins, and then the longest strip. Returns 0
// if no length fits a row into a block.
template <int... lengths>
int choose_strip_length(const gs_sort_params &params, const Gpu &gpu,
                        std::integer_sequence<int, lengths...> /*choices*/) {
    const size_t idle_threads = static_cast<size_t>(gpu.multiprocessors) * max_block_threads;
    int best_length = 0;
    size_t least_padded = SIZE_MAX;
    for (const int length : {lengths...}) {
        const size_t threads = size_t{1} << log_threads_for(params.row_length, length);
        if (threads > max_block_threads) {
            continue;
        }
        if (params.row_count * threads <= idle_threads) {
            return length;
        }
        if (threads * length <= least_padded) {
            least_padded = threads * length;
            best_length = length;
        }
    }
    return best_length;
}

template <typename Format, int strip_length>
cudaError_t launch(const gs_sort_params &params, cudaStream_t stream) {
    const Rows rows{params.row_count, static_cast<unsigned>(params.row_length),
                    log_threads_for(params.row_length, strip_length)};
    const unsigned threads_per_row = 1U << rows.log_threads_per_row;
    const unsigned threads = greater(threads_per_row, min_block_threads);
    const auto blocks =
        static_cast<unsigned>(ceil_div(rows.count * threads_per_row, size_t{threads}));
    const unsigned shared_bytes =
        threads / warp_lanes * Format::shared_bytes_per_warp(strip_length);
    return launch_kernel(sort_short_rows<Format, strip_length>, {blocks, threads, shared_bytes},
                         stream, params, rows);
}

template <typename Format, int... lengths>
cudaError_t launch_best(const gs_sort_params &params,
                        std::integer_sequence<int, lengths...> choices, cudaStream_t stream) {
    Gpu gpu{};
    GS_CUDA_TRY(describe_gpu(gpu));
    const int chosen = choose_strip_length(params, gpu, choices);
    for (const auto &[length, launcher] : {std::pair{lengths, &launch<Format, lengths>}...}) {
        if (length == chosen) {
            return launcher(params, stream);
        }
    }
    return cudaErrorInvalidValue;
}

template <typename Format>
cudaError_t network_sort(const gs_sort_params &params, cudaStream_t stream) {
    return launch_best<Format>(params, typename Format::StripLengths{}, stream);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_network_sort(const gs_sort_params *params, cudaStream_t stream) {
    return gs::with_word<8>(params->codec.key_bytes, [&](auto key) {
        using Key = decltype(key);
        return params->index_bytes > 0 || params->is_stable
                   ? gs::network_sort<gs::Format<Key, true>>(*params, stream)
                   : gs::network_sort<gs::Format<Key, false>>(*params, stream);
    });
}
