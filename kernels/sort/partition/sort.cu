// The partition sort: rounds of splitting, until every part fits in a block or holds one value.
//
// How many rounds there are, and what each does, depends on the keys. So the whole sort is one
// cooperative kernel that makes those decisions itself, and the host never has to wait for a round.
#include "kernels/sort/partition/launch.h"

#include <cooperative_groups.h>

#include "kernels/gpu.cuh"
#include "kernels/sort/partition/count.cuh"
#include "kernels/sort/partition/fill.cuh"
#include "kernels/sort/partition/frequent.cuh"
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
__device__ void begin_round(const Params &params) {
    using Word = typename Params::Word;
    Round &round = Shared<Word>::fixed().round;
    if (thread_index() == 0) {
        const uint32_t number = ++round.number;
        const auto rows = static_cast<uint32_t>(params.row_count);
        const bool are_leaves = params.row_length <= static_cast<size_t>(tile_capacity<Word>());
        round.listed = number > 0   ? params.agenda(number).listed
                       : are_leaves ? Listed{0, rows}
                                    : Listed{rows, 0};
        if (number == 0) {
            Shared<Word>::fixed().owes_frequent_values = false;
        }
        if (blockIdx.x == 0) {
            params.agenda(number + 1) = {};
            if (number == 0) {
                params.agenda(0) = {};
            }
        }
    }
    __syncthreads();
}

// Builds the byte model before the first plan, and anew for the outliers of frequent values, which
// are unlike the rest. A table takes the model's place in shared memory for one round.
template <typename Params>
__device__ void prepare_model(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    auto &fixed = Shared<Word>::fixed();
    if (round.number == 0 || round.planned.has_frequent_values) {
        const Segment<Word> all =
            round.number == 0 ? Segment<Word>{0, params.row_count * params.row_length, Place::input}
                              : Segment<Word>{0, params.control->outlier_count, Place::front};
        const bool has_byte_model = round.listed.segment_count > 0 &&
                                    all.size >= block_count() * min_modelled_keys_per_block<Word> &&
                                    build_byte_model(params, all);
        if (thread_index() == 0) {
            fixed.has_byte_model = has_byte_model;
        }
        __syncthreads();
        if (has_byte_model && blockIdx.x == 0) {
            ByteModel<Params>::copy(params.control->model, Shared<Word>::cells());
        }
    } else if (round.planned.has_table && fixed.has_byte_model) {
        ByteModel<Params>::copy(Shared<Word>::cells(), params.control->model);
    }
}

template <typename Params>
__device__ void sort_leaves(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    if (round.listed.leaf_count == 0) {
        return;
    }
    uint32_t *tickets = &params.agenda(round.number).leaf_tickets;
    // The grid has passed no barrier yet, so each block lists the rows that it will sort itself.
    if (round.number == 0) {
        const auto size = static_cast<uint16_t>(params.row_length);
        const size_t stride = size_t{block_count()} * blockDim.x;
        for (size_t row = blockIdx.x + size_t{block_count()} * thread_index();
             row < params.row_count; row += stride) {
            params.leaves[row] = {{}, row * size, row * size, size, 0, Place::input, Method::none};
        }
        tickets = nullptr;
    }
    __syncthreads();
    prepare_leaves<Word>();
    Queue<Word> queue(params.leaves, round.listed.leaf_count, tickets);
    for (auto share = Share<Word>::request(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        sort_leaf(params, queue, share);
    }
}

template <Sizing sizing, typename Params, typename Word>
__device__ void move_tiles(const Params &params, Queue<Word> queue) {
    for (auto share = request_for_split<sizing>(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        if constexpr (sizing == Sizing::counted && !Params::has_indices) {
            if (counts_values(queue.current().method)) {
                fill_tile(params, queue, share);
                continue;
            }
        }
        split_tile<sizing>(params, queue, share);
    }
}

// Held tiles are dealt out in turn, so that no block gets two of one segment and waits for itself.
// Counted tiles come afterwards, and go to whichever block is ready.
template <typename Params>
__device__ void move_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    const Planned &planned = round.planned;
    prepare_splits<Word>();
    move_tiles<Sizing::held>(params, Queue<Word>(params.tiles, planned.held.tiles(), nullptr));
    move_tiles<Sizing::counted>(params, Queue<Word>(params.tiles + planned.held.tiles(),
                                                    planned.counted.tiles(),
                                                    &params.agenda(round.number).tile_tickets));
    BulkCopies{params.has_bulk_copies}.await_writes();
}

// Reads what all the blocks have planned, and acts on a lone row's sample: tries the short cut for
// a sorted row, and loads the table if the row has one. Returns whether the short cut has finished
// the sort.
template <typename Params>
__device__ bool follow_plans(const Params &params) {
    using Word = typename Params::Word;
    auto &fixed = Shared<Word>::fixed();
    Agenda &agenda = params.agenda(fixed.round.number);
    if (thread_index() == 0) {
        fixed.round.planned = agenda.planned;
        fixed.owes_frequent_values |= fixed.round.planned.has_frequent_values;
    }
    __syncthreads();
    const Order order = fixed.round.planned.sampled_order;
    if (order != Order::unknown) {
        copy_in_order(params, order, agenda);
        sync_grid();
        if (!agenda.is_out_of_order) {
            return true;
        }
    }
    if (fixed.round.planned.has_table) {
        unrolled<cells_per_thread>([&](int k) {
            const int cell = k * thread_count() + thread_index();
            Shared<Word>::cells()[cell] = params.control->cells[cell];
        });
    }
    return false;
}

// Takes the place of schedule_segments after a split by estimated sizes.
template <typename Params>
__device__ void correct_estimate(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    Word *front = params.buffer(Place::front);
    Word *back = params.buffer(Place::back);
    sync_grid();
    if (!find_true_starts(params)) {
        if (blockIdx.x == 0 && thread_index() == 0) {
            Segment<Word> row = *params.counted_segments;
            row.is_misjudged = true;
            list_range(params, round, row);
        }
        return;
    }
    for_own_corrections(params, [&](const auto &correction) { correction.evict(front, back); });
    sync_grid();
    for_own_corrections(params, [&](const auto &correction) { correction.fill_gaps(front, back); });
    if (blockIdx.x == block_count() - 1) { // It has the fewest buckets.
        __syncthreads();
        list_buckets(params, round, *params.counted_segments,
                     Shared<Word>::template arena<Counter>()[thread_index()]);
    }
}

// The steps of a round that come after its plan. The compiler would not inline so much by itself,
// and the parameters would then take registers.
template <typename Params>
__device__ __forceinline__ void divide_segments(const Params &params, const Round &round) {
    if constexpr (!Params::has_indices) {
        if (round.planned.has_frequent_values) {
            count_frequent_values(params);
            sync_grid();
            list_outliers(params, round);
        }
    }
    if (round.planned.counted.segments() > 0) {
        count_segments(params, round);
        sync_grid();
        scan_segments(params, round);
        sync_grid();
    }
    move_segments(params, round);
    if (round.planned.annex_size > 0) {
        correct_estimate(params, round);
    } else {
        schedule_segments(params, round);
    }
}

template <typename Params>
__global__ void __launch_bounds__(compiled_architecture.sort_threads,
                                  compiled_architecture.sort_blocks)
    partition_sort(const __grid_constant__ Params params) {
    static_assert(compiled_architecture.sort_threads <= max_threads);
    Round &round = Shared<typename Params::Word>::fixed().round;
    if (thread_index() == 0) {
        round.number = UINT32_MAX;
    }
    for (;;) {
        begin_round(params);
        prepare_model(params, round);
        if (round.number == 0 && round.listed.segment_count > 1) {
            sync_grid(); // The first block has cleared the agenda, which the others will add to.
        }
        if constexpr (!Params::has_indices) { // The first block is planning the outliers meanwhile.
            if (round.number > 0 && round.planned.has_frequent_values &&
                blockIdx.x == block_count() - 1) {
                order_frequent_values(params);
            }
        }
        plan_segments(params, round);
        sort_leaves(params, round);
        if (round.listed.segment_count == 0) {
            break;
        }
        sync_grid();
        if (follow_plans(params)) {
            return;
        }
        divide_segments(params, round);
        sync_grid();
    }
    if constexpr (!Params::has_indices) {
        if (Shared<typename Params::Word>::fixed().owes_frequent_values) {
            sync_grid();
            locate_streaks(params);
            sync_grid();
            merge_streaks(params);
        }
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
    static_assert(min_threads * words_per_thread<Word> * sizeof(Word) >=
                  GS_PARTITION_MIN_TILE_BYTES);
    static_assert(ties::min_chunk_length / GS_PARTITION_KEYS_PER_COUNTER * sizeof(Counter) >=
                  sizeof(ties::Counts));
    static_assert(sizeof(Control) <= GS_PARTITION_CONTROL_BYTES);
    static_assert(greater(sizeof(Tile<Word>), sizeof(Segment<Word>)) <= GS_PARTITION_ENTRY_BYTES);
    const gs_partition_layout at = gs_partition_layout_for(&sort_params);
    const auto scratch = [&](size_t offset) -> void * {
        return static_cast<char *>(sort_params.scratch) + offset;
    };
    params.keys = static_cast<const typename Params::Key *>(sort_params.keys);
    params.values = sort_params.values;
    params.result = sort_params.result;
    params.sorted_values = sort_params.sorted_values;
    params.sorted_keys = static_cast<typename Params::Key *>(sort_params.sorted_keys);
    params.buffers[0] =
        static_cast<Word *>(at.result_holds_words ? sort_params.result : scratch(at.words[0]));
    params.buffers[1] =
        static_cast<Word *>(Params::has_indices ? scratch(at.words[1]) : sort_params.spare);
    params.control = static_cast<Control *>(sort_params.scratch);
    params.listed_segments = static_cast<Segment<Word> *>(scratch(at.segments[0]));
    params.counted_segments = static_cast<Segment<Word> *>(scratch(at.segments[1]));
    params.held_segments = static_cast<Segment<Word> *>(scratch(at.segments[2]));
    params.leaves = static_cast<Tile<Word> *>(scratch(at.leaves));
    params.tiles = static_cast<Tile<Word> *>(scratch(at.tiles));
    params.frequent_counters = static_cast<Counter *>(scratch(at.frequent_counters));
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
    params.index_bytes = sort_params.result ? sort_params.index_bytes : 0;
    params.value_bytes = sort_params.value_bytes;
    params.index_shift =
        __builtin_clzll((sort_params.row_length - 1) | 1) - static_cast<int>(64 - 8 * sizeof(Key));
    params.joined_leaf_size =
        static_cast<int>(lesser(capacity, 2 * count / greater<size_t>(blocks, 1)));
    params.has_bulk_copies = gpu.architecture.has_bulk_copies;
    locate_arrays(params, sort_params);
    const auto is_aligned = [](const Word *words) {
        return reinterpret_cast<size_t>(words) % (words_per_sector<Word> * sizeof(Word)) == 0;
    };
    params.may_estimate = params.row_count == 1 && params.buffers[1] != sort_params.keys &&
                          is_aligned(params.buffers[0]) && is_aligned(params.buffers[1]);
    const Grid grid{static_cast<unsigned>(blocks), threads, static_cast<size_t>(shared_bytes),
                    true};
    GS_CUDA_TRY(launch_kernel(kernel, grid, stream, params));
    return sort_params.is_stable ? ties::restore_order<Key>(sort_params, stream) : cudaSuccess;
}

} // namespace
} // namespace gs::partition

cudaError_t gs_launch_partition_sort(const gs_sort_params *sort_params, cudaStream_t stream) {
    using gs::partition::launch;
    const bool has_narrow_keys = sort_params->codec.key_bytes == 4;
    switch (gs_partition_word_bytes(sort_params)) {
    case 4:
        return launch<uint32_t, uint32_t>(*sort_params, stream);
    case 8:
        return has_narrow_keys ? launch<uint32_t, uint64_t>(*sort_params, stream)
                               : launch<uint64_t, uint64_t>(*sort_params, stream);
    default:
        return has_narrow_keys ? launch<uint32_t, gs::uint128_t>(*sort_params, stream)
                               : launch<uint64_t, gs::uint128_t>(*sort_params, stream);
    }
}
