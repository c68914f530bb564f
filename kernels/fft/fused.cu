// The fused kernel that takes frames from raw samples to spectra or powers. It is compiled with and
// without powers, which a group sums in registers.
#include "kernels/fft/front_end.cuh"

namespace gs {
namespace {

// Returns the frames in a sequence when powers are not summed. Two frames repay the cost of the
// twiddles, or four where a multiprocessor has too few blocks to hide a block's start. Groups that
// share a warp take only one, so that they write neighbouring spectra at the same time; otherwise
// the ends of the spectra would reach memory as partial sectors.
constexpr size_t unsummed_sequence_length(size_t pair_count) {
    if (pair_count < size_t{warp_lanes} * values_per_thread) {
        return 1;
    }
    return pair_count > size_t{min_threads_per_block} * values_per_thread ? 4 : 2;
}

struct Params {
    FrontEnd front;
    Sequences sequences;
    gs_fused_result result;

    __device__ bool is_complex() const {
        return front.frames.front.is_complex;
    }
};

__device__ inline float2 mirrored(float2 value) {
    return conjugate(value);
}

__device__ inline float mirrored(float power) {
    return power;
}

// Stores a frame's complex values or powers, which are in the order that GroupFft leaves them in.
template <int length, typename Bin>
__device__ __forceinline__ void store(const Params &params, size_t frame,
                                      const Bin (&bins)[values_per_thread], Bin middle) {
    constexpr int half = values_per_thread / 2;
    constexpr int group_size = Group<length>::size;
    const int member = Group<length>().member;
    auto *to = static_cast<Bin *>(params.result.data);
    if (params.is_complex()) {
        to += frame * length;
        unrolled<values_per_thread>([&](int k) { to[member + k * group_size] = bins[k]; });
        return;
    }
    const auto each_bin = [&](auto put) {
        unrolled<half>([&](int k) {
            const bool has_mirror = k > 0 || member > 0;
            put(member + k * group_size, bins[k], has_mirror);
            put(length - member - k * group_size, bins[half + k], has_mirror);
        });
        if (member == 0) {
            put(length / 2, middle, true);
        }
    };
    if (params.result.is_one_sided) {
        to += frame * (length + 1);
        each_bin([&](int bin, Bin value, bool /*has_mirror*/) { to[bin] = value; });
    } else {
        to += frame * 2 * length;
        each_bin([&](int bin, Bin value, bool has_mirror) {
            to[bin] = value;
            if (has_mirror) {
                to[2 * length - bin] = mirrored(value);
            }
        });
    }
}

// A thread's sums of powers.
struct Powers {
    float bins[values_per_thread] = {};
    float middle = 0;

    __device__ __forceinline__ void add(const Values &values, float2 middle_value) {
        const auto add_one = [](float &sum, float2 value) {
            sum = fmaf(value.x, value.x, fmaf(value.y, value.y, sum));
        };
        unrolled<values_per_thread>([&](int k) { add_one(bins[k], values[k]); });
        add_one(middle, middle_value);
    }

    // The first and the last bin, which member 0 holds, are their own mirror images.
    __device__ __forceinline__ void finish(const gs_fused_result &result, int member) {
        if (result.is_one_sided) {
            unrolled<values_per_thread>(
                [&](int k) { bins[k] *= k % (values_per_thread / 2) == 0 && member == 0 ? 1 : 2; });
            middle *= 2;
        }
        if (result.is_in_decibels) {
            unrolled<values_per_thread>([&](int k) { bins[k] = decibels_of(bins[k]); });
            middle = decibels_of(middle);
        }
    }
};

template <int length, bool is_power, int threads = threads_for(length)>
__global__ void __launch_bounds__(threads, blocks_for(threads))
    transform_frames(const __grid_constant__ Params params) {
    using Fft = GroupFft<length>;
    __shared__ float2 exchanges[Group<length>::per_block][Fft::shared_values];
    __shared__ float2 warp_sums[threads / warp_lanes];
    const Group<length> group;
    const Sequence sequence = params.sequences[group.number()];
    FrameReader<length> reader(params.front, group, sequence);
    const Fft fft(exchanges[group.index], group.member);

    const bool sums = params.result.frames_per_sum > 1;
    size_t destination =
        sums ? group.number() : sequence.row * params.sequences.frames_per_row + sequence.first;
    const int turn_count = group.per_block == 1 ? sequence.count : params.sequences.length;
    Powers powers;
    for (int turn = 0; turn < turn_count; turn++) {
        Values values;
        reader.read(values, turn + 1 < sequence.count, warp_sums);
        fft.transform(values);
        const float2 middle = params.is_complex() ? float2{} : fft.untangle(values);
        if constexpr (is_power) {
            powers.add(values, middle);
            if (sums ? turn + 1 == sequence.count : turn < sequence.count) {
                powers.finish(params.result, group.member);
                store<length>(params, destination++, powers.bins, powers.middle);
                powers = {};
            }
        } else if (turn < sequence.count) {
            if (params.result.is_inverse) {
                unrolled<values_per_thread>([&](int k) { values[k] = conjugate(values[k]); });
            }
            store<length>(params, destination++, values, middle);
        }
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_fused(const gs_fused_result *to, const gs_frames *frames,
                            cudaStream_t stream) {
    using namespace gs;
    // GroupFft::untangle doubles its result, so real samples are halved. An inverse transform is a
    // forward transform between two conjugations.
    const float gain = frames->front.is_complex ? 1.0F : 0.5F;
    FrontEnd front(*frames, {gain, to->is_inverse ? -gain : gain});
    const size_t pair_count = frames->padded_length * gs_part_count(&frames->front) / 2;
    const bool sums = to->frames_per_sum > 1;
    const size_t sequence_length = sums ? to->frames_per_sum : unsummed_sequence_length(pair_count);
    Params params = {front, {frames->row_count, frames->frames_per_row, sequence_length}, *to};
    // With one frame in each row, the rows are treated as the frames of one row, so that a sequence
    // can take several.
    if (frames->frames_per_row == 1 && !sums && frames->start == 0 && front.whole_starts > 0) {
        params.front.whole_starts = SIZE_MAX;
        params.front.hop_parts = frames->row_stride_bytes / front.part_bytes;
        params.sequences = {1, frames->row_count, sequence_length};
    }
    return with_length(pair_count, [&](auto constant) {
        constexpr int length = decltype(constant)::value;
        const auto kernel =
            to->is_power ? transform_frames<length, true> : transform_frames<length, false>;
        return launch_kernel(kernel, params.sequences.grid<length>(), stream, params);
    });
}
