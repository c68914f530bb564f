// The second half of a round: puts the sorted strings in their places, and packs those that are not
// settled for the next round.
#include "kernels/groups/marks.cuh"
#include "kernels/strings/words.cuh"

namespace gs {
namespace {

__device__ bool is_head(const gs_string_round &round, size_t i) {
    return round.sorted_words[greater<size_t>(i, 1) - 1] != round.sorted_words[i] || i == 0;
}

// The first round's sort has written the order itself, and its heads are marked more quickly.
__global__ void __launch_bounds__(block_threads)
    place_rows(const __grid_constant__ gs_string_round round) {
    const size_t i = grid_thread();
    if (i >= round.count) {
        return;
    }
    const uint32_t place = round.places[i];
    round.order[place] = round.rows[round.shuffle[i]];
    if (round.groups.words && is_head(round, i)) {
        atomicOr(&round.groups.words[place / warp_lanes].bits, 1U << place % warp_lanes);
    }
}

struct IsKept {
    gs_string_round round;
    bool is_for_heads;

    static constexpr int words_at_once = marked_words_at_once / 2;

    __device__ bool operator()(size_t i) const {
        const uint64_t word = round.sorted_words[i];
        const bool opens = is_head(round, i);
        const bool closes =
            round.sorted_words[lesser(i + 1, round.count - 1)] != word || i + 1 == round.count;
        return WordFormat(round).runs_on(word) && (opens ? !closes : !is_for_heads);
    }
};

__global__ void __launch_bounds__(block_threads)
    pack_kept(const __grid_constant__ gs_string_round round, gs_heads kept, gs_heads heads) {
    const size_t i = grid_thread();
    if (i == 0) {
        const auto count = static_cast<uint32_t>(*gs_group_count(&kept));
        const auto group_count = static_cast<uint32_t>(*gs_group_count(&heads));
        round.findings->next_count = round.group_starts[group_count] = count;
        round.findings->next_group_count = group_count;
    }
    if (i >= round.count || !gs_is_head(&kept, i)) {
        return;
    }
    const size_t next = gs_group_of(&kept, i);
    const size_t group = gs_group_of(&heads, i);
    const uint32_t place = round.number == 0 ? static_cast<uint32_t>(i) : round.places[i];
    round.shuffle[next] = place;
    round.rows[next] = round.order[place];
    round.words[next] =
        group_and_depth(group, WordFormat(round).depth_after(round.sorted_words[i]));
    if (gs_is_head(&heads, i)) {
        round.group_starts[group] = static_cast<uint32_t>(next);
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_settle_strings(const gs_string_round *round, cudaStream_t stream) {
    if (round->number > 0) {
        GS_CUDA_TRY(gs::launch_threads(gs::place_rows, round->count, stream, *round));
    } else if (round->groups.words) {
        const gs_codec codec = gs_make_codec(GS_KEY_UNSIGNED, sizeof(uint64_t), false);
        GS_CUDA_TRY(
            gs_launch_mark_heads(&round->groups, &codec, round->sorted_words, true, stream));
    }
    const gs_heads kept = gs_heads_in(round->kept, round->count, round->count);
    const gs_heads heads = gs_heads_in(round->kept_heads, round->count, round->count);
    GS_CUDA_TRY(gs::mark(kept, gs::IsKept{*round, false}, stream));
    GS_CUDA_TRY(gs::mark(heads, gs::IsKept{*round, true}, stream));
    return gs::launch_threads(gs::pack_kept, round->count, stream, *round, kept, heads);
}
