// A block sorts a leaf and writes its part of the result.
//
// Within a leaf, keys are usually spread almost evenly. One split into about as many bins as there
// are words then leaves each word a few places from its final position, and small networks in
// registers do the rest. If the networks turn out not to be enough, their work serves as the first
// round of a merge sort.
#pragma once

#include "kernels/sort/merge_path.cuh"
#include "kernels/sort/partition/queue.cuh"
#include "kernels/sort/partition/spread.cuh"
#include "kernels/sort/strip.cuh"

namespace gs::partition {

// A 16-byte word as the networks see it, since the compiler's own comparison takes twice the
// instructions. Where the upper half holds both the rank and the index, that half decides. The
// index is then never all ones, so no word ties with the padding.
template <typename Key>
struct WideItem {
    uint128_t word;

    __device__ bool operator<(const WideItem &other) const {
        if constexpr (sizeof(Key) == 4) {
            return static_cast<uint64_t>(word >> 64) < static_cast<uint64_t>(other.word >> 64);
        }
        return is_less(word, other.word);
    }

    __device__ WideItem operator^(const WideItem &other) const {
        return {word ^ other.word};
    }
};

template <typename Params>
using ItemOf = std::conditional_t<sizeof(typename Params::Word) == 16,
                                  WideItem<typename Params::Key>, typename Params::Word>;

// Each thread sorts its strip, and merges the strip's end with the next strip's start, across their
// *seam*. Every strip is sorted afterwards in any case. Returns how many seams are still out of
// order.
template <typename Item, typename Word>
__device__ int sort_strips(const Tile<Word> &leaf) {
    constexpr int length = words_per_thread<Word>;
    constexpr int reach = seam_reach<Word>;
    static_assert(2 * reach < length, "the words that are checked must lie in neither seam");
    Item *own = Shared<Word>::template arena<Item>() + thread_index() * length;
    Item strip[length + reach] = {};
    if (thread_index() < strip_count_for<Word>(leaf.size)) {
        load_vectors<length>(strip, own);
        if (!exchange_neighbours<length, neighbour_rounds<Word>>(strip)) {
            sort_strip<length>(strip);
        }
        store_vectors<length - reach>(own, strip);
    }
    __syncthreads();

    const int strip_count = strip_count_for<Word>(leaf.size);
    bool is_beyond_reach = false;
    Item *seam = strip + length - reach;
    if (thread_index() + 1 < strip_count) {
        load_vectors<reach>(seam + reach, own + length);
        is_beyond_reach = seam[reach] < seam[-1] || own[length + reach] < seam[reach - 1];
        if (!is_beyond_reach) {
            merge_halves<2 * reach>(seam);
            store_vectors<reach>(own + length, seam + reach);
        }
    }
    if (thread_index() < strip_count) {
        store_vectors<reach>(own + length - reach, seam);
    }
    return __syncthreads_count(is_beyond_reach);
}

// Computes `length` words of the merge of `runs`, from position `first` on. The merge reads one
// word past the end of a run, and ignores that word.
template <typename Word, int length>
__device__ void merge_strip(const Word *words, RunPair<int> runs, int first,
                            Word (&merged)[length]) {
    int left = merge_path(runs, first, [&](int i) { return words[i]; });
    int right = runs.middle + (first - left);
    Word left_word = words[left];
    Word right_word = words[right];
    unrolled<length>([&](int k) {
        const bool takes_left =
            right >= runs.end || (left < runs.middle && left_word <= right_word);
        merged[k] = takes_left ? left_word : right_word;
        const Word next = words[takes_left ? ++left : ++right];
        left_word = takes_left ? next : left_word;
        right_word = takes_left ? right_word : next;
    });
}

// Merge-sorts the strips. They are nearly in order already, and only the threads whose words
// overlap the other run have work.
template <typename Word>
__device__ void merge_strips(int strip_count) {
    constexpr int length = words_per_thread<Word>;
    Word *words = Shared<Word>::arena();
    const int first = thread_index() * length;
    for (int half = 1; half < strip_count; half *= 2) {
        const int first_strip = thread_index() & -(2 * half);
        const RunPair<int> runs{first_strip * length, (first_strip + half) * length,
                                lesser(first_strip + 2 * half, strip_count) * length};
        const bool has_work = first < runs.end && runs.middle < runs.end &&
                              (first < runs.middle ? words[first + length - 1] > words[runs.middle]
                                                   : words[first] < words[runs.middle - 1]);
        Word merged[length] = {};
        if (has_work) {
            merge_strip(words, runs, first, merged);
        }
        if (__syncthreads_or(has_work)) {
            if (has_work) {
                store_vectors<length>(words + first, merged);
            }
            __syncthreads();
        }
    }
}

// Writes the sorted leaf to the result. One warp writes the elements before the first aligned
// boundary, so that the other stores are of whole sectors.
template <typename Params, typename Word>
__device__ void write_leaf(const Params &params, const Tile<Word> &leaf) {
    params.with_result(destination_of(params), leaf.place, [&](auto *result, auto convert) {
        using Element = std::remove_pointer_t<decltype(result)>;
        const Word *words = Shared<Word>::arena();
        result += leaf.first;
        const int head = elements_to_boundary(result, warp_lanes * sizeof(Element));
        if (thread_index() < lesser<int>(head, leaf.size)) {
            result[thread_index()] = static_cast<Element>(convert(words[thread_index()]));
        }
        const auto stripe = Stripe<Word>::of_tile(leaf.size - head);
        const int first = head + stripe.first();
        words += first;
        result += first;
        constexpr int batch = ceil_div(Stripe<Word>::count, leaf_write_parts);
        const int left = stripe.left_for_warp - lane_index();
        if (stripe.is_active()) {
            unrolled<leaf_write_parts>([&](int b) {
                Element elements[batch];
                const auto exists = [&](int i) { return b * batch + i < Stripe<Word>::count; };
                const auto offset_of = [&](int i) { return (b * batch + i) * warp_lanes; };
                unrolled<batch>([&](int i) {
                    elements[i] =
                        exists(i) ? static_cast<Element>(convert(words[offset_of(i)])) : 0;
                });
                unrolled<batch>([&](int i) {
                    if (exists(i) && offset_of(i) < left) {
                        __stcg(result + offset_of(i), elements[i]);
                    }
                });
            });
        }
    });
}

// On entry, `share` has been requested for the current leaf. On return, it has been requested for
// the next leaf.
template <typename Params, typename Word>
__device__ void sort_leaf(const Params &params, const Queue<Word> &queue, Share<Word> &share) {
    const Tile<Word> &leaf = queue.current();
    share.accept(params, leaf);
    spread_evenly<Params>(leaf, share);

    int failures = 0;
#pragma unroll 1
    for (bool may_retry = leaf.method != Method::modelled;; may_retry = false) {
        failures = sort_strips<ItemOf<Params>>(leaf);
        if (!may_retry || failures * seams_per_failure <= strip_count_for<Word>(leaf.size) ||
            !suits_second_spread<Params>(leaf)) {
            break;
        }
        spread_by_density<Params>(leaf);
    }
    if (failures > 0) {
        merge_strips<Word>(strip_count_for<Word>(leaf.size));
    }

    const auto lookup = queue.begin_lookup();
    share = Share<Word>::request(params, queue.next());
    write_leaf(params, leaf);
    queue.end_lookup(lookup);
}

} // namespace gs::partition
