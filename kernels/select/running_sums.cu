// Floating-point addition is not associative, but within one *binade*, the numbers that share an
// exponent, it nearly is. Every sum there is a whole number of the same unit, so a term always adds
// the same number of units. Only a tie depends on the sum, since it rounds to even. So the *gain*
// from a whole tile of terms depends on nothing but the binade and the last bit of the sum before.
//
//   1. A rough scan tells each tile which two binades the sum before it can be in.
//   2. Each tile finds its gain for both binades and both last bits, in parallel with the others.
//   3. A warp crosses the row, chaining the gains of 32 tiles at a step. Where the sum leaves its
//      binade, as it does once for each doubling, the warp adds that tile's terms one by one.
//   4. Each tile writes its running sums, from the exact sum before it.
#include "kernels/select/running_sums.h"

#include "kernels/block.cuh"
#include "kernels/indexing.cuh"
#include "kernels/numbers.h"

namespace gs::running_sums {
namespace {

constexpr int mantissa_bits = 52;
// A thread reads a tile alone, so it needs a whole cache line in flight to use the bandwidth.
constexpr int terms_per_load = 16;

using Terms = Vector<double, terms_per_load>;

__device__ uint64_t bits_of(double value) {
    return gs_float_bits(value, sizeof value);
}

__device__ uint64_t binade_of(double sum) {
    return bits_of(sum) >> mantissa_bits;
}

// What some terms add to the bits of a sum, if it stays in its binade. Gains are associative.
struct Gain {
    uint64_t if_even, if_odd;

    // No sum stays in its binade with this much, and a warp's worth of it does not overflow.
    static constexpr uint64_t too_much = uint64_t{1} << mantissa_bits;

    __device__ uint64_t applied_to(uint64_t bits) const {
        return bits + (bits & 1 ? if_odd : if_even);
    }

    __device__ Gain then(Gain next) const {
        return {next.applied_to(applied_to(0)), next.applied_to(applied_to(1)) - 1};
    }
};

struct Tile {
    double total;      // Roughly.
    double before;     // The sum of the row's earlier terms: rough at first, and then exact.
    Gain lower, upper; // In `lower_binade`, and in the next.

    // The rough sum is off by far less than a quarter.
    __device__ uint64_t lower_binade() const {
        return binade_of(0.75 * before);
    }

    __device__ Gain gain_in(uint64_t binade) const {
        const uint64_t step = binade - lower_binade();
        const Gain gain = step == 0 ? lower : upper;
        return step < 2 ? gain : Gain{Gain::too_much, Gain::too_much};
    }
};
static_assert(sizeof(Tile) == GS_RUNNING_SUM_BYTES_PER_TILE);

struct Stretch {
    double *terms;
    size_t length;

    // Calls `visit` with each term in order. If `writes`, the term becomes what `visit` returns.
    template <bool writes = false, typename Visit>
    __device__ void for_each(Visit visit) const {
        const auto step = [&](double &term) {
            if constexpr (writes) {
                term = visit(term);
            } else {
                visit(term);
            }
        };
        size_t i = 0;
        for (; i + terms_per_load <= length; i += terms_per_load) {
            Terms loaded = Terms::load(terms + i);
            unrolled<terms_per_load>([&](int k) { step(loaded.at[k]); });
            if constexpr (writes) {
                loaded.store(terms + i);
            }
        }
        for (; i < length; i++) {
            step(terms[i]);
        }
    }
};

struct Tiling {
    gs_running_sums sums;
    size_t tile_length;
    Divisor tiles_per_row;

    __host__ __device__ size_t tile_count() const {
        return sums.row_count * tiles_per_row.value;
    }

    __device__ Tile &tile(size_t number) const {
        return static_cast<Tile *>(sums.scratch)[number];
    }

    __device__ Stretch terms_of(size_t number) const {
        const auto [row, place] = tiles_per_row.divide(number);
        const size_t first = place * tile_length;
        return {sums.terms + row * sums.row_length + first,
                lesser(tile_length, sums.row_length - first)};
    }
};

// These three kernels have a thread for each tile.

__global__ void __launch_bounds__(block_threads)
    total_tiles(const __grid_constant__ Tiling tiling) {
    if (const size_t number = grid_thread(); number < tiling.tile_count()) {
        double total = 0;
        tiling.terms_of(number).for_each([&](double term) { total += term; });
        tiling.tile(number) = {total, 0, {}, {}};
    }
}

// The least sum of a binade, and the next, stand for all its even sums and all its odd sums. If
// either leaves the binade, then with its gain so does every sum that it stands for.
__global__ void __launch_bounds__(block_threads) find_gains(const __grid_constant__ Tiling tiling) {
    if (const size_t number = grid_thread(); number < tiling.tile_count()) {
        Tile &tile = tiling.tile(number);
        const uint64_t lower = tile.lower_binade();
        const auto start = [&](int k) {
            return gs_float_value((lower + k / 2) << mantissa_bits | k % 2, sizeof(double));
        };
        double sums[4];
        unrolled<4>([&](int k) { sums[k] = start(k); });
        tiling.terms_of(number).for_each(
            [&](double term) { unrolled<4>([&](int k) { sums[k] += term; }); });
        const auto gain = [&](int k) {
            return lesser(bits_of(sums[k]) - bits_of(start(k)), Gain::too_much);
        };
        tile.lower = {gain(0), gain(1)};
        tile.upper = {gain(2), gain(3)};
    }
}

__global__ void __launch_bounds__(block_threads) write_sums(const __grid_constant__ Tiling tiling) {
    if (const size_t number = grid_thread(); number < tiling.tile_count()) {
        double sum = tiling.tiles_per_row.value > 1 ? tiling.tile(number).before : 0;
        tiling.terms_of(number).for_each<true>([&](double term) { return sum += term; });
    }
}

// Calls visit(first, count, mine) on a whole warp, for each group of tiles in the warp's row. Each
// lane has one tile of the group, or an empty one. The next group is loaded meanwhile.
template <typename Visit>
__device__ void for_each_group(const Tiling &tiling, Visit visit) {
    const size_t row = grid_thread() / warp_lanes;
    if (row >= tiling.sums.row_count) {
        return;
    }
    const size_t begin = row * tiling.tiles_per_row.value;
    const size_t end = begin + tiling.tiles_per_row.value;
    const auto load = [&](size_t number) { return number < end ? tiling.tile(number) : Tile{}; };
    Tile next = load(begin + lane_index());
    for (size_t first = begin; first < end; first += warp_lanes) {
        const Tile mine = next;
        next = load(first + warp_lanes + lane_index());
        visit(first, static_cast<int>(lesser<size_t>(warp_lanes, end - first)), mine);
    }
}

__global__ void __launch_bounds__(block_threads)
    scan_roughly(const __grid_constant__ Tiling tiling) {
    const int lane = lane_index();
    double sum = 0;
    for_each_group(tiling, [&](size_t first, int count, const Tile &mine) {
        const double through = warp_inclusive_sum(mine.total);
        const double before = __shfl_up_sync(all_lanes, through, 1);
        if (lane < count) {
            tiling.tile(first + lane).before = lane == 0 ? sum : sum + before;
        }
        sum += __shfl_sync(all_lanes, through, warp_lanes - 1);
    });
}

// The lanes load the terms together, and then every lane adds all of them in order.
__device__ double add_one_by_one(double sum, Stretch stretch) {
    const auto load = [&](size_t i) { return i < stretch.length ? stretch.terms[i] : 0; };
    double next = load(lane_index());
    for (size_t first = 0; first < stretch.length; first += warp_lanes) {
        const double term = next;
        next = load(first + warp_lanes + lane_index());
        unrolled<warp_lanes>([&](int lane) { sum += __shfl_sync(all_lanes, term, lane); });
    }
    return sum;
}

// Returns the gain of all the lanes up to this one, with it.
__device__ Gain warp_inclusive_gain(Gain gain) {
#pragma unroll
    for (int distance = 1; distance < warp_lanes; distance *= 2) {
        const Gain before{__shfl_up_sync(all_lanes, gain.if_even, distance),
                          __shfl_up_sync(all_lanes, gain.if_odd, distance)};
        gain = lane_index() >= distance ? before.then(gain) : gain;
    }
    return gain;
}

__global__ void __launch_bounds__(block_threads)
    scan_exactly(const __grid_constant__ Tiling tiling) {
    const int lane = lane_index();
    double sum = 0;
    for_each_group(tiling, [&](size_t first, int count, const Tile &mine) {
        double before_mine = sum;
        // Each pass settles the tiles from `done` to the first in which the sum leaves its binade.
        for (int done = 0; done < count && isfinite(sum);) {
            const Gain gain = lane >= done && lane < count ? mine.gain_in(binade_of(sum)) : Gain{};
            const uint64_t bits = warp_inclusive_gain(gain).applied_to(bits_of(sum));
            const double after_mine = gs_float_value(bits, sizeof(double));
            const double after_previous = __shfl_up_sync(all_lanes, after_mine, 1);
            const unsigned leavers =
                __ballot_sync(all_lanes, bits >> mantissa_bits != binade_of(sum));
            before_mine = lane > done ? after_previous : before_mine;
            if (leavers == 0) {
                sum = __shfl_sync(all_lanes, after_mine, warp_lanes - 1);
                break;
            }
            const int leaver = __ffs(static_cast<int>(leavers)) - 1;
            sum = add_one_by_one(__shfl_sync(all_lanes, before_mine, leaver),
                                 tiling.terms_of(first + leaver));
            before_mine = lane > leaver ? sum : before_mine;
            done = leaver + 1;
        }
        if (lane < count) {
            tiling.tile(first + lane).before = before_mine;
        }
    });
}

} // namespace
} // namespace gs::running_sums

cudaError_t gs_launch_running_sums(const gs_running_sums *sums, cudaStream_t stream) {
    using namespace gs;
    using namespace gs::running_sums;
    const size_t tile_length = gs_running_sum_tile_length(sums->row_length);
    const Tiling tiling{*sums, tile_length, Divisor(ceil_div(sums->row_length, tile_length))};
    if (tiling.tiles_per_row.value > 1) {
        const size_t lane_count = sums->row_count * warp_lanes;
        GS_CUDA_TRY(launch_threads(total_tiles, tiling.tile_count(), stream, tiling));
        GS_CUDA_TRY(launch_threads(scan_roughly, lane_count, stream, tiling));
        GS_CUDA_TRY(launch_threads(find_gains, tiling.tile_count(), stream, tiling));
        GS_CUDA_TRY(launch_threads(scan_exactly, lane_count, stream, tiling));
    }
    return launch_threads(write_sums, tiling.tile_count(), stream, tiling);
}
