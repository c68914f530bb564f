// What the kernels on series share: raising an alarm, and reading text a word at a time.
#pragma once

#include "kernels/indexing.cuh"
#include "kernels/tables/series.h"

namespace gs {

constexpr unsigned word_bytes = 8;

__device__ inline void raise_alarm(const gs_alarm &alarm) {
    auto *word = reinterpret_cast<Counter *>(alarm.word);
    if (__ldcg(word) < alarm.cause) { // Every row may be at fault, and a read is cheaper.
        atomicMax(word, alarm.cause);
    }
}

// Returns the `count` bytes at `text`, from 1 to 8, with the first byte lowest and zeros above the
// last. It reads only the aligned words that hold those bytes.
__device__ inline uint64_t load_text(const char *text, size_t count) {
    const unsigned skew = reinterpret_cast<uintptr_t>(text) % word_bytes;
    const auto *words = reinterpret_cast<const uint64_t *>(text - skew);
    uint64_t bytes = words[0] >> 8 * skew;
    if (skew + count > word_bytes) {
        bytes |= words[1] << (64 - 8 * skew);
    }
    return bytes & UINT64_MAX >> (64 - 8 * count);
}

// Returns the least i from `first` on for which `is_past(i)`. That must hold from some i up to
// `last`, and for no i before.
template <typename IsPast>
__device__ size_t first_where(size_t first, size_t last, IsPast is_past) {
    while (first < last) {
        const size_t middle = (first + last) / 2;
        if (is_past(middle)) {
            last = middle;
        } else {
            first = middle + 1;
        }
    }
    return first;
}

} // namespace gs
