// Three ways of assigning a segment's words to buckets: linear buckets, a table and an exact
// histogram. All are monotonic and accept any word, so a poor choice can cost time but never
// correctness. A leaf also uses linear buckets, but skips the clamping because it knows true bounds
// on its words.
#pragma once

#include "kernels/block.cuh"

namespace gs::partition {

template <typename Word>
__device__ int leading_zeros(Word word) {
    if constexpr (sizeof(Word) == 4) {
        return __clz(static_cast<int>(word));
    } else if constexpr (sizeof(Word) == 8) {
        return __clzll(static_cast<long long>(word));
    } else {
        const auto upper = static_cast<uint64_t>(word >> 64);
        return upper ? leading_zeros(upper) : 64 + leading_zeros(static_cast<uint64_t>(word));
    }
}

// Divides a range into buckets of equal width. A word's *offset* is the leading 32 bits of its
// distance from the low end, and one multiplication turns the offset into a bucket.
template <typename Word>
struct LinearBuckets {
    static constexpr int tail_bits = 8 * sizeof(Word) - 32;
    static constexpr int max_coarse_shift = 20;

    Range<Word> range;
    int shift;
    uint32_t scale;

    // Makes buckets for words that all lie within the range.
    static __device__ LinearBuckets over(Range<Word> range, int bucket_count) {
        LinearBuckets buckets{range, leading_zeros((range.high - range.low) | 1), 0};
        // `one` is just under 2^32, by enough to outweigh the rounding and keep the last bucket
        // below `bucket_count`.
        constexpr float one = 0x0.fffffp32F;
        const auto span = static_cast<float>(buckets.offset(range.high) | 1U << 31);
        buckets.scale =
            static_cast<uint32_t>(__fdividef(static_cast<float>(bucket_count) * one, span));
        return buckets;
    }

    __device__ uint32_t offset(Word word) const {
        return static_cast<uint32_t>((word - range.low) << shift >> tail_bits);
    }

    // Calls `visit` with a function that does what `offset` does. To shift 16 bytes by any amount
    // takes two dozen instructions, so the whole limbs of the shift are settled here, once for all
    // the words.
    template <typename Visit>
    __device__ void with_offsets(Visit visit) const {
        if constexpr (sizeof(Word) == 16) {
            unrolled<4>([&](int limbs) {
                if (shift / 32 == limbs) {
                    visit([&](Word word) {
                        const auto top =
                            static_cast<uint64_t>((word - range.low) << 32 * limbs >> 64);
                        return static_cast<uint32_t>(top << (shift & 31) >> 32);
                    });
                }
            });
        } else {
            visit([&](Word word) { return offset(word); });
        }
    }

    __device__ uint32_t bucket_at(uint32_t offset) const {
        return __umulhi(offset, scale);
    }

    // Makes buckets for any words. coarse_offset and fine_offset clamp a word to the range.
    static __device__ LinearBuckets around(Range<Word> range, int bucket_count) {
        const Range<Word> heads{Word{head(range.low)} << tail_bits,
                                Word{head(range.high)} << tail_bits};
        return over(over(range, bucket_count).is_coarse() ? heads : range, bucket_count);
    }

    // Returns whether a word's *head*, its top 32 bits, is enough to find its bucket. That is so if
    // the range spans thousands of heads.
    __device__ bool is_coarse() const {
        return tail_bits == 0 || shift < max_coarse_shift;
    }

    static __device__ bool spans_many_heads(Range<Word> range) {
        return leading_zeros((range.high - range.low) | 1) < max_coarse_shift;
    }

    __device__ uint32_t coarse_offset(Word word) const {
        return offset_of_head(head(word));
    }

    __device__ uint32_t offset_of_head(uint32_t word_head) const {
        return (min(max(word_head, head(range.low)), head(range.high)) - head(range.low)) << shift;
    }

    __device__ uint32_t fine_offset(Word word) const {
        return offset(greater(lesser(word, range.high), range.low));
    }

    __device__ uint32_t bucket_of(Word word) const {
        return bucket_at(is_coarse() ? coarse_offset(word) : fine_offset(word));
    }

    // Finds bounds on the words in buckets [first, end). Returns false if those buckets may also
    // take words from beyond the range.
    __device__ bool find_range_of_buckets(uint32_t first, uint32_t end, Range<Word> &bounds) const {
        const auto distance_to = [&](uint64_t bucket) {
            return Word{static_cast<uint32_t>((bucket << 32) / scale)} << tail_bits >> shift;
        };
        const Word unit = Word{1} << tail_bits;
        const Word ignored = is_coarse() ? unit - 1 : unit >> shift;
        const Word reach = distance_to(end);
        bounds = {range.low + distance_to(first), range.low + reach + ignored};
        return first > 0 && end <= bucket_at(offset(range.high)) &&
               ignored <= range.high - range.low - reach;
    }

    static __device__ uint32_t head(Word word) {
        return static_cast<uint32_t>(word >> tail_bits);
    }
};

// Buckets of about equal counts, which follow a sampled distribution. LinearBuckets divides the
// range into *cells*, and the table interpolates within each cell. A cell's entry holds its first
// bucket in the upper half and its width in buckets in the lower half, both in fixed point.
struct Table {
    static constexpr int fraction_bits = 6;

    const uint32_t *cells;
    uint32_t scale;

    __device__ uint32_t bucket_at(uint32_t offset) const {
        const uint64_t position = uint64_t{offset} * scale;
        const uint32_t cell = cells[position >> 32];
        const uint32_t within_cell = static_cast<uint32_t>(position) >> 16;
        return (cell + (cell & 0xFFFF) * within_cell) >> (16 + fraction_bits);
    }
};

// A bucket for each value in a range. One more bucket at each end takes the *outliers*, the words
// below and above the range.
template <typename Word>
struct ExactHistogram {
    Range<Word> range;

    __device__ uint32_t bucket_count() const {
        return static_cast<uint32_t>(range.high - range.low) + 3;
    }

    __device__ bool is_outlier(Word word) const {
        return word - range.low > range.high - range.low;
    }

    // Returns bucket_count() for an outlier, which is counted when it is moved.
    __device__ uint32_t bucket_of(Word word) const {
        return is_outlier(word) ? bucket_count() : static_cast<uint32_t>(word - range.low) + 1;
    }
};

} // namespace gs::partition
