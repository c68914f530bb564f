// The fused kernel that takes spectra back to a signal, by overlap-add.
//
// A group owns a sequence of hops of the signal, and transforms each frame that reaches into them.
// It adds what earlier frames have left in shared memory. The first hop of that sum is complete,
// and goes from the registers to the signal; the rest goes back to shared memory, one hop earlier.
//
// The few frames that straddle two sequences are transformed by both groups, which is cheaper than
// atomics and gives the same bits however the rows are cut.
#include "kernels/fft/groups.cuh"
#include "kernels/fft/parts.cuh"
#include "kernels/gpu.cuh"

namespace gs {
namespace {

// It bounds the time of one block, and keeps a sequence's length an int.
constexpr size_t max_sequence_length = 4096;

struct Params {
    gs_frames spectra;
    gs_signal to;
    gs_overlap overlap;
    Sequences sequences; // Of hops, from `first_hop` on.
    size_t first_hop;
    int depth;
};

// Leaves the conjugate of a spectrum, ready for a forward transform to act as the inverse one.
template <int length>
__device__ __forceinline__ void load(const GroupFft<length> &fft, int member, bool is_complex,
                                     const float2 *spectrum, Values &values) {
    constexpr int half = values_per_thread / 2;
    constexpr int group_size = Group<length>::size;
    const auto bin = [&](int at) { return conjugate(spectrum[at]); };
    if (is_complex) {
        unrolled<values_per_thread>([&](int k) { values[k] = bin(member + k * group_size); });
        return;
    }
    unrolled<half>([&](int k) {
        values[k] = bin(member + k * group_size);
        values[half + k] = bin(length - member - k * group_size);
    });
    if (member == 0) { // A real signal has nothing in these, and NumPy ignores what is there.
        values[0].y = values[half].y = 0;
    }
    fft.tangle(values, bin(length / 2));
}

// Weights a frame, or drops it unless it `exists`, and adds the sums that were carried to it.
template <int length>
__device__ __forceinline__ void add_carry(const Params &params, bool exists, const float2 *carry,
                                          Values &values) {
    const Group<length> group;
    const int part_count =
        exists ? static_cast<int>(params.overlap.length) << params.to.is_complex : 0;
    if (part_count < 2 * length) {
        unrolled<values_per_thread>([&](int k) {
            values[k] = {group.position(k) < part_count ? values[k].x : 0,
                         group.position(k) + 1 < part_count ? values[k].y : 0};
        });
    }
    const auto *weights = static_cast<const float2 *>(params.overlap.weights);
    unrolled<values_per_thread>([&](int k) {
        const int pair = group.member + k * group.size;
        const float2 weight = __ldg(weights + pair);
        const float2 sum = carry[pair];
        values[k] = {fmaf(values[k].x, weight.x, sum.x), fmaf(-values[k].y, weight.y, sum.y)};
    });
}

// Stores the first hop of the sums, as far as it lies within the signal.
template <int length>
__device__ __forceinline__ void store_hop(const Params &params, size_t row, size_t hop_number,
                                          const Values &sums) {
    const Group<length> group;
    const gs_overlap &overlap = params.overlap;
    const int shift = params.to.is_complex ? 1 : 0;
    const int hop_parts = static_cast<int>(overlap.hop) << shift;
    const auto first = static_cast<ptrdiff_t>((hop_number * overlap.hop - overlap.start) << shift);
    const auto left = static_cast<ptrdiff_t>(params.to.row_length << shift) - first;
    float *to = row_at<float>(params.to, row) + first;
    const float *gains = static_cast<const float *>(overlap.gains) +
                         (gs_gains_of_hop(&overlap, params.depth, hop_number) << shift);
    if (first >= 0 && left >= hop_parts && hop_parts % 2 == 0 && Vector<float, 2>::fits(to)) {
        unrolled<values_per_thread>([&](int k) {
            if (const int at = group.position(k); at < hop_parts) {
                const float2 gain = __ldg(reinterpret_cast<const float2 *>(gains + at));
                *reinterpret_cast<float2 *>(to + at) = {sums[k].x * gain.x, sums[k].y * gain.y};
            }
        });
        return;
    }
    const auto low = static_cast<int>(greater<ptrdiff_t>(-first, 0));
    const auto high = static_cast<int>(lesser<ptrdiff_t>(left, hop_parts));
    unrolled<2 * values_per_thread>([&](int k) {
        if (const int at = group.position(k / 2) + k % 2; at >= low && at < high) {
            to[at] = (k % 2 == 0 ? sums[k / 2].x : sums[k / 2].y) * __ldg(gains + at);
        }
    });
}

// Keeps the sums after the first hop. The last hop of `carry` is never written, and stays zero.
template <int length>
__device__ __forceinline__ void carry_on(const Params &params, const Values &sums, float2 *carry) {
    const Group<length> group;
    const int hop_parts = static_cast<int>(params.overlap.hop) << params.to.is_complex;
    if (hop_parts % 2 == 0) {
        unrolled<values_per_thread>([&](int k) {
            if (const int pair = group.member + k * group.size - hop_parts / 2; pair >= 0) {
                carry[pair] = sums[k];
            }
        });
        return;
    }
    unrolled<2 * values_per_thread>([&](int k) {
        if (const int at = group.position(k / 2) + k % 2 - hop_parts; at >= 0) {
            reinterpret_cast<float *>(carry)[at] = k % 2 == 0 ? sums[k / 2].x : sums[k / 2].y;
        }
    });
}

template <int length, int threads = threads_for(length)>
__global__ void __launch_bounds__(threads, blocks_for(threads))
    add_inverse_frames(const __grid_constant__ Params params) {
    using Fft = GroupFft<length>;
    __shared__ float2 exchanges[Group<length>::per_block][Fft::shared_values];
    __shared__ float2 carries[Group<length>::per_block][length];
    const Group<length> group;
    const Sequence sequence = params.sequences[group.number()];
    const Fft fft(exchanges[group.index], group.member);
    float2 *carry = carries[group.index];
    unrolled<values_per_thread>([&](int k) { carry[group.member + k * group.size] = {}; });

    const auto *row = reinterpret_cast<const float2 *>(row_at(params.spectra, sequence.row));
    const auto exists = [&](size_t frame) { return frame < params.overlap.frame_count; };
    for (int turn = 1 - params.depth; turn < params.sequences.length; turn++) {
        const size_t frame = params.first_hop + sequence.first + turn; // It wraps below zero.
        if (exists(frame + 1)) {
            prefetch(row + (frame + 1) * params.spectra.hop +
                     group.member * (cache_line_bytes / sizeof(float2)));
        }
        Values values;
        load(fft, group.member, params.to.is_complex,
             row + (exists(frame) ? frame : 0) * params.spectra.hop, values);
        Fft::sync();
        fft.transform(values);
        add_carry<length>(params, exists(frame), carry, values);
        if (turn >= 0 && turn < sequence.count) {
            store_hop<length>(params, sequence.row, frame, values);
        }
        Fft::sync();
        carry_on<length>(params, values, carry);
    }
}

// Sequences are as long as still fills the card, so that few frames are transformed twice.
template <int length>
cudaError_t launch(const gs_signal &to, const gs_frames &spectra, const gs_overlap &overlap,
                   cudaStream_t stream) {
    Gpu gpu = {};
    int blocks = 0;
    GS_CUDA_TRY(describe_gpu(gpu));
    GS_CUDA_TRY(
        gpu.count_resident_blocks(add_inverse_frames<length>, threads_for(length), 0, blocks));
    const size_t group_count = size_t{Group<length>::per_block} * blocks;
    const size_t first_hop = overlap.start / overlap.hop;
    const size_t hop_count = ceil_div(overlap.start + to.row_length, overlap.hop) - first_hop;
    const size_t depth = gs_overlap_depth(&overlap);
    const size_t share = ceil_div(hop_count, greater<size_t>(group_count / to.row_count, 1));
    const Sequences sequences(to.row_count, hop_count,
                              lesser(greater(share, depth), max_sequence_length));
    const Params params = {spectra, to, overlap, sequences, first_hop, static_cast<int>(depth)};
    return launch_kernel(add_inverse_frames<length>, sequences.grid<length>(), stream, params);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_fused_inverse(const gs_signal *to, const gs_frames *spectra, size_t length,
                                    const gs_overlap *overlap, cudaStream_t stream) {
    const size_t pair_count = to->is_complex ? length : length / 2;
    return gs::with_length<GS_FUSED_MAX_ADDED_PAIRS>(pair_count, [&](auto constant) {
        return gs::launch<decltype(constant)::value>(*to, *spectra, *overlap, stream);
    });
}
