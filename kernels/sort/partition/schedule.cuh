// The last step of a round: a block lists a segment's buckets as the next round's leaves and
// segments. Small neighbours are joined, so that leaves are nearly full.
#pragma once

#include "kernels/sort/partition/dictionary.cuh"
#include "kernels/sort/partition/fragment.cuh"
#include "kernels/sort/partition/leaf.cuh"

namespace gs::partition {

// Returns whether the buckets around `bucket` differ in size no more than chance would make them.
// Repeated keys, clusters and slopes all cause greater differences.
template <typename Word>
__device__ bool is_even(const Segment<Word> &parent, const Counter *bounds, int bucket) {
    constexpr int neighbours = 2; // On each side.
    // A difference of two sizes has twice the variance of one, so this allows 4.5 standard
    // deviations.
    constexpr float allowed_variances = 40;
    const bool has_equal_widths =
        parent.method == Method::linear || parent.method == Method::modelled;
    if (!has_equal_widths || bucket < neighbours || bucket + neighbours >= parent.bucket_count) {
        return false;
    }
    const auto size_of = [&](int i) { return static_cast<float>(bounds[i + 1] - bounds[i]); };
    bool all_alike = true;
    for (int i = bucket - neighbours; i <= bucket + neighbours; i++) {
        const float difference = size_of(i) - size_of(bucket);
        all_alike &= difference * difference <= allowed_variances * size_of(bucket);
    }
    return all_alike;
}

constexpr uint32_t unclaimed = UINT32_MAX;

// Lists a range for the next round: as a segment, or as a leaf if it fits in a tile. A leaf takes
// its method and its buckets from `range`, and its entry in the list may have been claimed already.
template <typename Params, typename Word>
__device__ void list_range(const Params &params, const Round &round, const Segment<Word> &range,
                           uint32_t entry = unclaimed) {
    Listed &listed = params.agenda(round.number + 1).listed;
    if (range.size > static_cast<size_t>(tile_capacity<Word>())) {
        params.listed_segments[atomicAdd(&listed.segment_count, 1)] = range;
    } else if (range.size > 0) {
        params.leaves[entry == unclaimed ? atomicAdd(&listed.leaf_count, 1) : entry] = {
            range.linear_buckets, range.first, range.first, static_cast<uint16_t>(range.size), 0,
            range.place,          range.method};
    }
}

// Lists buckets [first_bucket, end_bucket) of `parent` as one range. `bounds` holds their starts.
template <typename Params, typename Word>
__device__ void list_work(const Params &params, const Round &round, const Segment<Word> &parent,
                          const Counter *bounds, int first_bucket, int end_bucket,
                          uint32_t entry = unclaimed) {
    Segment<Word> range{bounds[first_bucket], bounds[end_bucket] - bounds[first_bucket],
                        place_after(parent.place)};
    if (range.size == 0) {
        return;
    }
    Range<Word> words{};
    if (range.size > static_cast<size_t>(tile_capacity<Word>())) {
        range.is_even = is_even(parent, bounds, first_bucket);
    } else if (parent.has_modelled_leaves) {
        range.method = Method::modelled;
    } else if (parent.method == Method::linear &&
               parent.linear_buckets.find_range_of_buckets(first_bucket, end_bucket, words)) {
        range.linear_buckets =
            LinearBuckets<Word>::over(words, bin_count_for<Word>(static_cast<int>(range.size)));
        range.method = Method::linear;
    }
    list_range(params, round, range, entry);
}

// Joins neighbouring buckets into groups that fit in a leaf, and lists the groups. Each thread
// finds where a group would end if it began at the thread's bucket. One thread then follows those
// links from the first bucket, and claims entries for all the leaves. So a segment's leaves are
// sorted at about the same time, and share its staged values in the cache. `start` is where the
// thread's bucket starts.
template <typename Params, typename Word>
__device__ void list_buckets(const Params &params, const Round &round, const Segment<Word> &segment,
                             size_t start) {
    struct alignas(8) Link {
        uint16_t group_end;
        uint16_t is_leaf;
        uint16_t earlier_leaves;
        bool begins_group;
    };
    auto *links = Shared<Word>::template table<Link>();
    auto *bounds = Shared<Word>::template arena<Counter>();
    const int bucket_count = segment.bucket_count;
    const int bucket = thread_index();
    bounds[bucket] = start;
    __syncthreads();

    int group_end = bucket + 1;
    for (int step = 1 << (31 - __clz(bucket_count)); step > 0; step /= 2) {
        const int end = lesser(group_end + step, bucket_count);
        if (end > group_end && bounds[end] <= bounds[bucket] + params.joined_leaf_size) {
            group_end = end;
        }
    }
    const size_t size = bucket < bucket_count ? bounds[group_end] - start : 0;
    const bool is_leaf = size > 0 && size <= static_cast<size_t>(tile_capacity<Word>());
    links[bucket] = {static_cast<uint16_t>(group_end), is_leaf, 0, false};
    __syncthreads();
    uint32_t &first_entry = Shared<Word>::fixed().total;
    if (bucket == 0) {
        uint16_t leaves = 0;
        for (int i = 0; i < bucket_count;) {
            const Link link = links[i];
            links[i] = {link.group_end, link.is_leaf, leaves, true};
            leaves += link.is_leaf;
            i = link.group_end;
        }
        first_entry = atomicAdd(&params.agenda(round.number + 1).listed.leaf_count, leaves);
    }
    __syncthreads();
    if (links[bucket].begins_group) {
        list_work(params, round, segment, bounds, bucket, group_end,
                  first_entry + links[bucket].earlier_leaves);
    }
}

// Lists what the counts of values have left undone: the two buckets of outliers, or the whole
// segment if its dictionary has overflowed.
template <typename Params, typename Word>
__device__ void list_remainder(const Params &params, const Round &round, Segment<Word> segment) {
    Counter *counters = params.counters_at(segment.first);
    if (segment.method == Method::exact_histogram && thread_index() < 2) {
        const int bucket = thread_index() * (segment.bucket_count - 1);
        list_work(params, round, segment, counters, bucket, bucket + 1);
    } else if (segment.method == Method::dictionary && thread_index() == 0 &&
               Dictionary<Word>::at(counters, segment.bucket_count).has_overflowed()) {
        segment.has_many_values = true;
        list_range(params, round, segment);
    }
}

// Other blocks may still be moving keys, but no block reads the lists before the next round. The
// last blocks go first, since they have had the fewest tiles.
template <typename Params>
__device__ void schedule_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    const uint32_t held_count = round.planned.held.segments();
    for (uint32_t i = block_count() - 1 - blockIdx.x;
         i < held_count + round.planned.counted.segments(); i += block_count()) {
        const bool is_held = i < held_count;
        // CUDA 12.4's compiler never finishes if `?:` chooses between the segments themselves.
        const auto segment =
            *(is_held ? params.held_segments + i : params.counted_segments + (i - held_count));
        if (!Params::has_indices && counts_values(segment.method)) {
            list_remainder(params, round, segment);
            continue;
        }
        __syncthreads();
        Counter *counters = params.counters_at(segment.first);
        const auto held_tiles =
            ceil_div<uint32_t>(static_cast<uint32_t>(segment.size), tile_capacity<Word>());
        const size_t start =
            is_held ? segment.first +
                          await_bucket<Word>(counters, segment.bucket_count, held_tiles).offset
                    : counters[lesser<int>(thread_index(), segment.bucket_count)];
        list_buckets(params, round, segment, start);
    }
}

} // namespace gs::partition
