#include "csrc/ops/gemm/method.h"

#include "kernels/gemm/split.h"
#include "kernels/move/copy.h"

#define LAUNCH_SECONDS 3e-6
// The share of the memory's peak rate that these kernels reach.
#define MEMORY_EFFICIENCY 0.69
// For one tile, in the split product.
#define SLAB_CLOCKS 2200

// A slice's sums must not cost much more to write than to compute.
#define MIN_SLICE_DEPTH 32
// Kernels count a slice's terms in an int.
#define MAX_SLICE_DEPTH ((size_t)1 << 30)
// Slices are the second dimension of a grid, and each has its own sums to keep.
#define MAX_SLICE_COUNT 8192
// Matrices with no side over this would leave even a tiny tile nearly empty.
#define MAX_THIN_SIDE 12
// For each multiprocessor. This many keep memory busy in the thin kernel.
#define THIN_THREADS 4000
// The threads that share one of its sums lie within a warp.
#define MAX_THIN_LANES 32

typedef struct {
    size_t count, m, n, k;
    bool is_symmetric;
    const gs_card_speeds *card;
} sizes;

static const struct {
    size_t side;
    double efficiency;     // The share of a multiprocessor's peak rate that it reaches.
    double min_rounds;     // A multiprocessor with fewer blocks than this is no quicker.
    double overhead_depth; // What starting and storing a tile take, in steps of k.
} tilings[] = {
    [GS_LARGE_TILES] = {GS_TILE_SIDE, 0.75, 1.2, 48},
    [GS_SMALL_TILES] = {GS_SMALL_TILE_SIDE, 0.66, 2.5, 16},
    [GS_TINY_TILES] = {GS_TINY_TILE_SIDE, 0.4, 2, 32},
};

static double rounds_of(sizes size, size_t side, size_t slice_count) {
    const size_t rows = gs_ceil_div(size.m, side);
    const size_t tile_count =
        size.count * (size.is_symmetric ? rows * (rows + 1) / 2 : rows * gs_ceil_div(size.n, side));
    return (double)gs_ceil_div(tile_count * slice_count, size.card->multiprocessors);
}

static double memory_seconds(sizes size, double bytes) {
    return bytes / (MEMORY_EFFICIENCY * size.card->bytes_per_second);
}

static double tiled_seconds(sizes size, gs_fma_choice choice) {
    const size_t side = tilings[choice.kernel].side;
    const double rounds = rounds_of(size, side, choice.slice_count);
    const double min_rounds = tilings[choice.kernel].min_rounds;
    const double depth =
        (double)size.k / (double)choice.slice_count + tilings[choice.kernel].overhead_depth;
    const double sums_bytes =
        (double)(choice.slice_count * size.count * size.m * size.n * sizeof(float));
    return (rounds > min_rounds ? rounds : min_rounds) * depth * (double)(side * side) /
               (tilings[choice.kernel].efficiency * size.card->terms_per_second) +
           (choice.slice_count > 1 ? 1.5 * LAUNCH_SECONDS + memory_seconds(size, 2 * sums_bytes)
                                   : 0);
}

// The operands are read twice and written once, before the product itself.
static double split_seconds(sizes size) {
    const double operand_bytes =
        (double)gs_slabs_bytes(size.count, size.m, size.k) +
        (size.is_symmetric ? 0 : (double)gs_slabs_bytes(size.count, size.n, size.k));
    const double tile_seconds =
        (double)gs_ceil_div(size.k, GS_SLAB_DEPTH) * SLAB_CLOCKS / size.card->clock_hz +
        LAUNCH_SECONDS;
    return 3 * LAUNCH_SECONDS + memory_seconds(size, 3 * operand_bytes) +
           rounds_of(size, GS_TILE_SIDE, 1) * tile_seconds;
}

static gs_fma_choice choose_tiles(sizes size) {
    gs_fma_choice best = {GS_LARGE_TILES, 1, 1};
    double best_seconds = tiled_seconds(size, best);
    for (gs_fma_kernel kernel = GS_LARGE_TILES; kernel <= GS_TINY_TILES; kernel++) {
        size_t count = 1;
        do {
            const double seconds = tiled_seconds(size, (gs_fma_choice){kernel, count, 1});
            if (seconds < best_seconds) {
                best = (gs_fma_choice){kernel, count, 1};
                best_seconds = seconds;
            }
            count *= 2;
        } while (count * MIN_SLICE_DEPTH <= size.k && count <= MAX_SLICE_COUNT);
    }
    return best;
}

static gs_fma_choice choose_thin(sizes size, const gs_view *a) {
    const ptrdiff_t *strides = a->strides + a->ndim - 2;
    const bool is_along_k = size.m == 1 || gs_magnitude(strides[1]) <= gs_magnitude(strides[0]);
    size_t lanes = 1;
    while (is_along_k && lanes < MAX_THIN_LANES && lanes * MIN_SLICE_DEPTH <= size.k) {
        lanes *= 2;
    }
    const size_t threads = size.count * gs_ceil_div(size.n, GS_THIN_COLUMNS) * size.m * lanes;
    const size_t count = gs_min(THIN_THREADS * size.card->multiprocessors / threads,
                                size.k / (lanes * MIN_SLICE_DEPTH));
    return (gs_fma_choice){GS_THIN, gs_max(gs_min(count, MAX_SLICE_COUNT), 1), (int)lanes};
}

gs_gemm_method gs_choose_gemm_method(const gs_gemm_problem *problem, size_t depth) {
    const gs_view *a = &problem->operands[GS_A];
    const gs_view *result = &problem->operands[GS_RESULT];
    sizes size = {0,
                  gs_rows_of(result),
                  gs_columns_of(result),
                  depth,
                  gs_gemm_is_symmetric(problem),
                  &problem->card};
    size.count = gs_view_size(result) / (size.m * size.n);
    const bool is_thin = size.n <= GS_THIN_COLUMNS || size.m <= MAX_THIN_SIDE;
    const bool can_split = problem->may_split && gs_columns_of(a) >= GS_SPLIT_MIN_DEPTH &&
                           depth <= MAX_SLICE_DEPTH && gs_split_is_built();

    gs_gemm_method method = {.fma = is_thin ? choose_thin(size, a) : choose_tiles(size)};
    method.splits = can_split && !is_thin && split_seconds(size) < tiled_seconds(size, method.fma);

    const gs_gemm_thresholds *tuning = &gs_gemm_tuning;
    if (tuning->kernel > 0) {
        method.splits = can_split && tuning->kernel == GS_FORCE_SPLIT;
        method.fma.lanes = choose_thin(size, a).lanes;
        method.fma.kernel = (gs_fma_kernel)((tuning->kernel - 1) % (GS_FORCE_SPLIT - 1));
    }
    method.fma.slice_count =
        gs_max(tuning->slice_count > 0 ? tuning->slice_count : method.fma.slice_count,
               gs_ceil_div(depth, MAX_SLICE_DEPTH));
    return method;
}

const char *gs_gemm_method_name(gs_gemm_method method) {
    static const char *const names[] = {
        [GS_LARGE_TILES] = "multiply-adds in large tiles",
        [GS_SMALL_TILES] = "multiply-adds in small tiles",
        [GS_TINY_TILES] = "multiply-adds in tiny tiles",
        [GS_THIN] = "multiply-adds by rows",
    };
    return method.splits ? "split product on tensor cores" : names[method.fma.kernel];
}
