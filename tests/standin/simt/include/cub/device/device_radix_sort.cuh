// CUB's device-wide sort of whole unsigned words. It runs late, and clobbers all that it may.
#pragma once

#include <algorithm>

#include "tests/standin/simt/dialect.h"

namespace cub {

class DeviceRadixSort {
  public:
    template <typename Key>
    static cudaError_t SortKeys(void *scratch, size_t &scratch_bytes, const Key *from, Key *to,
                                size_t count, int begin_bit, int end_bit, cudaStream_t stream) {
        standin_require(begin_bit == 0 && end_bit == 8 * sizeof(Key), "a sort of part of a word");
        return queue(scratch, scratch_bytes, count * sizeof(Key), stream,
                     [=] { std::sort(to, std::copy_n(from, count, to)); });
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
