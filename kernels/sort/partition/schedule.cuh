// The third step of a round: a block turns a segment's counts into the bounds of its buckets, and
// lists the buckets as the next round's leaves and segments. Small neighbours are joined, so that
// leaves are nearly full.
#pragma once

#include "kernels/sort/partition/leaf.cuh"

namespace gs::partition {

template <typename Params, typename Word>
__device__ void scan_counters(const Params &params, const Segment<Word> &segment) {
    Counter *counters = params.counters_at(segment.first);
    const int count = segment.bucket_count + 1;
    const int per_thread = ceil_div(count, thread_count());
    const int begin = lesser(thread_index() * per_thread, count);
    const int end = lesser(begin + per_thread, count);
    Counter sum = 0;
    for (int i = begin; i < end; i++) {
        sum += counters[i];
    }
    Counter start = segment.first + block_exclusive_sum(sum, Shared<Word>::fixed().wide_warp_sums);
    for (int i = begin; i < end; i++) {
        const Counter size = counters[i];
        counters[i] = start;
        start += size;
    }
    __syncthreads();
}

// Returns whether the buckets around `bucket` differ in size no more than chance would make them.
// Repeated keys, clusters and slopes all cause greater differences.
template <typename Word>
__device__ bool is_even(const Segment<Word> &parent, const Counter *bounds, int bucket) {
    constexpr int neighbours = 2; // On each side.
    // A difference of two sizes has twice the variance of one, so this allows 4.5 standard
    // deviations.
    constexpr float allowed_variances = 40;
    if (parent.method != Method::linear || bucket < neighbours ||
        bucket + neighbours >= parent.bucket_count) {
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

// Lists buckets [first_bucket, end_bucket) of `parent` as one segment, or as one leaf if they fit
// in a tile. `bounds` holds the buckets' starts.
template <typename Params, typename Word>
__device__ void list_work(const Params &params, const Round &round, const Segment<Word> &parent,
                          const Counter *bounds, int first_bucket, int end_bucket) {
    const size_t first = bounds[first_bucket];
    const size_t size = bounds[end_bucket] - first;
    const size_t capacity = tile_capacity<Word>();
    const Place place = place_after(parent.place);
    if (size > capacity) {
        const Counter claim = atomicAdd(&params.control->segments_and_tiles,
                                        Counter{1} << 32 | ceil_div(size, capacity));
        params.segments(round.number + 1)[claim >> 32] = {
            {}, first, size,         static_cast<uint32_t>(claim),
            0,  place, Method::none, is_even(parent, bounds, first_bucket)};
    } else if (size > 0) {
        const uint32_t number = atomicAdd(&params.control->leaf_count, 1);
        Tile<Word> leaf{{}, first, first, static_cast<uint16_t>(size), 0, place, Method::none};
        Range<Word> range{};
        if (parent.method == Method::linear &&
            parent.linear_buckets.find_range_of_buckets(first_bucket, end_bucket, range)) {
            leaf.linear_buckets = LinearBuckets<Word>::over(range, bin_count_for<Word>(leaf.size));
            leaf.method = Method::linear;
        }
        params.leaves[number] = leaf;
    }
}

// Joins neighbouring buckets into groups that fit in a leaf, and lists the groups. Each thread
// finds where a group would end if it began at the thread's bucket. One thread then follows those
// links from the first bucket.
template <typename Params, typename Word>
__device__ void list_buckets(const Params &params, const Round &round,
                             const Segment<Word> &segment) {
    struct Link {
        uint16_t group_end;
        bool begins_group;
    };
    auto *links = Shared<Word>::template table<Link>();
    auto *bounds = Shared<Word>::template arena<Counter>();
    const int bucket_count = segment.bucket_count;
    const int bucket = thread_index();
    bounds[bucket] = params.counters_at(segment.first)[lesser(bucket, bucket_count)];
    __syncthreads();

    int group_end = bucket + 1;
    for (int step = 1 << (31 - __clz(bucket_count)); step > 0; step /= 2) {
        const int end = lesser(group_end + step, bucket_count);
        if (end > group_end && bounds[end] <= bounds[bucket] + params.joined_leaf_size) {
            group_end = end;
        }
    }
    links[bucket] = {static_cast<uint16_t>(group_end), false};
    __syncthreads();
    if (bucket == 0) {
        for (int i = 0; i < bucket_count; i = links[i].group_end) {
            links[i].begins_group = true;
        }
    }
    __syncthreads();
    if (links[bucket].begins_group) {
        list_work(params, round, segment, bounds, bucket, group_end);
    }
}

template <typename Params>
__device__ void schedule_segments(const Params &params, const Round &round) {
    for (uint32_t i = blockIdx.x; i < round.segment_count; i += gridDim.x) {
        const auto segment = params.segments(round.number)[i];
        scan_counters(params, segment);
        if (Params::has_indices || segment.method != Method::exact_histogram) {
            list_buckets(params, round, segment);
        } else if (thread_index() < 2) {
            // An exact histogram finishes every key but those in its two buckets of outliers.
            const int bucket = thread_index() * (segment.bucket_count - 1);
            list_work(params, round, segment, params.counters_at(segment.first), bucket,
                      bucket + 1);
        }
    }
}

} // namespace gs::partition
