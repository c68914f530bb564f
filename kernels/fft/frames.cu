// Prepares frames for cuFFT in one pass, which converts the samples, subtracts their level, weights
// them and pads them. The same pass is the whole of to_float.
//
// Threads treat the result as one flat array and take *quads* of four numbers from it, so stores
// are whole vectors whatever the length of a frame. The few quads that straddle the end of a frame,
// or lie beyond the end of a row, are computed number by number.
#include "kernels/fft/frames.h"

#include "kernels/fft/trend.cuh"

namespace gs {
namespace {

constexpr int quad_size = 4;
// Several quads for each thread spread the cost of starting a block.
constexpr int quads_per_thread = 4;

template <typename Real>
struct Framer {
    using Quad = Vector<Real, quad_size>;

    FrameFinder finder;
    Divisor numbers_per_frame; // Counted in the result, with the padding.
    size_t parts_per_frame;    // Counted in the input.
    // Shifting a part's position right by this gives its sample's position.
    int shift;
    bool adds_imaginary_parts;
    bool has_slopes;
    Real centre;
    Real scale;
    Level<Real> offset;
    const Trend<Real> *trends; // NULL if the offset is subtracted instead.
    const Real *window;        // NULL if the weight is `scale` throughout.

    // Returns what is left of the trend once its coarse level has been subtracted. `kind` is 0 for
    // a real part and 1 for an imaginary part. For real samples, both kinds have the same trend.
    __device__ Real fine_level(const Trend<Real> &trend, int kind, size_t position) const {
        Real fine = trend.level.fine[kind];
        if (has_slopes) {
            fine += trend.slope[kind] * (static_cast<Real>(position >> shift) - centre);
        }
        return fine;
    }

    __device__ Trend<Real> trend_of(size_t frame) const {
        return trends ? trends[frame] : Trend<Real>{offset, {}};
    }

    // Returns `count` parts from within a frame's row, ready to be transformed. `position` is that
    // of a real part.
    template <int count>
    __device__ Vector<Real, count> inner_parts(size_t number, const Frame &frame,
                                               size_t position) const {
        Vector<Real, count> values;
        with_parts<Real>(finder.frames.front.type, frame.row, [&](const auto *row) {
            using Parts = Vector<std::decay_t<decltype(*row)>, count>;
            const auto parts = Parts::load(row + frame.start + position);
            unrolled<count>([&](int k) { values.at[k] = static_cast<Real>(parts.at[k]); });
        });
        Vector<Real, count> weights;
        if (window) {
            weights = weights.load(window + position);
        } else {
            unrolled<count>([&](int k) { weights.at[k] = scale; });
        }
        const Trend<Real> trend = trend_of(number);
        unrolled<count>([&](int k) {
            values.at[k] = weights.at[k] * (values.at[k] - trend.level.coarse[k % 2] -
                                            fine_level(trend, k % 2, position + k));
        });
        return values;
    }

    __device__ Real number_at(size_t index, int kind) const {
        auto [number, position] = numbers_per_frame.divide(index);
        position >>= adds_imaginary_parts ? 1 : 0;
        if (position >= parts_per_frame || (adds_imaginary_parts && kind == 1)) {
            return 0;
        }
        const Trend<Real> trend = trend_of(number);
        const Real part = finder[number].part(finder.frames, position, trend.level.coarse[kind]);
        return (window ? window[position] : scale) * (part - fine_level(trend, kind, position));
    }

    // Computes the quad that starts at number `first` of the result. Numbers from `count` on are
    // zeros.
    __device__ Quad quad_at(size_t first, size_t count) const {
        const auto [number, position] = numbers_per_frame.divide(first);
        const Frame frame = finder[number];
        const auto is_inner = [&](size_t from, size_t to) {
            return to <= parts_per_frame && frame.has(finder.frames, from, to);
        };
        if (!adds_imaginary_parts && is_inner(position, position + quad_size)) {
            return inner_parts<quad_size>(number, frame, position);
        }
        if (adds_imaginary_parts && is_inner(position / 2, position / 2 + 2)) {
            const auto reals = inner_parts<2>(number, frame, position / 2);
            return {{reals.at[0], 0, reals.at[1], 0}};
        }
        Quad quad = {};
        unrolled<quad_size>([&](int k) {
            if (first + k < count) {
                quad.at[k] = number_at(first + k, k % 2);
            }
        });
        return quad;
    }
};

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    write_frames(Real *to, size_t count, const __grid_constant__ Framer<Real> framer) {
    size_t first =
        (size_t{blockIdx.x} * block_threads * quads_per_thread + threadIdx.x) * quad_size;
#pragma unroll 1
    for (int i = 0; i < quads_per_thread && first < count; i++) {
        const auto quad = framer.quad_at(first, count);
        if (first + quad_size <= count) {
            quad.store(to + first);
        } else {
            unrolled<quad_size>([&](int k) {
                if (first + k < count) {
                    to[first + k] = quad.at[k];
                }
            });
        }
        first += size_t{block_threads} * quad_size;
    }
}

template <typename Real>
cudaError_t launch_framing(Real *to, const gs_frames &frames, bool as_complex, void *scratch,
                           cudaStream_t stream) {
    const gs_front_end &front = frames.front;
    const bool detrends = front.detrend != GS_KEEP_TREND;
    const FrameFinder finder(frames);
    if (detrends) {
        GS_CUDA_TRY(find_trends<Real>(finder, scratch, stream));
    }
    const size_t numbers_per_frame =
        frames.padded_length * (as_complex || front.is_complex ? 2 : 1);
    const Framer<Real> framer = {
        .finder = finder,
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
    const size_t count = finder.count() * numbers_per_frame;
    const size_t blocks = ceil_div(count, size_t{block_threads} * quads_per_thread * quad_size);
    return launch_threads(write_frames<Real>, blocks * block_threads, stream, to, count, framer);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_framing(void *to, const gs_frames *frames, bool as_complex, void *scratch,
                              cudaStream_t stream) {
    return gs::with_real(frames->front.is_double, [&](auto real) {
        return gs::launch_framing(static_cast<decltype(real) *>(to), *frames, as_complex, scratch,
                                  stream);
    });
}
