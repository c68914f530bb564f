// The partition sort: rounds of splitting, until every part fits in a block or holds one value.
//
// How many rounds there are, and what each does, depends on the keys. So the whole sort is one
// cooperative kernel that makes those decisions itself, and the host never has to wait for a round.
#include "kernels/sort/partition/launch.h"

#include "kernels/gpu.cuh"
#include "kernels/sort/partition/round.cuh"
#include "kernels/sort/ties.cuh"

namespace gs::partition {
namespace {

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
    params.staged_values =
        static_cast<uint64_t *>(at.end > at.staged_values ? scratch(at.staged_values) : nullptr);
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
    params.max_deferred_leaves = static_cast<uint32_t>(at.max_deferred_leaves);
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
