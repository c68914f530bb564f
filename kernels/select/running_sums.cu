// Floating-point addition is not associative, but within one *binade*, the numbers that share an
// exponent, it nearly is. Every sum there is a whole number of the same unit, so a term always adds
// the same number of units. Only a tie depends on the sum, since it rounds to even. So the *gain*
// from a whole tile of terms depends on nothing but the binade and the last bit of the sum before.
//
//   1. A rough scan tells each tile which two binades the sum before it can be in.
//   2. Each tile finds its gain for both binades and both last bits, in parallel with the others.
//   3. A warp crosses the row with one addition for each tile. Where the sum leaves its binade, as
//      it does once for each doubling, the warp adds that tile's terms one by one.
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

struct Tile {
    double total;       // Roughly.
    double before;      // The sum of the row's earlier terms: rough at first, and then exact.
    double gains[2][2]; // By binade, counted from `lower_binade`, and then by the last bit.

    // The rough sum is off by far less than a quarter.
    __device__ uint64_t lower_binade() const {
        return binade_of(0.75 * before);
    }

    // Returns the sum after the tile, or -1 if that is not in the binade of `sum`.
    __device__ double after(double sum) const {
        const uint64_t binade = binade_of(sum) - lower_binade();
        const bool is_odd = bits_of(sum) & 1;
        const double lower_gain = is_odd ? gains[0][1] : gains[0][0];
        const double upper_gain = is_odd ? gains[1][1] : gains[1][0];
        const double next = sum + (binade == 0 ? lower_gain : upper_gain);
        return binade < 2 && binade_of(next) == binade_of(sum) ? next : -1;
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
        tiling.tile(number).total = total;
    }
}

// The least sum of a binade, and the next, stand for all its even sums and all its odd sums. If
// either leaves the binade, then so would the sum that it stands for, and its gain is not used.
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
        unrolled<4>([&](int k) { tile.gains[k / 2][k % 2] = sums[k] - start(k); });
    }
}

__global__ void __launch_bounds__(block_threads) write_sums(const __grid_constant__ Tiling tiling) {
    if (const size_t number = grid_thread(); number < tiling.tile_count()) {
        double sum = tiling.tiles_per_row.value > 1 ? tiling.tile(number).before : 0;
        tiling.terms_of(number).for_each<true>([&](double term) { return sum += term; });
    }
}

// Calls visit(first, count) on a whole warp, for each group of tiles in the warp's row.
template <typename Visit>
__device__ void for_each_group(const Tiling &tiling, Visit visit) {
    const size_t row = grid_thread() / warp_lanes;
    const size_t end = (row + 1) * tiling.tiles_per_row.value;
    if (row < tiling.sums.row_count) {
        for (size_t first = end - tiling.tiles_per_row.value; first < end; first += warp_lanes) {
            visit(first, static_cast<int>(lesser<size_t>(warp_lanes, end - first)));
        }
    }
}

__global__ void __launch_bounds__(block_threads)
    scan_roughly(const __grid_constant__ Tiling tiling) {
    const int lane = lane_index();
    double sum = 0;
    for_each_group(tiling, [&](size_t first, int count) {
        const double through =
            warp_inclusive_sum(lane < count ? tiling.tile(first + lane).total : 0);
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

__global__ void __launch_bounds__(block_threads)
    scan_exactly(const __grid_constant__ Tiling tiling) {
    const int lane = lane_index();
    double sum = 0;
    for_each_group(tiling, [&](size_t first, int count) {
        const Tile mine = lane < count ? tiling.tile(first + lane) : Tile{};
        double before_mine = sum;
        for (int turn = 0; turn < count && isfinite(sum); turn++) {
            const double next = __shfl_sync(all_lanes, mine.after(sum), turn);
            sum = next >= 0 ? next : add_one_by_one(sum, tiling.terms_of(first + turn));
            before_mine = lane > turn ? sum : before_mine;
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
