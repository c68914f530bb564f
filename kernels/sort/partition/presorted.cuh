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
    constexpr int batch = Params::may_carry_values ? 5 : 48 / sizeof(Word);
    const cuda::atomic_ref<uint32_t, cuda::thread_scope_device> is_out_of_order(
        agenda.is_out_of_order);
    const size_t last = params.row_length - 1;
    const auto source_of = [&](size_t i) {
        return order == Order::ascending ? lesser(i, last) : last - lesser(i, last);
    };

    const size_t warp = (size_t{blockIdx.x} * thread_count() + thread_index()) / warp_lanes;
    const size_t stride = size_t{block_count()} * blockDim.x * batch;
    for (size_t first = warp * warp_lanes * batch; first <= last; first += stride) {
        const auto position_of = [&](int k) { return first + (warp_lanes * k + lane_index()); };
        Key codes[batch + 1];
        uint64_t carried[batch] = {};
        unrolled<batch>([&](int k) { codes[k] = params.keys[source_of(position_of(k))]; });
        codes[batch] = params.keys[source_of(first + size_t{warp_lanes} * batch)];
        params.with_values([&](const auto *values) {
            unrolled<batch>([&](int k) { carried[k] = values[source_of(position_of(k))]; });
        });
        const bool has_given_up = is_out_of_order.load(cuda::memory_order_relaxed) != 0;
        unrolled<batch + 1>([&](int k) { codes[k] = params.code_of(codes[k]); });

        // To reverse equal keys would reverse their indices too.
        const bool forbids_ties = Params::has_indices && order == Order::descending;
        bool gives_up = false;
        unrolled<batch>([&](int k) {
            const Key next = __shfl_sync(all_lanes, lane_index() == 0 ? codes[k + 1] : codes[k],
                                         (lane_index() + 1) % warp_lanes);
            gives_up |=
                next < codes[k] || (forbids_ties && next == codes[k] && position_of(k) < last);
        });
        params.with_result(params.result, Place::input, [&](auto *result, auto convert) {
            using Element = std::remove_pointer_t<decltype(result)>;
            unrolled<batch>([&](int k) {
                const Word word = params.word_from(codes[k], source_of(position_of(k)));
                if (position_of(k) <= last) {
                    result[position_of(k)] =
                        static_cast<Element>(convert(word | static_cast<Word>(carried[k])));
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
