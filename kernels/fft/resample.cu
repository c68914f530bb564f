// The polyphase filter, as a product of a banded matrix of taps and a matrix of samples.
//
// The result's rows are cut into *stretches*, whose length is a multiple of `up`, so that the same
// place in every stretch has the same taps. A *strand* is the real or the imaginary parts of one
// stretch. A block takes some places of many strands: each lane has its own strands and each warp
// its own places. A tap is then read once for a whole warp, and a sample once for several taps.
//
// A filter that decimates steeply leaves too few samples for that, and has a warp for each instead.
#include "kernels/fft/resample.h"

#include "kernels/block.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {
namespace {

constexpr int strands_per_lane = 2;
constexpr int places_per_warp = 8;
constexpr int warps_per_tile = 4;
constexpr int tile_strands = strands_per_lane * warp_lanes;
constexpr int tile_places = places_per_warp * warps_per_tile;
constexpr int tile_threads = warps_per_tile * warp_lanes;
// A warp moves the strands of so many lanes, their *owners*, to and from shared memory.
constexpr int owners_per_warp = warp_lanes / warps_per_tile;
static_assert(tile_places == warp_lanes, "a warp stores one strand at a time");

// Beyond this ratio, a batch from the host has too few tiles to fill a card.
constexpr size_t max_tiled_decimation = 64;

// Some positions. Unlike a Range of them, it includes its last.
struct Extent {
    int first, last;
};

template <typename Real>
struct Params {
    gs_frames frames;
    gs_signal to;
    gs_polyphase filter;
    Level<Real> offset;
    Divisor up;
    Divisor stretches_per_row;
    Divisor tiles_per_stretch;
    size_t stretch_length;

    __device__ int shift() const {
        return to.is_complex ? 1 : 0;
    }

    // Returns the position in the row of the first sample under a sample of the result.
    __device__ ptrdiff_t first_under(size_t sample) const {
        return frames.start +
               static_cast<ptrdiff_t>(up.divide(sample * filter.down + filter.shift).quotient);
    }

    __device__ const Real *taps_of(size_t sample) const {
        return static_cast<const Real *>(filter.taps) +
               up.divide(sample).remainder * filter.tap_count;
    }

    // Returns the first and the last of `count` positions from `start` on that are within the row.
    // If they all lie beyond its end, the last is the negative position of that end.
    __device__ Extent inner(ptrdiff_t start, int count) const {
        const ptrdiff_t last = static_cast<ptrdiff_t>(frames.row_length) - 1 - start;
        return {static_cast<int>(greater<ptrdiff_t>(-start, 0)),
                static_cast<int>(lesser<ptrdiff_t>(last, count - 1))};
    }

    template <typename Part>
    __device__ Real levelled(Part part, int kind) const {
        return static_cast<Real>(part) - offset.coarse[kind] - offset.fine[kind];
    }
};

// One part of one sample of the result.
struct Place {
    size_t row, sample;
    int kind;
};

// Returns the sum of every `step`th term of a place, from the term `first` on. Short runs of terms
// are added in double precision, so that the error does not grow with the filter.
template <int step, typename Real>
__device__ __noinline__ double sum_terms(const Params<Real> &params, Place place, int first) {
    constexpr int run_length = 8;
    const ptrdiff_t start = params.first_under(place.sample);
    const Extent inner = params.inner(start, static_cast<int>(params.filter.tap_count));
    const int shift = params.shift();
    const Real *taps = params.taps_of(place.sample);
    double total = 0;
    with_parts<Real>(params.frames.front.type, row_at(params.frames, place.row), [&](auto *row) {
        const auto *parts = row + start * (1 << shift) + place.kind;
        const auto term = [&](int k) {
            return __ldg(taps + k) * params.levelled(parts[k << shift], place.kind);
        };
        int k = inner.first + first;
        for (; k + (run_length - 1) * step <= inner.last; k += run_length * step) {
            Real sum = 0;
            unrolled<run_length>([&](int i) { sum += term(k + i * step); });
            total += sum;
        }
#pragma unroll 1
        for (; k <= inner.last; k += step) {
            total += term(k);
        }
    });
    return total;
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    decimate(const __grid_constant__ Params<Real> params, Divisor parts_per_row) {
    const auto [row, position] = parts_per_row.divide(grid_thread() / warp_lanes);
    if (row < params.to.row_count) {
        const int shift = params.shift();
        const Place place = {row, position >> shift, static_cast<int>(position & shift)};
        const double sum = warp_sum(sum_terms<warp_lanes>(params, place, lane_index()));
        if (lane_index() == 0) {
            row_at<Real>(params.to, row)[position] = static_cast<Real>(sum);
        }
    }
}

// A block's share of the product. *Positions* count samples from the first under its first place,
// and go through shared memory a *slab* at a time.
template <typename Real>
class Tile {
  public:
    static constexpr int slab_length = 256 / sizeof(Real);
    using Lane = Vector<Real, strands_per_lane>;
    using Sums = Lane[places_per_warp];

    // Where a strand's samples, a place's taps or a strand's sums are. `origin` is the address that
    // position 0 has or would have, and only the positions in `inner` exist.
    struct alignas(16) Line {
        const char *origin;
        Extent inner;

        // Returns zero where there is nothing. It reads the nearest element instead of branching,
        // so that a thread has all its loads in flight together.
        template <typename T, typename Convert>
        __device__ Real read(int position, int stride, Convert convert) const {
            const int nearest = lesser(greater(position, inner.first), inner.last);
            const Real value =
                convert(*reinterpret_cast<const T *>(origin + ptrdiff_t{nearest} * stride));
            return nearest == position ? value : 0;
        }
    };

    struct Shared {
        Vector<Real, 4> taps[tile_places][slab_length / 4];
        Lane samples[warp_lanes][slab_length + 1]; // The odd pitch keeps lanes in different banks.
        Line strands[tile_strands];
        Line places[tile_places];
        Line results[tile_strands];
    };

    __device__ Tile(const Params<Real> &params, Shared &shared) : params_(params), shared_(shared) {
        const auto [strand_tile, place_tile] = params.tiles_per_stretch.divide(blockIdx.x);
        first_strand_ = strand_tile * tile_strands;
        first_place_ = place_tile * tile_places;
        span_ = position_of(tile_places - 1) + static_cast<int>(params.filter.tap_count);
        for (int i = thread_index(); i < tile_strands + tile_places; i += tile_threads) {
            if (i < tile_strands) {
                describe_strand(i);
            } else {
                describe_place(i - tile_strands);
            }
        }
    }

    __device__ void run() const {
        Sums totals = {};
        __syncthreads();
        const Line *places = shared_.places + warp_index() * places_per_warp;
        const Range<int> tapped = {places->inner.first, places[places_per_warp - 1].inner.last + 1};
        for (int slab = 0; slab < span_; slab += slab_length) {
            const Range<int> band = {greater(tapped.low - slab, 0) / 4,
                                     ceil_div(lesser(tapped.high - slab, slab_length), 4)};
            load_samples(slab);
            load_taps(slab, band);
            __syncthreads();
            multiply(band, totals);
            __syncthreads();
        }
        store(totals);
    }

  private:
    __device__ int position_of(int place) const {
        return static_cast<int>(params_.first_under(first_place_ + place) -
                                params_.first_under(first_place_));
    }

    __device__ Place first_place_of(int strand) const {
        const size_t number = first_strand_ + strand;
        const auto [row, stretch] = params_.stretches_per_row.divide(number >> params_.shift());
        return {row, stretch * params_.stretch_length + first_place_, strand & params_.shift()};
    }

    // A strand beyond the result repeats the first, and has nowhere to put its sums.
    __device__ void describe_strand(int strand) const {
        const gs_signal &to = params_.to;
        Place place = first_place_of(strand);
        const bool exists = place.row < to.row_count && place.sample < to.row_length;
        place = exists ? place : Place{};
        const ptrdiff_t start = params_.first_under(place.sample);
        const auto part_bytes = static_cast<ptrdiff_t>(gs_raw_part_bytes(&params_.frames.front));
        shared_.strands[strand] = {row_at(params_.frames, place.row) +
                                       (start * (1 << params_.shift()) + place.kind) * part_bytes,
                                   params_.inner(start, span_)};
        const size_t count =
            lesser(to.row_length - place.sample, params_.stretch_length - first_place_);
        const Real *sums =
            row_at<Real>(to, place.row) + (place.sample << params_.shift()) + place.kind;
        shared_.results[strand] = {
            reinterpret_cast<const char *>(sums),
            {0, exists ? static_cast<int>(lesser<size_t>(count, tile_places)) - 1 : -1}};
    }

    __device__ void describe_place(int place) const {
        const int low = position_of(place);
        shared_.places[place] = {
            reinterpret_cast<const char *>(params_.taps_of(first_place_ + place) - low),
            {low, low + static_cast<int>(params_.filter.tap_count) - 1}};
    }

    // A warp reads along one strand, and so transposes the samples on their way in.
    __device__ void load_samples(int slab) const {
        const int first_owner = warp_index() * owners_per_warp;
        const Line *strands = shared_.strands + first_owner * strands_per_lane;
        const int end = lesser(span_ - slab, slab_length);
        with_parts<Real>(params_.frames.front.type, nullptr, [&](auto *type) {
            using Part = std::decay_t<decltype(*type)>;
            const int stride = static_cast<int>(sizeof(Part)) << params_.shift();
#pragma unroll 1
            for (int at = lane_index(); at - at % warp_lanes < end; at += warp_lanes) {
                Lane values[owners_per_warp];
                unrolled<owners_per_warp * strands_per_lane>([&](int i) {
                    const Line strand = strands[i];
                    values[i / strands_per_lane].at[i % strands_per_lane] =
                        strand.template read<Part>(slab + at, stride, [&](Part part) {
                            return params_.levelled(part, i % 2);
                        });
                });
                unrolled<owners_per_warp>(
                    [&](int i) { shared_.samples[first_owner + i][at] = values[i]; });
            }
        });
    }

    __device__ void load_taps(int slab, Range<int> band) const {
        const int first_place = warp_index() * places_per_warp;
#pragma unroll 1
        for (int at = 4 * band.low + lane_index(); at < 4 * band.high; at += warp_lanes) {
            Real taps[places_per_warp];
            unrolled<places_per_warp>([&](int i) {
                const Line place = shared_.places[first_place + i];
                taps[i] = place.template read<Real>(slab + at, sizeof(Real),
                                                    [](Real tap) { return tap; });
            });
            unrolled<places_per_warp>(
                [&](int i) { shared_.taps[first_place + i][at / 4].at[at % 4] = taps[i]; });
        }
    }

    // `band` is the quads of the slab's positions at which any of the warp's places has a tap. Each
    // slab is summed by itself, so that the error of a long filter grows slowly.
    __device__ __forceinline__ void multiply(Range<int> band, Sums &totals) const {
        const Lane *samples = shared_.samples[lane_index()];
        const auto *taps = shared_.taps + warp_index() * places_per_warp;
        Sums sums = {};
        for (int quad = band.low; quad < band.high; quad++) {
            Lane values[4];
            unrolled<4>([&](int k) { values[k] = samples[4 * quad + k]; });
            unrolled<places_per_warp>([&](int i) {
                const Vector<Real, 4> weights = taps[i][quad];
                unrolled<4 * strands_per_lane>([&](int k) {
                    const int j = k % strands_per_lane;
                    sums[i].at[j] +=
                        weights.at[k / strands_per_lane] * values[k / strands_per_lane].at[j];
                });
            });
        }
        unrolled<places_per_warp>([&](int i) {
            unrolled<strands_per_lane>([&](int j) { totals[i].at[j] += sums[i].at[j]; });
        });
    }

    // A sample that is not finite has also spoiled sums in which its tap was only the band's
    // padding, so each NaN is computed again.
    __device__ void mend(int first_place) const {
#pragma unroll 1
        for (int i = 0; i < places_per_warp * strands_per_lane; i++) {
            const int place = first_place + i / strands_per_lane;
            const int strand = lane_index() * strands_per_lane + i % strands_per_lane;
            Real &sum = shared_.samples[lane_index()][place].at[i % strands_per_lane];
            if (isnan(sum) && place <= shared_.results[strand].inner.last) {
                Place spoiled = first_place_of(strand);
                spoiled.sample += place;
                sum = static_cast<Real>(sum_terms<1>(params_, spoiled, 0));
            }
        }
    }

    // The sums go back through shared memory, so that a warp writes along one strand.
    __device__ void store(const Sums &totals) const {
        const int lane = lane_index();
        const int warp = warp_index();
        bool has_nan = false;
        unrolled<places_per_warp>([&](int i) {
            shared_.samples[lane][warp * places_per_warp + i] = totals[i];
            unrolled<strands_per_lane>([&](int j) { has_nan |= isnan(totals[i].at[j]); });
        });
        if (has_nan) {
            mend(warp * places_per_warp);
        }
        __syncthreads();
        unrolled<owners_per_warp>([&](int i) {
            const int owner = warp * owners_per_warp + i;
            const Lane sums = shared_.samples[owner][lane];
            unrolled<strands_per_lane>([&](int j) {
                const Line result = shared_.results[owner * strands_per_lane + j];
                if (lane <= result.inner.last) {
                    reinterpret_cast<Real *>(
                        const_cast<char *>(result.origin))[lane << params_.shift()] = sums.at[j];
                }
            });
        });
    }

    const Params<Real> &params_;
    Shared &shared_;
    size_t first_strand_, first_place_;
    int span_; // The positions under all the tile's places.
};

template <typename Real>
__global__ void __launch_bounds__(tile_threads)
    resample_tiles(const __grid_constant__ Params<Real> params) {
    __shared__ typename Tile<Real>::Shared shared;
    Tile<Real>(params, shared).run();
}

// Returns the least multiple of `up` that leaves little of a stretch's last tile empty.
size_t stretch_length_for(size_t up) {
    size_t length = up;
    while (ceil_div<size_t>(length, tile_places) * tile_places - length > length / 8) {
        length += up;
    }
    return length;
}

template <typename Real>
cudaError_t launch(const gs_signal &to, const gs_frames &frames, const gs_polyphase &filter,
                   cudaStream_t stream) {
    const size_t stretch_length = lesser(stretch_length_for(filter.up), to.row_length);
    const Params<Real> params = {
        .frames = frames,
        .to = to,
        .filter = filter,
        .offset = Level<Real>::of_offsets(frames.front),
        .up = Divisor(filter.up),
        .stretches_per_row = Divisor(ceil_div(to.row_length, stretch_length)),
        .tiles_per_stretch = Divisor(ceil_div<size_t>(stretch_length, tile_places)),
        .stretch_length = stretch_length,
    };
    const size_t part_count = gs_part_count(&frames.front);
    if (filter.down > max_tiled_decimation * filter.up) {
        const size_t parts_per_row = to.row_length * part_count;
        return launch_threads(decimate<Real>, to.row_count * parts_per_row * warp_lanes, stream,
                              params, Divisor(parts_per_row));
    }
    const size_t strand_count = to.row_count * params.stretches_per_row.value * part_count;
    const size_t blocks =
        ceil_div<size_t>(strand_count, tile_strands) * params.tiles_per_stretch.value;
    return launch_kernel(resample_tiles<Real>, {static_cast<unsigned>(blocks), tile_threads},
                         stream, params);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_resampling(const gs_signal *to, const gs_frames *frames,
                                 const gs_polyphase *filter, cudaStream_t stream) {
    return gs::with_real(to->is_double, [&](auto real) {
        return gs::launch<decltype(real)>(*to, *frames, *filter, stream);
    });
}
