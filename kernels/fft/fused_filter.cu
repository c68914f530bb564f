// The fused kernel that filters. A group transforms a frame, multiplies it by the response and
// transforms it back, and the spectrum never leaves its registers.
//
// This is overlap-save: frames overlap on the way in, and each drops the samples that the circular
// convolution has spoiled. Groups then have nothing to add to each other's results.
#include "kernels/fft/front_end.cuh"

namespace gs {
namespace {

// Two transforms for each frame repay the cost of the twiddles soon.
constexpr size_t sequence_length = 4;
// With more threads on a multiprocessor, the two transforms spill on most cards, and gain nothing
// on Hopper.
constexpr int resident_threads = 512;

struct Params {
    FrontEnd front;
    Sequences sequences;
    gs_response response;
    gs_signal to;
};

// Leaves the conjugate of the product, ready for a forward transform to act as the inverse one.
template <int length>
__device__ __forceinline__ void respond(const GroupFft<length> &fft, int member, bool is_complex,
                                        const float2 *response, Values &values) {
    constexpr int half = values_per_thread / 2;
    constexpr int group_size = Group<length>::size;
    const auto filtered = [&](float2 value, int bin) {
        return conjugate(value * __ldg(response + bin));
    };
    if (is_complex) {
        unrolled<values_per_thread>(
            [&](int k) { values[k] = filtered(values[k], member + k * group_size); });
        return;
    }
    const float2 middle = filtered(fft.untangle(values), length / 2);
    unrolled<half>([&](int k) {
        values[k] = filtered(values[k], member + k * group_size);
        values[half + k] = filtered(values[half + k], length - member - k * group_size);
    });
    fft.tangle(values, middle);
}

// Stores the conjugates of the frame's parts from `kept.low` up to `kept.high`. `to` is where its
// part 0 would go.
template <int length>
__device__ __forceinline__ void store(float *to, Range<int> kept, const Values &values) {
    const Group<length> group;
    if (Vector<float, 2>::fits(to) && kept.high == 2 * length) {
        unrolled<values_per_thread>([&](int k) {
            if (group.position(k) >= kept.low) {
                *reinterpret_cast<float2 *>(to + group.position(k)) = conjugate(values[k]);
            }
        });
        return;
    }
    unrolled<2 * values_per_thread>([&](int k) {
        if (const int at = group.position(k / 2) + k % 2; at >= kept.low && at < kept.high) {
            to[at] = k % 2 == 0 ? values[k / 2].x : -values[k / 2].y;
        }
    });
}

template <int length, int threads = threads_for(length)>
__global__ void __launch_bounds__(threads, resident_threads / threads)
    filter_frames(const __grid_constant__ Params params) {
    using Fft = GroupFft<length>;
    __shared__ float2 exchanges[Group<length>::per_block][Fft::shared_values];
    __shared__ float2 warp_sums[threads / warp_lanes];
    const Group<length> group;
    const Sequence sequence = params.sequences[group.number()];
    FrameReader<length> reader(params.front, group, sequence);
    const Fft fft(exchanges[group.index], group.member);

    const bool is_complex = params.to.is_complex;
    const auto *response = reinterpret_cast<const float2 *>(params.response.data +
                                                            static_cast<ptrdiff_t>(sequence.row) *
                                                                params.response.row_stride_bytes);
    const auto hop = static_cast<int>(params.front.hop_parts);
    const int skip = 2 * length - hop;
    const int turn_count = group.per_block == 1 ? sequence.count : params.sequences.length;
    for (int turn = 0; turn < turn_count; turn++) {
        Values values;
        reader.read(values, turn + 1 < sequence.count, warp_sums);
        fft.transform(values);
        respond(fft, group.member, is_complex, response, values);
        Fft::sync();
        fft.transform(values);
        if (turn < sequence.count) {
            const size_t first = (sequence.first + turn) * hop;
            const size_t count = lesser<size_t>((params.to.row_length << is_complex) - first, hop);
            store<length>(row_at<float>(params.to, sequence.row) + first - skip,
                          {skip, skip + static_cast<int>(count)}, values);
        }
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_fused_filter(const gs_signal *to, const gs_frames *frames,
                                   const gs_response *response, cudaStream_t stream) {
    using namespace gs;
    const float gain = to->is_complex ? 1.0F : 0.5F; // GroupFft::untangle doubles its result.
    const Params params = {FrontEnd(*frames, {gain, gain}),
                           {frames->row_count, frames->frames_per_row, sequence_length},
                           *response,
                           *to};
    return with_length(static_cast<size_t>(params.front.part_count / 2), [&](auto constant) {
        constexpr int length = decltype(constant)::value;
        return launch_kernel(filter_frames<length>, params.sequences.grid<length>(), stream,
                             params);
    });
}
