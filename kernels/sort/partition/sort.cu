// The partition sort: rounds of splitting, until every part fits in a block or holds one value.
//
// How many rounds there are, and what each does, depends on the keys. So the whole sort is one
// cooperative kernel that makes those decisions itself, and the host never has to wait for a round.
#include "kernels/sort/partition/launch.h"

#include <cooperative_groups.h>

#include "kernels/gpu.cuh"
#include "kernels/sort/partition/count.cuh"
#include "kernels/sort/partition/fill.cuh"
#include "kernels/sort/partition/leaf.cuh"
#include "kernels/sort/partition/plan.cuh"
#include "kernels/sort/partition/presorted.cuh"
#include "kernels/sort/partition/schedule.cuh"
#include "kernels/sort/partition/split.cuh"
#include "kernels/sort/ties.cuh"

namespace gs::partition {
namespace {

// If the barrier were inlined, its operands would occupy registers throughout the kernel.
__device__ __noinline__ void sync_grid() {
    cooperative_groups::this_grid().sync();
}

// Describes a round's work. The first round takes the rows, and later rounds take what the round
// before has listed.
template <typename Params>
__device__ const Round &begin_round(const Params &params, uint32_t number) {
    using Word = typename Params::Word;
    Round &round = Shared<Word>::fixed().round;
    if (thread_index() == 0) {
        const auto rows = static_cast<uint32_t>(params.row_count);
        const auto tiles_per_row =
            static_cast<uint32_t>(ceil_div<size_t>(params.row_length, tile_capacity<Word>()));
        if (number > 0) {
            const Counter claimed = params.control->segments_and_tiles;
            round = {number, static_cast<uint32_t>(claimed >> 32), static_cast<uint32_t>(claimed),
                     params.control->leaf_count};
        } else if (tiles_per_row > 1) {
            round = {0, rows, rows * tiles_per_row, 0};
        } else {
            round = {0, 0, 0, rows};
        }
    }
    __syncthreads();
    return round;
}

template <typename Params>
__device__ void sort_leaves(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    if (round.leaf_count == 0) {
        return;
    }
    uint32_t *tickets = &params.control->leaf_tickets;
    // The grid has passed no barrier yet, so each block lists the rows that it will sort itself.
    if (round.number == 0) {
        const auto size = static_cast<uint16_t>(params.row_length);
        const size_t stride = size_t{gridDim.x} * blockDim.x;
        for (size_t row = blockIdx.x + size_t{gridDim.x} * thread_index(); row < params.row_count;
             row += stride) {
            params.leaves[row] = {{}, row * size, row * size, size, 0, Place::input, Method::none};
        }
        tickets = nullptr;
    }
    prepare_leaves<Word>();
    Queue<Word> queue(params.leaves, round.leaf_count, tickets);
    for (auto share = Share<Word>::request(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        sort_leaf(params, queue, share);
    }
}

template <typename Params>
__device__ void move_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    prepare_splits<Word>();
    Queue<Word> queue(params.tiles, round.tile_count, &params.control->tile_tickets);
    for (auto share = request_for_split(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        if (!Params::has_indices && queue.current().method == Method::exact_histogram) {
            fill_tile(params, queue, share);
        } else {
            split_tile(params, queue, share);
        }
    }
    BulkCopies{params.has_bulk_copies}.await_writes();
}

// Acts on a lone row's sample: tries the short cut for a sorted row, and loads the table if the row
// has one. Returns whether the short cut has finished the sort.
template <typename Params>
__device__ bool follow_sample(const Params &params) {
    const Order order = params.control->sampled_order;
    if (order != Order::unknown) {
        params.with_result(
            [&](auto *result, auto convert) { copy_in_order(params, order, result, convert); });
        sync_grid();
        if (!params.control->is_out_of_order) {
            return true;
        }
    }
    if (params.segments(0)->method == Method::table) {
        unrolled<cells_per_thread>([&](int k) {
            const int cell = k * thread_count() + thread_index();
            Shared<typename Params::Word>::cells()[cell] = params.control->cells[cell];
        });
    }
    return false;
}

template <typename Params>
__global__ void __launch_bounds__(compiled_architecture.sort_threads,
                                  compiled_architecture.sort_blocks)
    partition_sort(const __grid_constant__ Params params) {
    static_assert(compiled_architecture.sort_threads <= max_threads);
    for (uint32_t number = 0;; number++) {
        const Round &round = begin_round(params, number);
        plan_segments(params, round);
        sort_leaves(params, round);
        if (round.segment_count == 0) {
            return;
        }
        sync_grid();

        if (number == 0 && params.row_count == 1 && follow_sample(params)) {
            return;
        }
        if (blockIdx.x == 0 && thread_index() == 0) { // Every block is done with these counters.
            params.control->segments_and_tiles = 0;
            params.control->leaf_count = 0;
            params.control->leaf_tickets = 0;
            params.control->tile_tickets = 0;
        }
        count_segments(params, round);
        sync_grid();
        schedule_segments(params, round);
        sync_grid();
        move_segments(params, round);
        sync_grid();
    }
}

// Returns the largest block size at which a multiprocessor holds as many blocks as it should.
template <typename Word>
int choose_threads(const Gpu &gpu, int launch_bound) {
    static_assert(Shared<Word>::bytes_for(min_threads) <= turing_shared_bytes);
    const int reserved_bytes = gpu.shared_bytes_per_multiprocessor - gpu.shared_bytes_per_block;
    const int max_bytes =
        gpu.shared_bytes_per_multiprocessor / gpu.architecture.sort_blocks - reserved_bytes;
    int threads = lesser(gpu.architecture.sort_threads, launch_bound);
    while (threads > min_threads && Shared<Word>::bytes_for(threads) > max_bytes) {
        threads -= 2 * warp_lanes;
    }
    return threads;
}

template <typename Params>
void locate_arrays(Params &params, const gs_sort_params &sort_params) {
    using Word = typename Params::Word;
    static_assert(min_threads * words_per_thread<Word> >= GS_PARTITION_MIN_TILE_KEYS);
    static_assert(ties::min_chunk_length >= GS_PARTITION_MIN_TILE_KEYS);
    static_assert(greater(sizeof(Tile<Word>), sizeof(Segment<Word>)) <= GS_PARTITION_ENTRY_BYTES);
    const gs_partition_layout at = gs_partition_layout_for(&sort_params);
    const auto scratch = [&](size_t offset) -> void * {
        return static_cast<char *>(sort_params.scratch) + offset;
    };
    params.keys = static_cast<const typename Params::Key *>(sort_params.keys);
    params.result = sort_params.result;
    params.sorted_keys = static_cast<typename Params::Key *>(sort_params.sorted_keys);
    params.buffers[0] =
        static_cast<Word *>(at.result_holds_words ? sort_params.result : scratch(at.words[0]));
    params.buffers[1] =
        static_cast<Word *>(Params::has_indices ? scratch(at.words[1]) : sort_params.spare);
    params.control = static_cast<Control *>(sort_params.scratch);
    params.segment_lists[0] = static_cast<Segment<Word> *>(scratch(at.segments[0]));
    params.segment_lists[1] = static_cast<Segment<Word> *>(scratch(at.segments[1]));
    params.leaves = static_cast<Tile<Word> *>(scratch(at.leaves));
    params.tiles = static_cast<Tile<Word> *>(scratch(at.tiles));
    params.counters = static_cast<Counter *>(scratch(at.counters));
}

template <typename Key, typename Word>
cudaError_t launch(const gs_sort_params &sort_params, cudaStream_t stream) {
    Gpu gpu{};
    GS_CUDA_TRY(describe_gpu(gpu));
    const auto kernel = partition_sort<Params<Key, Word>>;
    cudaFuncAttributes attributes{}; // The code may have been compiled for an older card.
    GS_CUDA_TRY(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel)));
    const int threads = choose_threads<Word>(gpu, attributes.maxThreadsPerBlock);
    const int shared_bytes = Shared<Word>::bytes_for(threads);
    int resident = 0;
    GS_CUDA_TRY(gpu.allow_shared_bytes(kernel, shared_bytes));
    GS_CUDA_TRY(gpu.count_resident_blocks(kernel, threads, shared_bytes, resident));

    // A small sort is spread over more blocks by using smaller leaves. Blocks that would have no
    // work are not launched, since they would slow the grid's barriers.
    const size_t count = sort_params.row_count * sort_params.row_length;
    const size_t capacity = size_t{words_per_thread<Word>} * threads;
    const size_t useful_blocks =
        sort_params.row_length <= capacity ? sort_params.row_count : count / min_keys_per_block;
    const size_t max_blocks = lesser(gpu.cooperative_share_of(resident), GS_PARTITION_MAX_BLOCKS);
    const size_t blocks = lesser(useful_blocks, max_blocks);

    Params<Key, Word> params{};
    params.codec = sort_params.codec;
    params.row_count = sort_params.row_count;
    params.row_length = sort_params.row_length;
    params.index_bytes = sort_params.index_bytes;
    params.index_shift =
        __builtin_clzll((sort_params.row_length - 1) | 1) - static_cast<int>(64 - 8 * sizeof(Key));
    params.joined_leaf_size =
        static_cast<int>(lesser(capacity, 2 * count / greater<size_t>(blocks, 1)));
    params.has_bulk_copies = gpu.architecture.has_bulk_copies;
    locate_arrays(params, sort_params);
    const Grid grid{static_cast<unsigned>(blocks), threads, static_cast<size_t>(shared_bytes),
                    true};
    GS_CUDA_TRY(launch_kernel(kernel, grid, stream, params));
    return sort_params.is_stable ? ties::restore_order<Key>(sort_params, stream) : cudaSuccess;
}

} // namespace
} // namespace gs::partition

cudaError_t gs_launch_partition_sort(const gs_sort_params *sort_params, cudaStream_t stream) {
    using gs::partition::launch;
    if (sort_params->index_bytes > 0) {
        return sort_params->codec.key_bytes == 4
                   ? launch<uint32_t, uint64_t>(*sort_params, stream)
                   : launch<uint64_t, gs::uint128_t>(*sort_params, stream);
    }
    return sort_params->codec.key_bytes == 4 ? launch<uint32_t, uint32_t>(*sort_params, stream)
                                             : launch<uint64_t, uint64_t>(*sort_params, stream);
}
