// The step of a round that moves words: a block sends a tile's words to their buckets.
//
// Order within a bucket does not matter yet. So one shared-memory atomic ranks a word, where a
// stable radix pass needs a warp vote for every bit, and one global atomic places a whole fragment.
//
// Writing a fragment also takes the bounds of its bucket. A counted segment has been read once
// already to find those. A held segment saves that pass: all its tiles are in shared memory at the
// same time, so each block can wait until the others have made their claims, which add up to the
// buckets' sizes. The block's next tile is on its way meanwhile.
#pragma once

#include "kernels/bulk_copy.cuh"
#include "kernels/sort/partition/estimate.cuh"
#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/queue.cuh"

namespace gs::partition {

// A split's tables in shared memory, in which thread t looks after bucket t. The last thread's
// bucket takes the padding.
template <typename Word>
struct SplitTables {
    // Each bucket has four counters, so that a crowded bucket does not stall the warp.
    uint4 *counts = Shared<Word>::template table<uint4>(0);
    uint4 *starts = Shared<Word>::template table<uint4>(sizeof(uint4));
    Route *bodies = Shared<Word>::template table<Route>(2 * sizeof(uint4));
    Route *tails = Shared<Word>::template table<Route>(2 * sizeof(uint4) + sizeof(Route));

    static_assert(2 * sizeof(uint4) + 2 * sizeof(Route) == Shared<Word>::split_bytes_per_thread);
};

template <typename Word>
__device__ void prepare_splits() {
    SplitTables<Word>().counts[thread_index()] = {};
    if (thread_index() == 0) {
        Shared<Word>::fixed().claimed_words = 0;
    }
}

template <typename Params, typename Word>
__device__ void rank_words(const Tile<Word> &tile, const Share<Word> &share,
                           uint32_t (&receipts)[Share<Word>::count]) {
    if (share.is_active()) {
        const Counters counts{&SplitTables<Word>().counts->x};
        const Slot own_slot = slot_of(lane_index() % 4);
        find_buckets<Params>(tile.linear_buckets, tile.method, share.words, receipts);
        share.set_padding(receipts, blockDim.x - 1);
        share.for_each(
            [&](int k) { receipts[k] = counts.add(receipts[k] * sizeof(uint4) + own_slot); });
    }
}

// Takes the counts of this thread's bucket, claims room for the fragment in the bucket and in the
// arena, and writes the counters' starts. Fragments may lie in the arena in any order, so warps
// need not wait for each other.
template <Sizing sizing, typename Word>
__device__ Fragment<Word> claim_fragment(const Tile<Word> &tile, Counter *cursors) {
    const SplitTables<Word> tables;
    const int bucket = thread_index();
    const uint4 counts = tables.counts[bucket];
    tables.counts[bucket] = {};
    const bool is_padding = bucket + 1 == thread_count();
    Fragment<Word> fragment{is_padding ? 0 : static_cast<int>(sum_of(counts)), 0, {}, {}};
    constexpr bool is_held = sizing == Sizing::held;
    if (is_held ? bucket < tile.bucket_count : fragment.size > 0) {
        fragment.claim(cursors + bucket, is_held);
    }

    const int room = (fragment.size + fragment.per_sector - 1) & -fragment.per_sector;
    const int end_in_warp = warp_inclusive_sum(room);
    int warp_start = 0;
    if (bucket % warp_lanes == warp_lanes - 1) {
        warp_start = atomicAdd(&Shared<Word>::fixed().claimed_words, end_in_warp);
    }
    fragment.start = __shfl_sync(all_lanes, warp_start, warp_lanes - 1) + end_in_warp - room;
    const uint32_t padding_start =
        blockDim.x * Shared<Word>::arena_words_per_thread - sum_of(counts);
    tables.starts[bucket] = starts_of(counts, is_padding ? padding_start : fragment.start);
    return fragment;
}

// Writes the bodies on cards without bulk copies. The block goes through the arena a vector at a
// time. Two lanes share a sector, and the sector's first word tells its bucket.
template <typename Params, typename Word>
__device__ void write_bodies(const Params &params, const Tile<Word> &tile, Word *buffer) {
    constexpr int width = words_per_vector<Word>;
    const LinearBuckets<Word> linear_buckets = tile.linear_buckets;
    const Method method = tile.method;
    const int end = Shared<Word>::fixed().used_words;
    const int stride = thread_count() * width;
    const int lane = lane_index();
#pragma unroll 1
    for (int first = warp_index() * warp_lanes * width; first < end;
         first += stride * write_batch) {
        const auto start_of = [&](int k) { return first + lane * width + k * stride; };
        uint4 vectors[write_batch];
        Word leaders[write_batch];
        uint32_t buckets[write_batch];
        Route routes[write_batch];
        unrolled<write_batch>([&](int k) {
            const Word *words = Shared<Word>::arena() + lesser(start_of(k), end - width);
            vectors[k] = *reinterpret_cast<const uint4 *>(words);
            memcpy(&leaders[k], &vectors[k], sizeof(Word));
        });
        find_buckets<Params>(linear_buckets, method, leaders, buckets);
        unrolled<write_batch>([&](int k) {
            routes[k] = SplitTables<Word>().bodies[__shfl_sync(all_lanes, buckets[k], lane & -2)];
        });
        unrolled<write_batch>([&](int k) {
            const int before_end = routes[k].arena_end() - start_of(k);
            if (start_of(k) < end && before_end > 0) {
                Word *to = routes[k].size() > 0 ? params.buffer(Place::back) : buffer;
                __stcg(reinterpret_cast<uint4 *>(to + routes[k].end_position() - before_end),
                       vectors[k]);
            }
        });
    }
}

template <typename Word>
__device__ void write_tails(const Tile<Word> &tile, Word *buffer) {
    constexpr int lanes = words_per_sector<Word>;
    const int before_end = lanes - thread_index() % lanes;
    const int bucket_count = tile.bucket_count;
#pragma unroll 4
    for (int bucket = thread_index() / lanes; bucket < bucket_count;
         bucket += thread_count() / lanes) {
        const Route route = SplitTables<Word>().tails[bucket];
        if (before_end <= route.size()) {
            buffer[route.end_position() - before_end] =
                Shared<Word>::arena()[route.arena_end() - before_end];
        }
    }
}

// Writes the values of a tile of the input in the order that its words take in the arena, and puts
// each value's place in its word. All the values of one bucket are then in short runs, which stay
// in the L2 cache while that bucket's leaves fetch them. The function contains barriers.
template <typename Params, typename Word>
__device__ void stage_values(const Params &params, const Tile<Word> &tile, Share<Word> &share,
                             const uint32_t (&positions)[Share<Word>::count]) {
    static_assert(words_per_thread<Word> == 9 && Shared<Word>::arena_words_per_thread == 10 &&
                      max_threads <= GS_PARTITION_MAX_GAPS,
                  "see gs_partition_staged_length");
    const auto *values = static_cast<const uint64_t *>(params.values) + tile.first + share.first();
    const uint32_t first = static_cast<uint32_t>(tile.first) / words_per_thread<Word> *
                           Shared<Word>::arena_words_per_thread;
    uint64_t own[Share<Word>::count] = {};
    share.for_each_real([&](int k) { own[k] = __ldcg(values + ptrdiff_t{k} * warp_lanes); });
    share.for_each([&](int k) { Shared<Word>::template arena<uint64_t>()[positions[k]] = own[k]; });
    __syncthreads();
    auto *to = reinterpret_cast<uint4 *>(params.staged_values + first);
    const int vector_count = Shared<Word>::fixed().claimed_words / 2;
#pragma unroll 1
    for (int i = thread_index(); i < vector_count; i += thread_count()) {
        __stcg(to + i, Shared<Word>::template arena<uint4>()[i]);
    }
    __syncthreads();
    // The indices are made anew, so that the values can have their registers meanwhile.
    const uint32_t index = static_cast<uint32_t>(tile.first) + share.first();
    unrolled<Share<Word>::count>([&](int k) {
        const auto rank = static_cast<uint64_t>(share.words[k] >> Params::rank_shift);
        share.words[k] = params.word_from(rank, index + k * warp_lanes) | (first + positions[k]);
    });
}

// On entry, `share` has been requested for the current tile. On return, it has been requested for
// the next tile.
template <Sizing sizing, typename Params, typename Word>
__device__ void split_tile(const Params &params, const Queue<Word> &queue, Share<Word> &share) {
    constexpr bool is_held = sizing == Sizing::held;
    const Tile<Word> &tile = queue.current();
    const SplitTables<Word> tables;
    const BulkCopies bulk{params.has_bulk_copies};
    Word *arena = Shared<Word>::arena();

    uint32_t positions[Share<Word>::count] = {};
    share.accept(params, tile);
    rank_words<Params>(tile, share, positions);
    __syncthreads();

    // The results of these global atomics and loads are not needed until the words are in the
    // arena, which hides their latency.
    Counter *counters = params.counters_at(tile.segment_first);
    Fragment<Word> fragment = claim_fragment<sizing>(tile, counters + tile.bucket_count + 1);
    const Counter *bounds = counters + lesser(thread_index(), tile.bucket_count - 1);
    size_t bucket_begin = is_held ? 0 : bounds[0];
    size_t bucket_end = is_held ? 0 : bounds[1];
    bulk.await_reads();
    __syncthreads();

    share.for_each([&](int k) { positions[k] = Counters{&tables.starts->x}.redeem(positions[k]); });
    if constexpr (Params::may_stage_values) {
        if (params.stages_values() && tile.place == Place::input) {
            stage_values(params, tile, share, positions);
        }
    }
    share.for_each([&](int k) { arena[positions[k]] = share.words[k]; });
    bulk.release_shared();
    if (is_held) {
        share = Share<Word>::request(params, queue.next());
        const HeldBucket bucket = await_bucket<Word>(params.counters_at(tile.segment_first),
                                                     tile.bucket_count, tile.held_tiles);
        bucket_begin = tile.segment_first + bucket.offset;
        bucket_end = bucket_begin + bucket.size;
        fragment.cursor = fragment.cursor.without_arrivals();
    }
    Word *buffer = params.buffer(place_after(tile.place));
    const bool is_estimated = !is_held && Shared<Word>::fixed().round.planned.annex_size > 0;
    bool is_late = false;
    if (is_estimated) {
        is_late = place_by_estimate(
            params, tile, Estimate<Word>::of(thread_index(), bucket_begin, bucket_end), fragment);
    } else {
        fragment.ring = Ring<Word>::of_bucket(buffer, bucket_begin, bucket_end);
    }
    if (thread_index() < tile.bucket_count) {
        tables.bodies[thread_index()] = fragment.body_route(is_late);
        tables.tails[thread_index()] = fragment.tail_route();
    }
    if (thread_index() == 0) {
        auto &fixed = Shared<Word>::fixed();
        fixed.used_words = fixed.claimed_words;
        fixed.claimed_words = 0;
    }
    __syncthreads();

    if (fragment.size > 0 && !is_estimated) {
        fragment.write_wrapped_parts(buffer, arena);
    }
    // The next tile's words leave no registers for the whole fragment.
    Word *body = (is_late ? params.buffer(Place::back) : buffer) +
                 fragment.ring.position_of(fragment.body_number());
    const int body_size = fragment.straight_body_size();
    const auto lookup = queue.begin_lookup();
    if (!is_held) {
        share = Share<Word>::request(params, queue.next());
    }
    if (bulk.are_available()) {
        bulk.store(body, arena + fragment.start, body_size);
    } else {
        write_bodies(params, tile, buffer);
    }
    write_tails(tile, is_estimated ? params.buffer(Place::back) : buffer);
    queue.end_lookup(lookup);
}

} // namespace gs::partition
