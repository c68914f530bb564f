#include "kernels/groups/segments.h"

#include "kernels/groups/marks.cuh"
#include "kernels/groups/values.cuh"

namespace gs {
namespace {

// Enough scattered loads in flight to reach the memory's rate of them.
constexpr int gathered_per_thread = 4;

__device__ size_t first_of_thread() {
    return size_t{blockIdx.x} * block_threads * gathered_per_thread + threadIdx.x;
}

__global__ void __launch_bounds__(block_threads)
    gather_entries(gs_entries entries, const __grid_constant__ gs_values values,
                   const uint32_t *order, size_t count) {
    const auto place = [&](size_t k) { return first_of_thread() + k * block_threads; };
    uint32_t rows[gathered_per_thread];
    Value read[gathered_per_thread];
    unrolled<gathered_per_thread>([&](int k) { rows[k] = order[lesser(place(k), count - 1)]; });
    read_values(values, rows, read);
    unrolled<gathered_per_thread>([&](int k) {
        if (place(k) < count) {
            entries.ranks[place(k)] = read[k].rank;
            entries.tags[place(k)] = read[k].tag;
        }
    });
}

struct Segment {
    uint32_t start, end;

    __device__ bool is_long() const {
        return end - start > GS_MAX_SHORT_SEGMENT;
    }
};

__device__ Segment segment_at(const gs_segment_round &round, size_t i) {
    const size_t number = gs_group_of(&round.heads, i);
    return {round.starts[number], round.starts[number + 1]};
}

struct IsLong {
    gs_segment_round round;

    static constexpr int words_at_once = marked_words_at_once;

    __device__ bool operator()(size_t i) const {
        return segment_at(round, i).is_long();
    }
};

// Returns the 65 bits that order a value, from the top down: its rank, and whether it is missing.
__device__ uint128_t key_at(const gs_entries &entries, size_t i) {
    return uint128_t{entries.ranks[i]} << 64 | uint64_t{entries.tags[i] & GS_MISSING_TAG} << 32;
}

__global__ void __launch_bounds__(block_threads)
    make_words(const __grid_constant__ gs_segment_round round) {
    const size_t i = grid_thread();
    if (i >= round.heads.count || !gs_is_head(&round.longs, i)) {
        return;
    }
    const size_t packed = gs_group_of(&round.longs, i);
    const uint64_t number = (packed - (i - segment_at(round, i).start)) / GS_MAX_SHORT_SEGMENT;
    const unsigned bits = gs_value_bits_of(&round);
    const uint128_t key = key_at(round.entries, i) << round.sorted_bits;
    round.words[packed] = number << bits | static_cast<uint64_t>(key >> (128 - bits));
    round.long_entries[packed] = {round.entries.ranks[i], round.entries.tags[i],
                                  static_cast<uint32_t>(i)};
}

__global__ void __launch_bounds__(block_threads)
    place_entries(const __grid_constant__ gs_segment_round round) {
    // One aligned load fetches the whole of an entry.
    using Whole = Vector<gs_long_entry, 1>;
    const auto packed = [&](size_t k) {
        return lesser(first_of_thread() + k * block_threads, round.long_count - 1);
    };
    gs_long_entry taken[gathered_per_thread];
    unrolled<gathered_per_thread>([&](int k) {
        taken[k] = Whole::load(round.long_entries + round.shuffle[packed(k)]).at[0];
        taken[k].place = round.long_entries[packed(k)].place;
    });
    // Writing the last entry more than once does no harm.
    unrolled<gathered_per_thread>([&](int k) {
        round.entries.ranks[taken[k].place] = taken[k].rank;
        round.entries.tags[taken[k].place] = taken[k].tag;
    });
}

struct StartsSegment {
    gs_segment_round round;
    uint32_t *is_unsorted;

    static constexpr int words_at_once = marked_words_at_once / 2;

    __device__ bool operator()(size_t i) const {
        const uint128_t key = key_at(round.entries, i);
        const uint128_t previous = key_at(round.entries, greater<size_t>(i, 1) - 1);
        if (gs_is_head(&round.heads, i) || !gs_is_head(&round.longs, i)) {
            return gs_is_head(&round.heads, i);
        }
        if (key < previous && __ldcg(is_unsorted) == 0) {
            *is_unsorted = 1;
        }
        return (key ^ previous) >> (128 - round.sorted_bits - gs_value_bits_of(&round)) != 0;
    }
};

// Counts the entries of a segment that precede entry i. Within a segment, the tags of equal values
// ascend. Only the greatest rank is shared by missing and present values, so other ranks can break
// their ties by place, and need not read the tags.
template <bool reads_tags>
__device__ uint32_t count_before(const gs_entries &entries, Segment segment, uint32_t i) {
    const auto number_at = [&](uint32_t place) {
        const uint64_t rank = __ldg(entries.ranks + place);
        return uint3{reads_tags ? __ldg(entries.tags + place) : place, static_cast<uint32_t>(rank),
                     static_cast<uint32_t>(rank >> 32)};
    };
    const uint3 own = number_at(i);
    uint32_t count = 0;
#pragma unroll 8
    for (uint32_t other = segment.start; other < segment.end; other++) {
        count += is_less(number_at(other), own);
    }
    return count;
}

// A warp's lanes are mostly in one segment, so each of their loads is a broadcast from the cache.
__global__ void __launch_bounds__(block_threads)
    enumerate(const __grid_constant__ gs_segment_round round, gs_entries sorted) {
    const auto i = static_cast<uint32_t>(grid_thread());
    if (i >= round.heads.count) {
        return;
    }
    const Segment segment = segment_at(round, i);
    const uint64_t rank = round.entries.ranks[i];
    uint32_t place = i;
    if (!segment.is_long()) {
        place =
            segment.start + (rank == UINT64_MAX ? count_before<true>(round.entries, segment, i)
                                                : count_before<false>(round.entries, segment, i));
    }
    sorted.ranks[place] = rank;
    sorted.tags[place] = round.entries.tags[i];
}

} // namespace
} // namespace gs

cudaError_t gs_launch_gather_entries(gs_entries entries, const gs_values *values,
                                     const gs_sorted_groups *groups, cudaStream_t stream) {
    const size_t count = groups->heads.count;
    return gs::launch_threads(gs::gather_entries,
                              gs::ceil_div<size_t>(count, gs::gathered_per_thread), stream, entries,
                              *values, groups->order, count);
}

cudaError_t gs_launch_mark_long_segments(const gs_segment_round *round, cudaStream_t stream) {
    return gs::mark(round->longs, gs::IsLong{*round}, stream);
}

cudaError_t gs_launch_make_segment_words(const gs_segment_round *round, cudaStream_t stream) {
    return gs::launch_threads(gs::make_words, round->heads.count, stream, *round);
}

cudaError_t gs_launch_divide_segments(const gs_segment_round *round, const gs_heads *heads,
                                      uint32_t *is_unsorted, cudaStream_t stream) {
    GS_CUDA_TRY(cudaMemsetAsync(is_unsorted, 0, sizeof *is_unsorted, stream));
    GS_CUDA_TRY(gs::launch_threads(gs::place_entries,
                                   gs::ceil_div<size_t>(round->long_count, gs::gathered_per_thread),
                                   stream, *round));
    return gs::mark(*heads, gs::StartsSegment{*round, is_unsorted}, stream);
}

cudaError_t gs_launch_finish_segments(const gs_segment_round *round, gs_entries sorted,
                                      cudaStream_t stream) {
    return gs::launch_threads(gs::enumerate, round->heads.count, stream, *round, sorted);
}
