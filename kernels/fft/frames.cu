// The front end for cuFFT, and all of to_float: one pass that converts, levels, weights and pads.
//
// Threads take groups of four numbers from the result as one flat array, so that stores are whole
// vectors whatever the length of a frame. The few groups that straddle an end go number by number.
#include "kernels/fft/frames.h"

#include "kernels/fft/trend.cuh"

namespace gs {
namespace {

constexpr int group_size = 4;
// Spreads the cost of starting a block.
constexpr int groups_per_thread = 4;

template <typename Real, typename Part>
struct Framer {
    using Group = Vector<Real, group_size>;

    FrameFinder<Part> finder;
    Divisor numbers_per_frame; // In the result.
    size_t parts_per_frame;    // In the samples.
    int shift;                 // From a part's position to its sample's.
    bool adds_imaginary_parts;
    bool has_slopes;
    Real centre;
    Real scale;
    Level<Real> offset;
    const Trend<Real> *trends; // Or NULL, as is the next.
    const Real *window;

    // `kind` is 1 for an imaginary part. For real samples, both kinds have the same trend.
    __device__ Real levelled(Part part, const Trend<Real> &trend, int kind, size_t position) const {
        Real fine = trend.level.fine[kind];
        if (has_slopes) {
            fine += trend.slope[kind] * (static_cast<Real>(position >> shift) - centre);
        }
        return static_cast<Real>(part) - trend.level.coarse[kind] - fine;
    }

    __device__ Trend<Real> trend_of(size_t frame) const {
        return trends ? trends[frame] : Trend<Real>{offset, {}};
    }

    // A group of complex samples starts at a real part.
    __device__ Group whole_group(size_t frame, size_t position) const {
        const auto parts = Vector<Part, group_size>::load(finder[frame] + position);
        Group group = window ? Group::load(window + position) : Group{{scale, scale, scale, scale}};
        const Trend<Real> trend = trend_of(frame);
        unrolled<group_size>(
            [&](int k) { group.at[k] *= levelled(parts.at[k], trend, k % 2, position + k); });
        return group;
    }

    __device__ Real number(size_t index, int kind) const {
        auto [frame, position] = numbers_per_frame.divide(index);
        position >>= adds_imaginary_parts ? 1 : 0;
        if (position >= parts_per_frame || (adds_imaginary_parts && kind == 1)) {
            return 0;
        }
        const Real weight = window ? window[position] : scale;
        return weight * levelled(finder[frame][position], trend_of(frame), kind, position);
    }

    // Numbers from `count` on are left as zeros.
    __device__ Group group_at(size_t first, size_t count) const {
        const auto [frame, position] = numbers_per_frame.divide(first);
        if (!adds_imaginary_parts && position + group_size <= parts_per_frame) {
            return whole_group(frame, position);
        }
        Group group = {};
        unrolled<group_size>([&](int k) {
            if (first + k < count) {
                group.at[k] = number(first + k, k % 2);
            }
        });
        return group;
    }
};

template <typename Real, typename Part>
__global__ void __launch_bounds__(block_threads)
    write_frames(Real *to, size_t count, const __grid_constant__ Framer<Real, Part> framer) {
    size_t first =
        (size_t{blockIdx.x} * block_threads * groups_per_thread + threadIdx.x) * group_size;
#pragma unroll 1
    for (int i = 0; i < groups_per_thread && first < count; i++) {
        const auto group = framer.group_at(first, count);
        if (first + group_size <= count) {
            group.store(to + first);
        } else {
            unrolled<group_size>([&](int k) {
                if (first + k < count) {
                    to[first + k] = group.at[k];
                }
            });
        }
        first += size_t{block_threads} * group_size;
    }
}

template <typename Real, typename Part>
cudaError_t launch_framing(Real *to, const gs_frames &frames, bool as_complex, void *scratch,
                           cudaStream_t stream) {
    const gs_front_end &front = frames.front;
    const bool detrends = front.detrend != GS_KEEP_TREND;
    if (detrends) {
        GS_CUDA_TRY((find_trends<Real, Part>(frames, scratch, stream)));
    }
    const size_t numbers_per_frame =
        frames.padded_length * (as_complex || front.is_complex ? 2 : 1);
    const Framer<Real, Part> framer = {
        .finder = FrameFinder<Part>(frames),
        .numbers_per_frame = Divisor(numbers_per_frame),
        .parts_per_frame = frames.length * gs_part_count(&front),
        .shift = front.is_complex ? 1 : 0,
        .adds_imaginary_parts = as_complex && !front.is_complex,
        .has_slopes = front.detrend == GS_REMOVE_LINE,
        .centre = static_cast<Real>(0.5 * static_cast<double>(frames.length - 1)),
        .scale = static_cast<Real>(front.scale),
        .offset = Level<Real>::of_offsets(front),
        .trends = detrends ? static_cast<const Trend<Real> *>(scratch) : nullptr,
        .window = static_cast<const Real *>(front.window),
    };
    const size_t count = frames.row_count * frames.frames_per_row * numbers_per_frame;
    const size_t blocks = ceil_div(count, size_t{block_threads} * groups_per_thread * group_size);
    return launch_threads(write_frames<Real, Part>, blocks * block_threads, stream, to, count,
                          framer);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_framing(void *to, const gs_frames *frames, bool as_complex, void *scratch,
                              cudaStream_t stream) {
    return gs::with_types(frames->front, [&](auto real, auto part) {
        using Real = decltype(real);
        return gs::launch_framing<Real, decltype(part)>(static_cast<Real *>(to), *frames,
                                                        as_complex, scratch, stream);
    });
}
