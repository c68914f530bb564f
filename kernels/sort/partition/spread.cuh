// The first half of sorting a leaf: a counting sort into thousands of *bins*, which leaves the
// words in the arena, each a few places from its final position.
#pragma once

#include "kernels/sort/partition/histogram.cuh"
#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// A leaf is sorted by whole warps, and each thread has a *strip* of neighbouring words.
template <typename Word>
__device__ int strip_count_for(int leaf_size) {
    return ceil_div(leaf_size, Stripe<Word>::per_warp) * warp_lanes;
}

// Returns the bins for real words. The last 32 counters are kept for the padding, one for each
// lane.
template <typename Word>
__device__ int bin_count_for(int leaf_size) {
    return strip_count_for<Word>(leaf_size) * bins_per_thread<Word> - warp_lanes;
}

template <typename Word>
__device__ Histogram<Word, bins_per_thread<Word>> bins_for(int strip_count) {
    return {{Shared<Word>::template table<uint32_t>()}, strip_count * bins_per_thread<Word>};
}

template <typename Word>
__device__ void prepare_leaves() {
    bins_for<Word>(thread_count()).clear();
}

// load_vectors and store_vectors copy `count` words between registers and shared memory that is
// aligned to 16 bytes.

template <int count, typename Word>
__device__ void load_vectors(Word *to, const Word *from) {
    unrolled<count / words_per_vector<Word>>([&](int v) {
        const uint4 bits = reinterpret_cast<const uint4 *>(from)[v];
        memcpy(to + v * words_per_vector<Word>, &bits, sizeof bits);
    });
}

template <int count, typename Word>
__device__ void store_vectors(Word *to, const Word *from) {
    unrolled<count / words_per_vector<Word>>([&](int v) {
        uint4 bits;
        memcpy(&bits, from + v * words_per_vector<Word>, sizeof bits);
        reinterpret_cast<uint4 *>(to)[v] = bits;
    });
}

// Returns the range of the leaf's `items`, of which there is one for each word. It overwrites those
// of the padding.
template <typename Word, typename Item>
__device__ Range<Item> range_of(const Stripe<Word> &stripe, Item (&items)[Stripe<Word>::count]) {
    Range<Item> range{~Item{0}, 0};
    stripe.set_padding(items, range.high);
    stripe.for_each([&](int k) { range.high = greater(range.high, items[k]); });
    stripe.set_padding(items, range.low);
    stripe.for_each([&](int k) { range.low = lesser(range.low, items[k]); });
    return block_range(range, reinterpret_cast<Range<Item> *>(Shared<Word>::fixed().warp_ranges));
}

// Writes the share's words to the arena in the order of their bins, and clears the bins again.
template <typename Word>
__device__ void spread(const Share<Word> &share, uint32_t (&bins_of_words)[Share<Word>::count],
                       int strip_count) {
    const auto bins = bins_for<Word>(strip_count);
    auto &positions = bins_of_words;
    share.for_each([&](int k) { positions[k] = bins.add(slot_of(bins_of_words[k])); });
    bins.scan();
    share.for_each([&](int k) { positions[k] = bins.redeem(positions[k]); });
    share.for_each([&](int k) { Shared<Word>::arena()[positions[k]] = share.words[k]; });
    __syncthreads();
    bins.clear();
}

// Finds bins of equal width in the byte model's quantiles. Returns false if the quantiles are too
// few.
template <typename Params, typename Word>
__device__ bool find_modelled_bins(const Tile<Word> &leaf, const Share<Word> &share,
                                   uint32_t (&bins)[Share<Word>::count]) {
    const ByteModel<Params> model;
    share.for_each([&](int k) { bins[k] = model.quantile_of(share.words[k]); });
    const Range<uint32_t> range = range_of<Word>(share, bins);
    if (range.high - range.low < leaf.size / max_words_per_quantile) {
        __syncthreads();
        return false;
    }
    const auto linear_buckets =
        LinearBuckets<uint32_t>::over(range, bin_count_for<Word>(leaf.size));
    share.for_each(
        [&](int k) { bins[k] = linear_buckets.bucket_at(linear_buckets.offset(bins[k])); });
    return true;
}

template <typename Word>
__device__ void find_linear_bins(const Tile<Word> &leaf, Share<Word> &share,
                                 uint32_t (&bins)[Share<Word>::count]) {
    const LinearBuckets<Word> linear_buckets =
        leaf.method == Method::linear
            ? leaf.linear_buckets
            : LinearBuckets<Word>::over(range_of<Word>(share, share.words),
                                        bin_count_for<Word>(leaf.size));
    if (thread_index() == 0) {
        Shared<Word>::fixed().leaf_buckets = linear_buckets;
    }
    linear_buckets.with_offsets([&](auto offset_of) {
        share.for_each(
            [&](int k) { bins[k] = linear_buckets.bucket_at(offset_of(share.words[k])); });
    });
}

// Spreads the leaf into bins of equal width, with the padding last.
template <typename Params, typename Word>
__device__ void spread_evenly(const Tile<Word> &leaf, Share<Word> &share) {
    uint32_t bins[Share<Word>::count] = {};
    if (leaf.method != Method::modelled || !find_modelled_bins<Params>(leaf, share, bins)) {
        find_linear_bins(leaf, share, bins);
    }
    share.set_padding(share.words, ~Word{0});
    share.set_padding(bins, static_cast<uint32_t>(bin_count_for<Word>(leaf.size) + lane_index()));
    spread(share, bins, strip_count_for<Word>(leaf.size));
}

// Spreads a leaf a second time, from the arena, after spread_evenly has left some bins crowded.
// Each of the first spread's bins is divided in proportion to its number of words. Each thread
// takes its own strip, since lanes with neighbouring words would queue for the same counters.
//
// In an argsort, a crowded bin is taken to hold one key, and is divided by the indices. Where that
// is wrong, the merge puts it right.
template <typename Params, typename Word>
__device__ void spread_by_density(const Tile<Word> &leaf) {
    const int strip_count = strip_count_for<Word>(leaf.size);
    const uint32_t bin_count = bin_count_for<Word>(leaf.size);
    const auto counts = bins_for<Word>(strip_count);
    const LinearBuckets<Word> linear_buckets = Shared<Word>::fixed().leaf_buckets;
    const int first = thread_index() * Share<Word>::count;
    Share<Word> share{Stripe<Word>::of_tile(leaf.size), {}};
    if (share.is_active()) {
        load_vectors<Share<Word>::count>(share.words, Shared<Word>::arena() + first);
    }
    // A word's place is its bin in fixed point, with a fraction of 32 bits.
    const auto place_of = [&](int k) {
        return uint64_t{linear_buckets.offset(lesser(share.words[k], linear_buckets.range.high))} *
               linear_buckets.scale;
    };
    const auto is_real = [&](int k) { return first + k < leaf.size; };
    share.for_each(
        [&](int k) { atomicAdd(&counts.counters[is_real(k) ? place_of(k) >> 32 : bin_count], 1); });
    counts.scan();

    const uint32_t bins_per_word =
        ((bin_count - 1) << 16) / greater<uint32_t>(leaf.size, bin_count);
    uint32_t bins[Share<Word>::count] = {};
    share.for_each([&](int k) {
        const uint32_t *starts = counts.counters + (place_of(k) >> 32);
        const uint32_t fraction = (Params::has_indices ? Params::index_head(share.words[k])
                                                       : static_cast<uint32_t>(place_of(k))) >>
                                  16;
        const uint32_t likely_position = (starts[0] << 16) + (starts[1] - starts[0]) * fraction;
        bins[k] = is_real(k) ? __umulhi(likely_position, bins_per_word) : bin_count + lane_index();
    });
    __syncthreads();
    counts.clear();
    __syncthreads();
    spread(share, bins, strip_count);
}

// In words wider than 4 bytes, the bits that differ within a crowded bin are usually too far down
// for a spread to see. The exception is an argsort of repeated keys, whose bins see only the ranks.
template <typename Params, typename Word>
__device__ bool suits_second_spread(const Tile<Word> &leaf) {
    if constexpr (Params::has_indices) {
        const Word *own = Shared<Word>::arena() + thread_index() * words_per_thread<Word>;
        const bool is_tied = thread_index() * words_per_thread<Word> + 1 < leaf.size &&
                             (own[0] ^ own[1]) >> Params::rank_shift == 0;
        const Range<Word> range = Shared<Word>::fixed().leaf_buckets.range;
        const Word ranks = (range.high - range.low) >> Params::rank_shift;
        return 4 * __syncthreads_count(is_tied) > 3 * leaf.size / words_per_thread<Word> &&
               ranks >= static_cast<Word>(bin_count_for<Word>(leaf.size) / 2);
    }
    return sizeof(Word) == 4;
}

} // namespace gs::partition
