// Splits rows round a selected key. After the search, each warp knows how many earlier, tied and
// later keys lie before its stretch. The split is therefore one more pass, with no atomics and a
// stable result. Where only the start of each row is wanted, a warp stops once it has written its
// part.
#include "kernels/select/find.cuh"

namespace gs::select {
namespace {

// Tracks where a warp writes its keys of one kind: earlier, tied or later. `start` counts through
// the results of all rows.
struct Cursor {
    size_t start;
    uint32_t wanted_count;
    uint32_t count = 0;

    __device__ Cursor(const gs_select_split &split, size_t row, size_t first, size_t total)
        : start(row * split.length + first),
          wanted_count(
              static_cast<uint32_t>(lesser(total, split.length - lesser(first, split.length)))) {}

    __device__ bool is_done() const {
        return count >= wanted_count;
    }
};

template <typename Key>
struct Splitter {
    using Word = WordFor<Key>;

    const gs_select_split &split;
    Interval<Word> ties;
    Cursor earlier, tied, later;

    __device__ bool is_done() const {
        return earlier.is_done() && tied.is_done() && later.is_done();
    }

    // Writes each lane's key to its place, if that place is wanted. The whole warp must call
    // together.
    __device__ void write(Key key, Word code, size_t position, bool is_real) {
        const unsigned earlier_lanes = __ballot_sync(all_lanes, is_real && code < ties.low);
        const unsigned later_lanes = __ballot_sync(all_lanes, is_real && code > ties.high);
        const unsigned tied_lanes =
            __ballot_sync(all_lanes, is_real) & ~earlier_lanes & ~later_lanes;
        const auto choose = [&](auto if_earlier, auto if_tied, auto if_later) {
            const auto unless_earlier = code > ties.high ? if_later : if_tied;
            return code < ties.low ? if_earlier : unless_earlier;
        };
        const unsigned lanes_before =
            choose(earlier_lanes, tied_lanes, later_lanes) & ((1U << threadIdx.x % warp_lanes) - 1);
        const uint32_t number =
            choose(earlier.count, tied.count, later.count) + __popc(lanes_before);
        if (is_real &&
            number < choose(earlier.wanted_count, tied.wanted_count, later.wanted_count)) {
            const size_t place = choose(earlier.start, tied.start, later.start) + number;
            if (split.keys) {
                static_cast<Key *>(split.keys)[place] = key;
            }
            if (split.positions.data) {
                gs_store_index(split.positions, place, position);
            }
        }
        earlier.count += __popc(earlier_lanes);
        tied.count += __popc(tied_lanes);
        later.count += __popc(later_lanes);
    }
};

template <typename Key>
__global__ void __launch_bounds__(threads, compiled_architecture.select_blocks)
    split_rows(const __grid_constant__ gs_selection selection,
               const __grid_constant__ gs_select_split split, uint32_t team_size) {
    using Word = WordFor<Key>;
    __shared__ SharedStorage<Word> storage;
    Team<Word> team(team_size, selection.scratch, storage);
    const size_t row = blockIdx.x / team_size;
    const float fraction =
        static_cast<float>(split.place) / static_cast<float>(selection.row_length);
    const Census<Word> all =
        find<Key, false>(selection, row, fraction, team, [&](size_t) { return split.place; });

    const Census<Word> before = team.before_warp();
    const Census<Word> own = team.shared.of_warps[warp_index()];
    const Stretch<Key> stretch = team.stretch_of(row_at<Key>(selection, row), selection.row_length);
    Splitter<Key> splitter{
        split,
        {all.least, all.greatest},
        {split, row, before.below, own.below},
        {split, row, all.below + before.inside, own.inside},
        {split, row, all.below + all.inside + stretch.first - before.below - before.inside,
         stretch.length - own.below - own.inside},
    };
    if (splitter.is_done()) {
        return;
    }
    const Word last_wanted = splitter.later.is_done() ? all.greatest : last_code<Key>;
    stretch.walk([&](const auto &step) {
        step.for_each([&](int k) {
            const Word code = code_of(selection.codec, step.keys[k]);
            if (__any_sync(all_lanes, code <= last_wanted)) {
                splitter.write(step.keys[k], code, stretch.first + step.position(k), step.has(k));
            }
        });
        return !splitter.is_done();
    });
}

// A block takes a row, and each thread places one key by counting those that come before it.
__global__ void __launch_bounds__(GS_SELECT_MAX_ORDERED)
    order_rows(gs_codec codec, gs_select_split split, void *keys, gs_indices positions) {
    __shared__ uint64_t ranks[GS_SELECT_MAX_ORDERED];
    const size_t row_start = blockIdx.x * split.length;
    const uint64_t key = gs_load_word(split.keys, row_start + threadIdx.x, codec.key_bytes);
    const size_t position = gs_load_index(split.positions, row_start + threadIdx.x);
    const uint64_t rank = gs_rank(&codec, key, codec.key_bytes);
    ranks[threadIdx.x] = rank;
    __syncthreads();
    unsigned place = 0;
    for (unsigned other = 0; other < blockDim.x; other++) {
        place += other < threadIdx.x ? ranks[other] <= rank : ranks[other] < rank;
    }
    if (keys) {
        gs_store_word(keys, row_start + place, codec.key_bytes, key);
    }
    if (positions.data) {
        gs_store_index(positions, row_start + place, position);
    }
}

} // namespace
} // namespace gs::select

cudaError_t gs_launch_select_split(const gs_selection *selection, const gs_select_split *split,
                                   cudaStream_t stream) {
    return gs::with_word<8>(selection->codec.key_bytes, [&](auto key) {
        return gs::select::launch_teams(gs::select::split_rows<decltype(key)>, *selection, *split,
                                        selection->row_count, stream);
    });
}

cudaError_t gs_launch_order_split(const gs_selection *selection, const gs_select_split *split,
                                  void *keys, gs_indices positions, cudaStream_t stream) {
    const gs::Grid grid{static_cast<unsigned>(selection->row_count),
                        static_cast<unsigned>(split->length)};
    return gs::launch_kernel(gs::select::order_rows, grid, stream, selection->codec, *split, keys,
                             positions);
}
