// The short cut for a lone row whose sample is in order, or in reverse order. Such a row is
// probably sorted throughout, and then one pass finishes it.
#pragma once

#include <cuda/atomic>

#include "kernels/sort/partition/params.cuh"

namespace gs::partition {

// Writes the result on the assumption that the whole row has the sample's order, and checks that
// assumption on the way. All warps give up soon after one finds keys out of order. The input is
// left intact, so the ordinary sort can then take over.
template <typename Params>
__device__ void copy_in_order(const Params &params, Order order, Agenda &agenda) {
    using Key = typename Params::Key;
    using Word = typename Params::Word;
    // Enough loads in flight to reach the bandwidth.
    constexpr int batch = sizeof(Word) == 4 ? 12 : 6;
    const cuda::atomic_ref<uint32_t, cuda::thread_scope_device> is_out_of_order(
        agenda.is_out_of_order);
    const size_t last = params.row_length - 1;
    const auto source_of = [&](size_t i) {
        return order == Order::ascending ? lesser(i, last) : last - lesser(i, last);
    };

    const size_t warp = (size_t{blockIdx.x} * blockDim.x + thread_index()) / warp_lanes;
    const size_t stride = size_t{gridDim.x} * blockDim.x * batch;
    for (size_t first = warp * warp_lanes * batch; first <= last; first += stride) {
        const auto position_of = [&](int k) { return first + (warp_lanes * k + lane_index()); };
        Key keys[batch + 1];
        Word words[batch] = {};
        unrolled<batch>([&](int k) { keys[k] = params.keys[source_of(position_of(k))]; });
        keys[batch] = params.keys[source_of(first + size_t{warp_lanes} * batch)];
        params.with_values([&](const auto *values) {
            unrolled<batch>([&](int k) { words[k] = values[source_of(position_of(k))]; });
        });
        const bool has_given_up = is_out_of_order.load(cuda::memory_order_relaxed) != 0;
        bool gives_up = false;
        unrolled<batch>([&](int k) {
            const Word word = params.word_of(keys[k], source_of(position_of(k)));
            const Key successor = __shfl_sync(all_lanes, lane_index() == 0 ? keys[k + 1] : keys[k],
                                              (lane_index() + 1) % warp_lanes);
            gives_up |= params.word_of(successor, source_of(position_of(k) + 1)) < word;
            words[k] |= word;
        });
        params.with_result([&](auto *result, auto convert) {
            using Element = std::remove_pointer_t<decltype(result)>;
            unrolled<batch>([&](int k) {
                if (position_of(k) <= last) {
                    result[position_of(k)] = static_cast<Element>(convert(words[k]));
                }
            });
        });
        if (gives_up) {
            is_out_of_order.store(1, cuda::memory_order_relaxed);
        }
        if (__any_sync(all_lanes, gives_up || has_given_up)) {
            return;
        }
    }
}

} // namespace gs::partition
