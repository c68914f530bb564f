// One pass of a selection, in which each thread compares its keys with an *interval* of codes.
//
// Each warp owns one stretch of the row for the whole search. A thread copies the codes in the
// interval to a short list of its own, which takes no branch. The warp empties its lists into the
// interval's bins whenever one list fills up. Once a pass ends with no list having filled, the
// warp's later passes read only the lists. The passes that finish a search therefore cost next to
// nothing, and each warp makes that switch without telling another.
#pragma once

#include <limits>

#include "kernels/block.cuh"
#include "kernels/keys.h"

namespace gs::select {

constexpr int threads = 256;
constexpr int warps = threads / warp_lanes;
// Each pass narrows the interval by this many bits. Three passes' bins must fit in a team's
// scratch.
constexpr int log_bins = 10;
constexpr int bin_count = 1 << log_bins;

// 64 bytes in flight for each thread reach the memory's bandwidth. Loads are of single keys, which
// spares rows any alignment and keeps a warp's keys in order.
template <typename Key>
constexpr int loads_per_step = sizeof(Key) == 8 ? 8 : 16;

// These lengths keep a block's shared memory under 32 KiB, so that even Turing holds two blocks.
template <typename Word>
constexpr int list_length = sizeof(Word) == 8 ? 13 : 24;
// After this many keys for each thread, a warp checks whether any of its lists is nearly full.
constexpr int keys_between_checks = 4;

template <typename Key>
__device__ WordFor<Key> code_of(const gs_codec &codec, Key key) {
    return static_cast<WordFor<Key>>(gs_encode(&codec, key, sizeof(Key)));
}

template <typename Key>
constexpr WordFor<Key> last_code = std::numeric_limits<Key>::max();

// A thread's share of the keys that its warp loads at once. The end of a stretch is read in shorter
// steps, which check their bounds.
template <typename Key, bool is_whole>
struct Step {
    static constexpr int size = is_whole ? loads_per_step<Key> : keys_between_checks;

    uint32_t start;
    uint32_t end; // The length of the stretch.
    Key keys[size];

    __device__ Step(const Key *stretch, uint32_t first, uint32_t length)
        : start(first + threadIdx.x % warp_lanes), end(length) {
        const Key *from = stretch + start;
        unrolled<size>([&](int k) { keys[k] = has(k) ? from[ptrdiff_t{k} * warp_lanes] : Key{}; });
    }

    template <typename Visit>
    __device__ void for_each(Visit visit) const {
        unrolled<size>(visit);
    }

    __device__ uint32_t position(int k) const {
        return start + k * warp_lanes;
    }

    __device__ bool has(int k) const {
        return is_whole || position(k) < end;
    }
};

// A warp's part of a row.
template <typename Key>
struct Stretch {
    const Key *keys;
    size_t first; // The position of the stretch's first key in the row.
    uint32_t length;

    // Calls `visit` with each step in turn, on all lanes together, until `visit` returns false.
    template <typename Visit>
    __device__ void walk(Visit visit) const {
        constexpr uint32_t step_length = loads_per_step<Key> * warp_lanes;
        uint32_t start = 0;
        for (; start + step_length <= length; start += step_length) {
            if (!visit(Step<Key, true>(keys, start, length))) {
                return;
            }
        }
#pragma unroll 1
        while (start < length && visit(Step<Key, false>(keys, start, length))) {
            start += Step<Key, false>::size * warp_lanes;
        }
    }
};

// The codes from `low` to `high`, both included, divided into bins of equal width.
template <typename Word>
struct Interval {
    Word low;
    Word high;

    __device__ int shift() const {
        return greater(64 - __clzll(static_cast<long long>(high - low)) - log_bins, 0);
    }

    __device__ Interval bin(int number) const {
        const Word first = low + (static_cast<Word>(number) << shift());
        return {first, first + lesser<Word>((Word{1} << shift()) - 1, high - first)};
    }
};

// What a pass has found by comparing some keys with an interval.
template <typename Word, typename Count = size_t>
struct Census {
    Count below = 0;
    Count inside = 0;
    Count missing = 0;
    Word least = ~Word{}; // `least` and `greatest` are the extreme codes inside the interval.
    Word greatest = 0;
    Word successor = ~Word{}; // The least code above the interval.

    template <typename OtherCount>
    __device__ void add(const Census<Word, OtherCount> &other) {
        below += other.below;
        inside += other.inside;
        missing += other.missing;
        least = lesser(least, other.least);
        greatest = greater(greatest, other.greatest);
        successor = lesser(successor, other.successor);
    }

    // Combines the censuses of each aligned group of `lanes` lanes, and leaves the total in every
    // lane.
    template <int lanes>
    __device__ void pool() {
#pragma unroll
        for (int distance = 1; distance < lanes; distance *= 2) {
            add(Census{shuffle_xor(below, distance), shuffle_xor(inside, distance),
                       shuffle_xor(missing, distance), shuffle_xor(least, distance),
                       shuffle_xor(greatest, distance), shuffle_xor(successor, distance)});
        }
    }
};

// A thread's state from pass to pass. It counts missing keys and finds the successor only if
// `is_for_quantile`, since nothing else needs them.
template <typename Key, bool is_for_quantile>
class Sieve {
    using Word = WordFor<Key>;

  public:
    __device__ Sieve(Stretch<Key> keys, Word *lists, uint32_t *block_bins)
        : stretch(keys), list(lists + threadIdx.x), bins(block_bins) {}

    // Makes one pass, and returns this thread's census. `next` must lie within the previous
    // interval, unless `reopen` has been called since.
    __device__ Census<Word, uint32_t> sift(const gs_codec &codec, Interval<Word> next) {
        interval = next;
        const Census<Word, uint32_t> last = census;
        census = {};
        if (is_listed) { // The keys outside the last interval are not read again.
            census.below = last.below;
            census.successor = last.successor;
        }
        gap = ~Word{};
        const uint32_t old_end = list_end;
        list_end = 0;
        if (is_listed) {
            for (uint32_t entry = 0; entry < old_end; entry += threads) {
                take(list[entry]);
            }
        } else {
            read_stretch(codec);
        }
        count_list();
        if (const Word least_above = interval.high + 1 + gap; least_above > interval.high) {
            census.successor = lesser(census.successor, least_above);
        }
        return census;
    }

    __device__ void reopen() {
        is_listed = false;
    }

  private:
    Stretch<Key> stretch;
    Word *list; // The list's entries lie `threads` words apart.
    uint32_t list_end = 0;
    uint32_t *bins;
    bool is_listed = false; // The warp's lists hold all of its codes that are in the interval.
    Interval<Word> interval = {};
    Census<Word, uint32_t> census = {};
    // The least distance of a code from interval.high + 1. Codes that are not above the interval
    // wrap round to large distances.
    Word gap = 0;

    __device__ void take(Word code) {
        census.below += code < interval.low;
        if constexpr (is_for_quantile) {
            gap = lesser<Word>(gap, code - (interval.high + 1));
        }
        if (code >= interval.low && code <= interval.high) {
            list[list_end] = code;
            list_end += threads;
        }
    }

    __device__ void count_list() {
        const int shift = interval.shift();
#pragma unroll 1
        for (uint32_t entry = 0; entry < list_end; entry += threads) {
            const Word code = list[entry];
            atomicAdd(&bins[(code - interval.low) >> shift], 1U);
            census.inside++;
            census.least = lesser(census.least, code);
            census.greatest = greater(census.greatest, code);
        }
    }

    __device__ void read_stretch(const gs_codec &codec) {
        const auto last_present = static_cast<Word>(gs_last_present_code(&codec));
        constexpr uint32_t nearly_full = (list_length<Word> - keys_between_checks) * threads;
        is_listed = true;
        stretch.walk([&](const auto &step) {
            step.for_each([&](int k) {
                if (k % keys_between_checks == 0 && __any_sync(all_lanes, list_end > nearly_full)) {
                    count_list();
                    list_end = 0;
                    is_listed = false;
                }
                if (step.has(k)) {
                    const Word code = code_of(codec, step.keys[k]);
                    census.missing += is_for_quantile && code > last_present;
                    take(code);
                }
            });
            return true;
        });
    }
};

} // namespace gs::select
