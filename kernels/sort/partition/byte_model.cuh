// The *byte model* spreads out keys whose bytes take few of their values: text, flags and packed
// fields. Such keys cluster at every scale, so buckets of equal width gain only a few bits a round.
//
// The model knows how often each value occurs in each byte, and takes the bytes to be independent.
// That gives a word's *quantile*, the share of all words that come before it, as an arithmetic
// coder would. Quantiles are in the order of their words whatever the model says, and are spread
// evenly if it is right. So linear buckets of quantiles divide these keys like uniform ones.
#pragma once

#include "kernels/sort/partition/sample.cuh"

namespace gs::partition {

template <typename Params>
struct ByteModel {
    using Key = typename Params::Key;
    using Word = typename Params::Word;
    static constexpr int key_bytes = sizeof(Key);
    static constexpr int byte_values = 256;
    static constexpr int entry_count = key_bytes * byte_values;
    static_assert(entry_count <= min_threads * cells_per_thread);
    static_assert(key_bytes * warp_lanes <= min_threads, "each byte needs a warp");

    // Each value of each byte has an interval of [0, 2^16), as long as the value is likely. An
    // entry holds the interval's start in its upper half, and its length less one in the lower
    // half.
    uint32_t *entries = Shared<Word>::cells();

    static __device__ void copy(uint32_t *to, const uint32_t *from) {
#pragma unroll 4
        for (int i = thread_index(); i < entry_count; i += thread_count()) {
            to[i] = from[i];
        }
    }

    // Turns four bytes into the indices of their entries. Without the swizzle, the values with one
    // high bit set would all share the bank of zero.
    static __device__ uint32_t swizzled(uint32_t bytes) {
        return bytes ^ (bytes >> 5 & 0x07070707) * 3;
    }

    // Calls visit(entry, byte) with the entry in `table` of each byte of the key, from the least
    // significant.
    template <typename Visit>
    static __device__ void for_each_entry(uint32_t *table, Word word, Visit visit) {
        unrolled<key_bytes / 4>([&](int limb) {
            const uint32_t bytes =
                swizzled(static_cast<uint32_t>(word >> (Params::rank_shift + 32 * limb)));
            unrolled<4>([&](int i) {
                visit(table[(4 * limb + i) * byte_values + (bytes >> 8 * i & 0xFF)], 4 * limb + i);
            });
        });
    }

    // Each byte squeezes the quantile of the bytes below it into its own interval. Equal keys
    // spread over their interval by their indices. With no index, a key takes the middle, which
    // gives a very common key a bucket of its own.
    __device__ uint32_t quantile_of(Word word) const {
        uint32_t quantile = Params::has_indices ? Params::index_head(word) : 1U << 31;
        for_each_entry(entries, word, [&](uint32_t entry, int /*byte*/) {
            // Adding `length` too changes no order, and lets one instruction do it all.
            const uint32_t length = entry << 16;
            quantile = (uint64_t{length} * quantile + (uint64_t{entry} << 32 | length)) >> 32;
        });
        return quantile;
    }

    // Returns the word whose head is the quantile of `word`, for LinearBuckets to divide.
    __device__ Word stand_in_for(Word word) const {
        return Word{quantile_of(word)} << LinearBuckets<Word>::tail_bits;
    }
};

// Returns the entropy in bits of one byte, from the counts of its values in a small sample. The
// whole warp works together.
__device__ inline float entropy_of(const uint32_t *counts, int value_count) {
    // A sample misses rare values. On average that hides this many bits, over the sample's size,
    // for each value that it has seen (Miller and Madow's correction).
    constexpr float hidden_bits = 0.72F;
    float sum = 0;
    for (int value = lane_index(); value < value_count; value += warp_lanes) {
        const auto count = static_cast<float>(counts[value]);
        sum += count > 0 ? count * __log2f(count) - hidden_bits : 0;
    }
    const auto sample_count = static_cast<float>(thread_count());
    return __log2f(sample_count) - (warp_sum(sum) + hidden_bits) / sample_count;
}

// Returns how many bits linear buckets would spend on values that do not occur, before they had
// told apart `key_count` keys in this range. The first byte that varies is left out, since a narrow
// range or a table makes up for it.
template <typename Params, typename Word>
__device__ float wasted_bits(Range<Word> range, size_t key_count) {
    const float *entropies = Shared<Word>::fixed().byte_entropies;
    const Word span = (range.high - range.low) >> Params::rank_shift;
    const int top = sizeof(Word) - 1 - leading_zeros(span | 1) / 8;
    const float needed = __log2f(static_cast<float>(key_count));
    float gained = entropies[top];
    float spent = 0; // On the bytes after the top one.
    float wasted = 0;
    for (int byte = top - 1; byte >= 0 && gained < needed; byte--) {
        if (entropies[byte] > min_byte_entropy) {
            wasted = spent - (gained - entropies[top]);
        }
        gained += entropies[byte];
        spent += 8;
    }
    return wasted;
}

// A warp turns the counts of one byte's values into their entries.
template <typename Model>
__device__ void write_intervals(const uint32_t *counts, uint32_t *entries) {
    constexpr int per_lane = Model::byte_values / warp_lanes;
    const auto index_of = [](int k) { return Model::swizzled(lane_index() * per_lane + k); };
    uint32_t singles = 0;
    unrolled<per_lane>([&](int k) { singles += counts[index_of(k)] == 1 ? 1 : 0; });
    singles = warp_sum(singles);
    uint32_t sample_count = 0;
    unrolled<per_lane>([&](int k) { sample_count += counts[index_of(k)]; });
    sample_count = warp_sum(sample_count);

    // The values that the sample has missed are together about as likely as those that it has seen
    // once (Good and Turing's estimate). All values share that much equally.
    constexpr uint32_t min_length = 2;
    constexpr uint32_t room = (1 << 16) - min_length * Model::byte_values;
    const uint32_t total = sample_count + singles;
    const uint32_t base_length = min_length + singles * room / total / Model::byte_values;
    const auto length_of = [&](int k) { return base_length + counts[index_of(k)] * room / total; };
    uint32_t sum = 0;
    unrolled<per_lane>([&](int k) { sum += length_of(k); });
    uint32_t start = warp_inclusive_sum(sum) - sum;
    unrolled<per_lane>([&](int k) {
        entries[index_of(k)] = start << 16 | (length_of(k) - 1);
        start += length_of(k);
    });
}

// Builds the model in shared memory if the keys of `all` call for one, and returns whether they do.
// Every block takes the same samples, and so comes to the same model without waiting for another.
template <typename Params, typename Word>
__device__ bool build_byte_model(const Params &params, const Segment<Word> &all) {
    using Model = ByteModel<Params>;
    const Word word = small_sample(params, all);
    Shared<Word>::arena()[thread_index()] = word;
    auto *counts = reinterpret_cast<uint32_t *>(Shared<Word>::arena() + thread_count());
    for (int i = thread_index(); i < Model::entry_count; i += thread_count()) {
        counts[i] = 0;
    }
    const Range<Word> range = range_of_sample(word);
    Range<Word> crowd{};
    if (!Params::has_indices &&
        find_crowd(range, max_histogram_values(all), crowd) <= max_histogram_outliers) {
        return false;
    }
    Model::for_each_entry(counts, word, [](uint32_t &own, int /*byte*/) { atomicAdd(&own, 1); });
    __syncthreads();

    const int own_first = warp_index() * Model::byte_values;
    const bool has_byte = warp_index() < Model::key_bytes;
    if (has_byte) {
        const float entropy = entropy_of(counts + own_first, Model::byte_values);
        if (lane_index() == 0) {
            Shared<Word>::fixed().byte_entropies[warp_index()] = entropy;
        }
    }
    __syncthreads();
    if (wasted_bits<Params>(range, lesser(all.size, params.row_length)) < min_wasted_bits) {
        return false;
    }

    // Text is padded with zeros. If the small sample shows that a byte is zero whenever the byte
    // above it is, such zeros are not counted, since they would leave longer words too few
    // quantiles. An argsort counts them, because its tied short words need quantiles to spread
    // over.
    const auto zero_bytes = [&](Word sampled) {
        const auto key =
            static_cast<typename Params::Key>(sampled >> Params::rank_shift) ^ params.code_of(0);
        uint32_t bits = 0;
        unrolled<Model::key_bytes>(
            [&](int byte) { bits |= (key >> 8 * byte & 0xFF) == 0 ? 1U << byte : 0; });
        return bits;
    };
    const uint32_t own_zeros = zero_bytes(word);
    uint32_t padded = 0;
#pragma unroll 1
    for (int byte = 0; !Params::has_indices && byte + 1 < Model::key_bytes; byte++) {
        padded |= __syncthreads_and((own_zeros >> byte & 3) != 2) ? 1U << byte : 0;
    }
    for_large_sample(params, all, large_sample_per_thread(all), [&](Word sampled) {
        const uint32_t implied = padded & zero_bytes(sampled) >> 1;
        Model::for_each_entry(counts, sampled, [&](uint32_t &own, int byte) {
            if ((implied >> byte & 1) == 0) {
                atomicAdd(&own, 1);
            }
        });
    });
    __syncthreads();
    if (has_byte) {
        write_intervals<Model>(counts + own_first, Shared<Word>::cells() + own_first);
    }
    return true;
}

} // namespace gs::partition
