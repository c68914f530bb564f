// The first half of a round: compares each string with its pivot, and makes its word.
//
// A comparison starts with one thread. If it goes on for long it is handed to a warp, and then to
// many blocks, so that its time follows its bytes whether the strings are many or few.
#include "kernels/block.cuh"
#include "kernels/gpu.cuh"
#include "kernels/strings/words.cuh"

namespace gs {
namespace {

// Up to here, a thread's loads share cache lines with each other as well as a warp's would.
constexpr size_t max_thread_bytes = 256;
// A warp takes about 0.1 ms over this much, which is as long as the rest of a short round.
constexpr size_t max_warp_bytes = size_t{64} << 10;
// Enough loads in flight to hide most of their latency.
constexpr int words_per_lane = 4;
constexpr size_t step_bytes = size_t{warp_lanes} * words_per_lane * word_bytes;
// Huge comparisons are made this many at a time, each by an equal share of the grid.
constexpr uint32_t max_team_count = 32;
constexpr int blocks_per_multiprocessor = 4;

__global__ void __launch_bounds__(block_threads)
    compare_by_threads(const __grid_constant__ gs_string_round round) {
    const size_t i = grid_thread();
    size_t deepest = 0;
    if (i < round.count) {
        const Comparison pair(round, i);
        const size_t limit = pair.limit();
        const size_t end = pair.is_pivot ? 0 : lesser(limit, pair.depth + max_thread_bytes);
        size_t shared = limit;
        for (size_t place = pair.depth; place < end && shared == limit; place += word_bytes) {
            shared = pair.mismatch_at(place);
        }
        round.sorted_words[i] = shared;
        if (!pair.is_pivot) {
            deepest = shared;
            if (shared == limit && end < limit) {
                round.shuffle[atomicAdd(&round.findings->long_count, 1)] = static_cast<uint32_t>(i);
            }
        }
    }
    deepest = warp_range(Range<uint64_t>{0, deepest}).high;
    auto *so_far = reinterpret_cast<Counter *>(&round.findings->deepest);
    if (lane_index() == 0 && deepest > __ldcg(so_far)) {
        atomicMax(so_far, deepest);
    }
}

// As Comparison::mismatch_at, by a whole warp for `step_bytes`.
__device__ size_t mismatch_in_step(const Comparison &pair, size_t place) {
    uint64_t least = pair.limit();
    unrolled<words_per_lane>([&](size_t k) {
        const size_t word = k * warp_lanes + lane_index();
        least = lesser<uint64_t>(least, pair.mismatch_at(place + word * word_bytes));
    });
    const bool is_found = __any_sync(all_lanes, least < pair.limit());
    return is_found ? warp_range(Range<uint64_t>{least, 0}).low : least;
}

__device__ size_t grid_warp() {
    return grid_thread() / warp_lanes;
}

__device__ size_t grid_warp_count() {
    return size_t{gridDim.x} * block_threads / warp_lanes;
}

// Returns false to the whole warp if the list of huge comparisons is full.
__device__ bool hand_over(const gs_string_round &round, uint32_t i) {
    bool has_room = false;
    if (lane_index() == 0) {
        const uint32_t entry = atomicAdd(&round.findings->huge_count, 1);
        has_room = entry < GS_MAX_HUGE_COMPARISONS;
        if (has_room) {
            round.huge_comparisons[entry] = i;
        }
    }
    return __any_sync(all_lanes, has_room);
}

__global__ void __launch_bounds__(block_threads)
    compare_by_warps(const __grid_constant__ gs_string_round round) {
    for (size_t entry = grid_warp(); entry < round.findings->long_count;
         entry += grid_warp_count()) {
        const uint32_t i = round.shuffle[entry];
        const Comparison pair(round, i);
        const size_t limit = pair.limit();
        const size_t start = pair.depth + max_thread_bytes;
        size_t shared = limit;
        for (size_t place = start; place < limit && shared == limit; place += step_bytes) {
            if (place == start + max_warp_bytes && hand_over(round, i)) {
                break;
            }
            shared = mismatch_in_step(pair, place);
        }
        if (lane_index() == 0) {
            round.sorted_words[i] = shared;
        }
    }
}

// The warps of a team take steps in turn, and stop once any has found an earlier mismatch.
__global__ void __launch_bounds__(block_threads)
    compare_by_teams(const __grid_constant__ gs_string_round round) {
    const size_t count = lesser<size_t>(round.findings->huge_count, GS_MAX_HUGE_COMPARISONS);
    if (count == 0) {
        return;
    }
    const size_t team_count = lesser(lesser<size_t>(count, max_team_count), grid_warp_count());
    const size_t team_size = grid_warp_count() / team_count;
    const size_t team = grid_warp() / team_size;
    for (size_t entry = team; team < team_count && entry < count; entry += team_count) {
        const uint32_t i = round.huge_comparisons[entry];
        const Comparison pair(round, i);
        auto *shared = reinterpret_cast<Counter *>(&round.sorted_words[i]);
        const size_t start = pair.depth + max_thread_bytes + max_warp_bytes;
        for (size_t place = start + grid_warp() % team_size * step_bytes;
             __all_sync(all_lanes, place < __ldcg(shared)); place += team_size * step_bytes) {
            if (const size_t found = mismatch_in_step(pair, place);
                found < pair.limit() && lane_index() == 0) {
                atomicMin(shared, found);
            }
        }
    }
}

__global__ void __launch_bounds__(block_threads)
    make_words(const __grid_constant__ gs_string_round round) {
    const size_t i = grid_thread();
    if (i >= round.count) {
        return;
    }
    const WordFormat format(round);
    const Comparison pair(round, i);
    const size_t shared = round.sorted_words[i];
    const auto next_byte = [&](const gs_string &string) {
        return shared < string.length ? static_cast<unsigned char>(string.data[shared]) : -1;
    };
    const int difference = next_byte(pair.string) - next_byte(pair.pivot);
    uint64_t side = format.middle;
    if (pair.is_null) {
        side = round.key.nulls_first == round.key.descending ? 2 * format.middle : 0;
    } else if (difference != 0) {
        side = difference < 0 ? 1 + shared : 2 * format.middle - 1 - shared;
    }
    round.words[i] =
        format.word(pair.group, side, {pair.string.data + shared, pair.string.length - shared});
}

} // namespace
} // namespace gs

cudaError_t gs_launch_make_string_words(const gs_string_round *round, cudaStream_t stream) {
    GS_CUDA_TRY(cudaMemsetAsync(round->findings, 0, sizeof *round->findings, stream));
    GS_CUDA_TRY(gs::launch_threads(gs::compare_by_threads, round->count, stream, *round));
    gs::Gpu gpu{};
    GS_CUDA_TRY(gs::describe_gpu(gpu));
    const size_t thread_count = static_cast<size_t>(gpu.multiprocessors) *
                                gs::blocks_per_multiprocessor * gs::block_threads;
    const size_t text_bytes = round->key.series.text_bytes;
    if (text_bytes > gs::max_thread_bytes) {
        GS_CUDA_TRY(gs::launch_threads(gs::compare_by_warps,
                                       gs::lesser(thread_count, round->count * gs::warp_lanes),
                                       stream, *round));
    }
    if (text_bytes > gs::max_warp_bytes) {
        GS_CUDA_TRY(gs::launch_threads(gs::compare_by_teams, thread_count, stream, *round));
    }
    return gs::launch_threads(gs::make_words, round->count, stream, *round);
}
