// CUB's device-wide sorts of whole unsigned words. They run late, and clobber all that they may.
#pragma once

#include <algorithm>
#include <vector>

#include "tests/standin/simt/dialect.h"

namespace cub {

template <typename T>
struct DoubleBuffer {
    T *buffers[2];
    int selector = 0;

    DoubleBuffer(T *current, T *alternate) : buffers{current, alternate} {}

    T *Current() const {
        return buffers[selector];
    }

    T *Alternate() const {
        return buffers[1 - selector];
    }
};

class DeviceRadixSort {
  public:
    template <typename Key>
    static cudaError_t SortKeys(void *scratch, size_t &scratch_bytes, const Key *from, Key *to,
                                size_t count, int begin_bit, int end_bit, cudaStream_t stream) {
        standin_require(begin_bit == 0 && end_bit == 8 * sizeof(Key), "a sort of part of a word");
        return queue(scratch, scratch_bytes, count * sizeof(Key), stream,
                     [=] { std::sort(to, std::copy_n(from, count, to)); });
    }

    template <typename Key, typename Value>
    static cudaError_t SortPairs(void *scratch, size_t &scratch_bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, size_t count, int begin_bit,
                                 int end_bit, cudaStream_t stream) {
        standin_require(begin_bit == 0 && end_bit == 8 * sizeof(Key), "a sort of part of a word");
        const Key *from_keys = keys.Current();
        const Value *from_values = values.Current();
        // There is a pass for each byte, and each ends in the other buffer.
        keys.selector ^= sizeof(Key) % 2;
        values.selector ^= sizeof(Key) % 2;
        return queue(scratch, scratch_bytes, 0, stream, [=] {
            std::vector<std::pair<Key, Value>> pairs(count);
            for (size_t i = 0; i < count; i++) {
                pairs[i] = {from_keys[i], from_values[i]};
            }
            std::ranges::stable_sort(pairs, {}, &std::pair<Key, Value>::first);
            for (size_t i = 0; i < count; i++) {
                keys.Current()[i] = pairs[i].first;
                values.Current()[i] = pairs[i].second;
            }
            std::memset(keys.Alternate(), STANDIN_POISON, count * sizeof(Key));
            std::memset(values.Alternate(), STANDIN_POISON, count * sizeof(Value));
        });
    }

  private:
    static constexpr size_t histogram_bytes = 4096;

    template <typename Sort>
    static cudaError_t queue(void *scratch, size_t &scratch_bytes, size_t spare_bytes,
                             cudaStream_t stream, Sort sort) {
        const size_t needed_bytes = histogram_bytes + spare_bytes;
        if (!scratch) {
            scratch_bytes = needed_bytes;
            return cudaSuccess;
        }
        if (scratch_bytes < needed_bytes) {
            return cudaErrorInvalidValue;
        }
        standin_require_device_memory(scratch, scratch_bytes);
        const auto step = [=] {
            std::memset(scratch, STANDIN_POISON, needed_bytes);
            sort();
        };
        const auto run = [](const void *queued) { (*static_cast<decltype(&step)>(queued))(); };
        return standin_enqueue(stream, run, &step, sizeof step);
    }
};

} // namespace cub
