// Splits rows round a selected key. The search has left each warp knowing how many of each kind of
// key lie before its stretch, so the split is one more pass, with no atomics and a stable result.
// Where only the first few are wanted, a warp stops once it has found its own.
#include "kernels/select/find.cuh"

namespace gs::select {
namespace {

// Where a warp's keys of one kind go.
struct Cursor {
    size_t start;
    uint32_t wanted_count;
    uint32_t count = 0;

    __device__ Cursor(size_t first, size_t total, size_t result_length)
        : start(first), wanted_count(static_cast<uint32_t>(
                            lesser(total, result_length - lesser(first, result_length)))) {}

    // The place of this lane's key, if it is among `lanes`.
    __device__ size_t advance(unsigned lanes) {
        const size_t place = start + count + __popc(lanes & ((1U << threadIdx.x % warp_lanes) - 1));
        count += __popc(lanes);
        return place;
    }

    __device__ bool is_done() const {
        return count >= wanted_count;
    }
};

template <typename Key>
__global__ void __launch_bounds__(threads, 4)
    split_rows(const __grid_constant__ gs_selection selection,
               const __grid_constant__ gs_select_split split, uint32_t team_size) {
    using Word = WordFor<Key>;
    Team<Word> team(team_size, selection.scratch);
    const size_t row = blockIdx.x / team_size;
    const float fraction =
        static_cast<float>(split.place) / static_cast<float>(selection.row_length);
    const Census<Word> all =
        find<Key, false>(selection, row, fraction, team, [&](size_t) { return split.place; });

    const Census<Word> before = team.before_warp();
    const Census<Word> own = team.shared.of_warps[warp_index()];
    const Stretch<Key> stretch = team.stretch_of(row_at<Key>(selection, row), selection.row_length);
    Cursor earlier(before.below, own.below, split.length);
    Cursor tied(all.below + before.inside, own.inside, split.length);
    Cursor later(all.below + all.inside + stretch.first - before.below - before.inside,
                 stretch.length - own.below - own.inside, split.length);
    const Word last_wanted = later.is_done() ? all.least : last_rank<Key>;

    const auto write = [&](Key key, uint32_t position, bool is_real) {
        const Word rank = rank_of(selection.codec, key);
        const bool is_wanted = is_real && rank <= last_wanted;
        const unsigned wanted_lanes = __ballot_sync(all_lanes, is_wanted);
        if (wanted_lanes == 0) {
            return;
        }
        const unsigned earlier_lanes = __ballot_sync(all_lanes, is_wanted && rank < all.least);
        const unsigned later_lanes = __ballot_sync(all_lanes, is_wanted && rank > all.least);
        size_t place = tied.advance(wanted_lanes & ~earlier_lanes & ~later_lanes);
        const size_t earlier_place = earlier.advance(earlier_lanes);
        const size_t later_place = later.advance(later_lanes);
        place = rank < all.least ? earlier_place : place;
        place = rank > all.least ? later_place : place;
        if (is_wanted && place < split.length) {
            if (split.keys) {
                static_cast<Key *>(split.keys)[row * split.length + place] = key;
            }
            if (split.positions.data) {
                gs_store_index(split.positions, row * split.length + place,
                               stretch.first + position);
            }
        }
    };
    stretch.walk(write, [&] { return earlier.is_done() && tied.is_done() && later.is_done(); });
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
