// One pass of a selection over a thread's keys, against a *window* of ranks.
//
// Each warp owns one stretch of the row for the whole search. A thread also copies the keys in the
// window to a short list of its own. Once those of a whole warp fit, that warp reads only its
// lists, so the passes that finish a search cost next to nothing, and no block has to tell another.
#pragma once

#include <type_traits>

#include "kernels/block.cuh"
#include "kernels/keys.h"

namespace gs::select {

constexpr int threads = 256;
constexpr int warps = threads / warp_lanes;
constexpr int log_bins = 10;
constexpr int bin_count = 1 << log_bins;

// 64 bytes in flight for each thread reach the memory's bandwidth. Loads are of single keys, which
// spares rows any alignment and keeps a warp's keys in order.
template <typename Key>
constexpr int loads_per_step = sizeof(Key) == 8 ? 8 : 16;

// Four blocks' lists and bins fit in a multiprocessor, from Ampere on.
template <typename Word>
constexpr int list_length = 64 / sizeof(Word);

template <typename Key>
using WordFor = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;

template <typename Key>
__device__ WordFor<Key> rank_of(const gs_codec &codec, Key key) {
    return static_cast<WordFor<Key>>(gs_rank(&codec, key, sizeof(Key)));
}

template <typename Key>
constexpr auto last_rank = static_cast<WordFor<Key>>(static_cast<Key>(~Key{}));

// A warp's part of a row.
template <typename Key>
struct Stretch {
    const Key *keys;
    size_t first; // In the row.
    uint32_t length;

    // Calls visit(key, position, is_real) on all lanes together, in order, until is_done().
    template <typename Visit, typename IsDone>
    __device__ void walk(Visit visit, IsDone is_done) const {
        constexpr uint32_t step = loads_per_step<Key> * warp_lanes;
        const uint32_t lane = threadIdx.x % warp_lanes;
        Key loaded[loads_per_step<Key>];
        uint32_t start = 0;
        for (; start + step <= length; start += step) {
            if (is_done()) {
                return;
            }
            const Key *from = keys + start + lane;
            unrolled<loads_per_step<Key>>([&](int k) { loaded[k] = from[k * warp_lanes]; });
            unrolled<loads_per_step<Key>>(
                [&](int k) { visit(loaded[k], start + k * warp_lanes + lane, true); });
        }
        if (start == length || is_done()) {
            return;
        }
        unrolled<loads_per_step<Key>>([&](int k) {
            const uint32_t position = start + k * warp_lanes + lane;
            loaded[k] = position < length ? keys[position] : Key{};
        });
        unrolled<loads_per_step<Key>>([&](int k) {
            const uint32_t position = start + k * warp_lanes + lane;
            if (position - lane < length) {
                visit(loaded[k], position, position < length);
            }
        });
    }
};

// Ranks from `low` to `high`, both included, in bins of equal width.
template <typename Word>
struct Window {
    Word low;
    Word high;

    __device__ int shift() const {
        return greater(64 - __clzll(static_cast<long long>(high - low)) - log_bins, 0);
    }

    __device__ Window bin(int number) const {
        const Word first = low + (static_cast<Word>(number) << shift());
        return {first, first + lesser<Word>((Word{1} << shift()) - 1, high - first)};
    }
};

// What a pass has found among some keys.
template <typename Word, typename Count = size_t>
struct Census {
    Count below = 0;
    Count inside = 0;
    Count missing = 0;
    Word least = ~Word{}; // This and the next are of those inside.
    Word greatest = 0;
    Word successor = ~Word{}; // The least above.

    template <typename OtherCount>
    __device__ void add(const Census<Word, OtherCount> &other) {
        below += other.below;
        inside += other.inside;
        missing += other.missing;
        least = lesser(least, other.least);
        greatest = greater(greatest, other.greatest);
        successor = lesser(successor, other.successor);
    }

    // Adds up each aligned group of `lanes`, in all of them.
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

// Only a quantile needs the missing keys counted, and the successor.
template <typename Key, bool is_for_quantile>
struct Sieve {
    using Word = WordFor<Key>;

    Stretch<Key> stretch;
    Word *list; // Its entries lie a block's width apart.
    Census<Word, uint32_t> census = {};
    bool is_listed = false;

    // Unless the sieve has been reopened, `window` lies within the last one.
    __device__ void sift(const gs_codec &codec, Window<Word> window, uint32_t *bins) {
        const Word width = window.high - window.low;
        const int shift = window.shift();
        const uint32_t listed_count = census.inside;
        census = is_listed
                     ? Census<Word, uint32_t>{census.below, 0, 0, ~Word{}, 0, census.successor}
                     : Census<Word, uint32_t>{};
        // Measured from just above the window, the keys that are not above it wrap round to the
        // top.
        const Word above = window.high + 1;
        Word gap = ~Word{};
        const auto take = [&](Word rank) {
            census.below += rank < window.low;
            if constexpr (is_for_quantile) {
                census.missing += rank == last_rank<Key>;
                gap = lesser<Word>(gap, rank - above);
            }
            if (rank - window.low <= width) {
                atomicAdd(&bins[(rank - window.low) >> shift], 1U);
                if (census.inside < list_length<Word>) {
                    list[census.inside * threads] = rank;
                }
                census.inside++;
                census.least = lesser(census.least, rank);
                census.greatest = greater(census.greatest, rank);
            }
        };
        if (is_listed) {
            for (uint32_t i = 0; i < listed_count; i++) {
                take(list[i * threads]);
            }
        } else {
            stretch.walk(
                [&](Key key, uint32_t /*position*/, bool is_real) {
                    if (is_real) {
                        take(rank_of(codec, key));
                    }
                },
                [] { return false; });
        }
        if (static_cast<Word>(above + gap) > window.high) {
            census.successor = lesser<Word>(census.successor, above + gap);
        }
        is_listed = __all_sync(all_lanes, census.inside <= list_length<Word>);
    }

    __device__ void reopen() {
        is_listed = false;
    }
};

} // namespace gs::select
