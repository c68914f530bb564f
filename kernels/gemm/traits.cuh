// What the split product must know of its rows to be exact where NumPy's users count on that, and
// to leave out work that cannot change the result.
//
// The first pass gives each row some *traits*. A tile of an operand has those of all its rows, and
// the traits of two such tiles decide how their product is computed.
#pragma once

#include "kernels/common.cuh"
#include "kernels/gemm/split.h"

namespace gs {

enum Trait : uint8_t {
    not_finite = 1 << 0,
    // It has one non-zero, so each of its results is one product, which needs no tensor core.
    lone = 1 << 1,
    // It has several. Only such a row can have the traits below.
    summed = 1 << 2,
    has_low_halves = 1 << 3,
    whole = 1 << 4, // It holds nothing but whole numbers, as do rows with the last three.
    whole_in_two_halves = 1 << 5,
    whole_of_24_bits = 1 << 6,   // Its largest has one bit more than two halves can hold.
    whole_past_24_bits = 1 << 7, // Its largest is past the range in which sums are exact.
};

// A high half has 11 bits, and a low one adds 11 more and its sign.
constexpr float whole_split_limit = 0x1p23F;
constexpr float whole_sum_limit = 0x1p24F;
// A computed sum from here up is past that limit, even if rounding doubled all its factors.
constexpr float least_huge_sum = 8 * whole_sum_limit;

// Which products of halves a tile needs. Each case has that of the high ones.
enum class Terms : uint8_t { none, high, low_of_a, low_of_b, both_lows, all_four };

class Treatment {
  public:
    __device__ Treatment(const gs_tile_survey &a, const gs_tile_survey &b)
        : a_(traits_of(a)), b_(traits_of(b)) {}

    // If so, the whole tile is left to multiply-adds.
    __device__ bool is_declined() const {
        return either_is(not_finite) || (both_are(whole) && either_is(whole_of_24_bits));
    }

    __device__ Terms terms() const {
        if (is_declined() || !both_are(summed)) {
            return Terms::none;
        }
        if (both_are(has_low_halves)) {
            return both_are(whole_in_two_halves) ? Terms::all_four : Terms::both_lows;
        }
        if (either_is(has_low_halves)) {
            return a_ & has_low_halves ? Terms::low_of_a : Terms::low_of_b;
        }
        return Terms::high;
    }

    __device__ bool has_lone_rows() const {
        return either_is(lone);
    }

    // Huge whole numbers mostly give huge sums, which need not be exact. The others must be found.
    __device__ bool distrusts_small_sums() const {
        return both_are(whole) && either_is(whole_past_24_bits);
    }

  private:
    __device__ static unsigned traits_of(const gs_tile_survey &survey) {
        const uint2 words = *reinterpret_cast<const uint2 *>(survey.traits);
        unsigned traits = words.x | words.y;
        traits |= traits >> 16;
        return traits | traits >> 8;
    }

    __device__ bool either_is(Trait trait) const {
        return (a_ | b_) & trait;
    }

    __device__ bool both_are(Trait trait) const {
        return a_ & b_ & trait;
    }

    unsigned a_, b_;
};

} // namespace gs
