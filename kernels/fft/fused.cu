// The fused kernel, which takes frames from raw samples to spectra or powers.
//
// A *group* of threads transforms one frame at a time, and works through a *sequence* of
// neighbouring frames. The group therefore computes its twiddles only once, finds overlapping
// samples in the cache, and can sum powers in registers.
//
// A real frame is read as half as many complex values, so real and complex frames share one kernel.
// The kernel is compiled for each length, with and without powers. Every other option is a branch
// that all threads take the same way.
#include "kernels/fft/fused.h"

#include "kernels/architectures.cuh"
#include "kernels/block.cuh"
#include "kernels/fft/group_fft.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

// Returns the frames in a sequence when powers are not summed. Four frames repay the cost of the
// twiddles. Groups that share a warp take only one, so that they write neighbouring spectra at the
// same time; otherwise the ends of the spectra would reach memory as partial sectors.
constexpr size_t unsummed_sequence_length(size_t pair_count) {
    return pair_count < size_t{warp_lanes} * values_per_thread ? 1 : 4;
}

// Blocks are small so that few groups share a barrier, but keep a warp for each of a
// multiprocessor's four schedulers.
constexpr int min_threads_per_block = 128;

template <bool is_power>
constexpr int resident_threads =
    is_power ? compiled_architecture.power_threads : compiled_architecture.spectrum_threads;

constexpr int threads_for(int length) {
    return greater(length / values_per_thread, min_threads_per_block);
}

struct Params {
    gs_frames frames;
    gs_fused_result result;
    Level<float> offset;
    ptrdiff_t hop_bytes;
    int part_count;      // The parts in a frame before it is padded.
    float2 gains;        // Factors for the two parts of each value that is loaded.
    int sequence_length; // The most frames that a group takes.
    Divisor sequences_per_row;
};

template <typename Visit>
__device__ __forceinline__ void with_part(gs_part_type type, Visit visit) {
    if (type == GS_INT16) {
        visit(int16_t{});
    } else if (type == GS_UINT16) {
        visit(uint16_t{});
    } else if (type == GS_INT8) {
        visit(int8_t{});
    } else if (type == GS_UINT8) {
        visit(uint8_t{});
    } else {
        visit(float{});
    }
}

// One thread's share of the steps that its group takes for a frame.
template <int length>
struct Member {
    using Fft = GroupFft<length>;
    static constexpr int group_size = Fft::group_size;

    const Params &params;
    int index;

    __device__ bool is_complex() const {
        return params.frames.front.is_complex;
    }
    __device__ bool detrends() const {
        return params.frames.front.detrend == GS_REMOVE_MEAN;
    }
    __device__ bool is_padded() const {
        return params.part_count < 2 * length;
    }

    // Returns where the first part of this thread's value k lies in the frame.
    __device__ int position(int k) const {
        return 2 * (index + k * group_size);
    }

    // Loads this thread's values, subtracts the coarse level, and pads with zeros.
    template <typename Part>
    __device__ __forceinline__ void load(const Part *parts, Values &values) const {
        using Pair = Vector<Part, 2>;
        float2 level = {params.offset.coarse[0], params.offset.coarse[1]};
        if (detrends()) {
            const Part *pivot = parts + pivot_position(params.frames);
            level = {static_cast<float>(pivot[0]), static_cast<float>(pivot[is_complex()])};
        }
        if (!is_padded() && Pair::fits(parts)) {
            unrolled<values_per_thread>([&](int k) {
                const Pair pair = *reinterpret_cast<const Pair *>(parts + position(k));
                values[k] =
                    float2{static_cast<float>(pair.at[0]), static_cast<float>(pair.at[1])} - level;
            });
            return;
        }
        const auto part = [&](int at, float its_level) {
            return at < params.part_count ? static_cast<float>(parts[at]) - its_level : 0;
        };
        unrolled<values_per_thread>([&](int k) {
            values[k] = {part(position(k), level.x), part(position(k) + 1, level.y)};
        });
    }

    // Returns the level that remains to be subtracted: the mean of the values, or else the fine
    // part of the offset. It also synchronises the group, as GroupFft requires between frames.
    __device__ __forceinline__ float2 fine_level(const Values &values, float2 *warp_sums) const {
        if (!detrends()) {
            Fft::sync();
            return {params.offset.fine[0], params.offset.fine[1]};
        }
        float2 sum = values[0];
        unrolled<values_per_thread - 1>([&](int k) { sum = sum + values[k + 1]; });
        constexpr int lanes = lesser(group_size, warp_lanes);
        if (is_complex()) {
            sum = {warp_sum<lanes>(sum.x), warp_sum<lanes>(sum.y)};
        } else {
            sum.x = sum.y = warp_sum<lanes>(sum.x + sum.y);
        }
        if (group_size > warp_lanes && index % warp_lanes == 0) {
            warp_sums[index / warp_lanes] = sum;
        }
        Fft::sync();
        if constexpr (group_size > warp_lanes) {
            sum = warp_sums[0];
            unrolled<group_size / warp_lanes - 1>([&](int k) { sum = sum + warp_sums[k + 1]; });
        }
        const float share = __frcp_rn(static_cast<float>(params.part_count >> is_complex()));
        return {sum.x * share, sum.y * share};
    }

    __device__ __forceinline__ void weigh(Values &values, float2 level) const {
        const auto *window = static_cast<const float *>(params.frames.front.window);
        const auto scale = static_cast<float>(params.frames.front.scale);
        const float2 gains = params.gains;
        const auto apply = [&](auto weights_at) {
            unrolled<values_per_thread>([&](int k) {
                const float2 weights = weights_at(position(k));
                values[k] = {fmaf(values[k].x, gains.x, -level.x * gains.x) * weights.x,
                             fmaf(values[k].y, gains.y, -level.y * gains.y) * weights.y};
            });
        };
        if (is_padded()) {
            const auto weight = [&](int at) {
                if (at >= params.part_count) {
                    return 0.0F;
                }
                return window ? __ldg(window + at) : scale;
            };
            apply([&](int at) { return float2{weight(at), weight(at + 1)}; });
        } else if (window) {
            apply([&](int at) { return __ldg(reinterpret_cast<const float2 *>(window + at)); });
        } else {
            apply([&](int) { return float2{scale, scale}; });
        }
    }

    __device__ int bin_count() const {
        const int real_count = params.result.is_one_sided ? length + 1 : 2 * length;
        return is_complex() ? length : real_count;
    }

    // Stores a frame's complex values or powers, which are in the order that GroupFft leaves them
    // in.
    template <typename Bin>
    __device__ __forceinline__ void store(size_t frame, const Bin (&bins)[values_per_thread],
                                          Bin middle) const {
        constexpr int half = values_per_thread / 2;
        Bin *to = static_cast<Bin *>(params.result.data) + frame * bin_count();
        if (is_complex()) {
            unrolled<values_per_thread>([&](int k) { to[index + k * group_size] = bins[k]; });
            return;
        }
        const auto each_bin = [&](auto put) {
            unrolled<half>([&](int k) {
                const bool has_mirror = k > 0 || index > 0;
                put(index + k * group_size, bins[k], has_mirror);
                put(length - index - k * group_size, bins[half + k], has_mirror);
            });
            if (index == 0) {
                put(length / 2, middle, true);
            }
        };
        if (params.result.is_one_sided) {
            each_bin(
                [&](int bin, Bin value, bool has_mirror) { to[bin] = folded(value, has_mirror); });
        } else {
            each_bin([&](int bin, Bin value, bool has_mirror) {
                to[bin] = value;
                if (has_mirror) {
                    to[2 * length - bin] = mirrored(value);
                }
            });
        }
    }

    __device__ static float2 mirrored(float2 value) {
        return conjugate(value);
    }
    __device__ static float mirrored(float power) {
        return power;
    }
    __device__ static float2 folded(float2 value, bool /*has_mirror*/) {
        return value;
    }
    __device__ static float folded(float power, bool has_mirror) {
        return has_mirror ? 2 * power : power;
    }
};

__device__ inline void add_power(float &sum, float2 value) {
    sum = fmaf(value.x, value.x, fmaf(value.y, value.y, sum));
}

template <int length, bool is_power, int threads = threads_for(length)>
__global__ void __launch_bounds__(threads, resident_threads<is_power> / threads)
    transform_frames(const __grid_constant__ Params params) {
    using Fft = GroupFft<length>;
    constexpr int group_count = threads / Fft::group_size;
    __shared__ float2 exchanges[group_count][Fft::shared_values];
    __shared__ float2 warp_sums[threads / warp_lanes];
    const int group = static_cast<int>(threadIdx.x) / Fft::group_size;
    const Member<length> member = {params, static_cast<int>(threadIdx.x % Fft::group_size)};
    const Fft fft(exchanges[group], member.index);

    // A group that has no frames left repeats one and stores nothing, so that it meets every
    // barrier.
    const gs_frames &frames = params.frames;
    const size_t sequence = size_t{blockIdx.x} * group_count + group;
    const auto [row, place] = params.sequences_per_row.divide(sequence);
    const size_t first = place * params.sequence_length;
    const bool is_live = row < frames.row_count;
    const int count = is_live ? static_cast<int>(lesser<size_t>(frames.frames_per_row - first,
                                                                params.sequence_length))
                              : 0;
    const char *start = frames.data;
    if (is_live) {
        start += static_cast<ptrdiff_t>(row) * frames.row_stride_bytes +
                 static_cast<ptrdiff_t>(first) * params.hop_bytes;
    }
    const bool sums = params.result.frames_per_sum > 1;
    size_t destination = sums ? sequence : row * frames.frames_per_row + first;

    float powers[values_per_thread] = {};
    float middle_power = 0;
    for (int turn = 0; turn < (group_count == 1 ? count : params.sequence_length); turn++) {
        Values values;
        with_part(frames.front.type, [&](auto part) {
            member.load(reinterpret_cast<const decltype(part) *>(start), values);
        });
        start += turn + 1 < count ? params.hop_bytes : 0;
        member.weigh(values,
                     member.fine_level(values, warp_sums + group * Fft::group_size / warp_lanes));
        fft.transform(values);
        const float2 middle = member.is_complex() ? float2{} : fft.untangle(values);
        if constexpr (is_power) {
            unrolled<values_per_thread>([&](int k) { add_power(powers[k], values[k]); });
            add_power(middle_power, middle);
            if (sums ? turn + 1 == count : turn < count) {
                member.store(destination++, powers, middle_power);
                unrolled<values_per_thread>([&](int k) { powers[k] = 0; });
                middle_power = 0;
            }
        } else if (turn < count) {
            if (params.result.is_inverse) {
                unrolled<values_per_thread>([&](int k) { values[k] = conjugate(values[k]); });
            }
            member.store(destination++, values, middle);
        }
    }
}

template <int length = GS_FUSED_MIN_PAIRS>
cudaError_t launch(const Params &params, size_t pair_count, cudaStream_t stream) {
    if constexpr (length < GS_FUSED_MAX_PAIRS) {
        if (pair_count > length) {
            return launch<2 * length>(params, pair_count, stream);
        }
    }
    const size_t group_count = params.frames.row_count * params.sequences_per_row.value;
    const size_t blocks =
        ceil_div<size_t>(group_count * GroupFft<length>::group_size, threads_for(length));
    const auto kernel =
        params.result.is_power ? transform_frames<length, true> : transform_frames<length, false>;
    return launch_kernel(kernel, {static_cast<unsigned>(blocks), threads_for(length)}, stream,
                         params);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_fused(const gs_fused_result *to, const gs_frames *frames,
                            cudaStream_t stream) {
    using namespace gs;
    const gs_front_end &front = frames->front;
    size_t part_bytes = 0;
    (void)with_types(front, [&](auto /*real*/, auto part) {
        part_bytes = sizeof part;
        return cudaSuccess;
    });
    auto hop_bytes = static_cast<ptrdiff_t>(frames->hop * gs_part_count(&front) * part_bytes);
    gs_frames regrouped = *frames;
    // With one frame in each row and no sums, the rows are treated as the frames of one row, so
    // that a sequence can take several.
    if (frames->frames_per_row == 1 && to->frames_per_sum == 1) {
        regrouped.frames_per_row = frames->row_count;
        regrouped.row_count = 1;
        hop_bytes = frames->row_stride_bytes;
    }
    const size_t pair_count = frames->padded_length * gs_part_count(&front) / 2;
    const size_t sequence_length = to->frames_per_sum > 1
                                       ? to->frames_per_sum
                                       : lesser(unsummed_sequence_length(pair_count),
                                                greater<size_t>(regrouped.frames_per_row, 1));
    // GroupFft::untangle doubles its result, so real samples are halved. An inverse transform is a
    // forward transform between two conjugations.
    const float gain = front.is_complex ? 1.0F : 0.5F;
    const float2 gains = {gain, to->is_inverse ? -gain : gain};
    const Params params = {
        .frames = regrouped,
        .result = *to,
        .offset = Level<float>::of_offsets(front),
        .hop_bytes = hop_bytes,
        .part_count = static_cast<int>(frames->length * gs_part_count(&front)),
        .gains = gains,
        .sequence_length = static_cast<int>(sequence_length),
        .sequences_per_row = Divisor(ceil_div(regrouped.frames_per_row, sequence_length)),
    };
    return launch(params, pair_count, stream);
}
