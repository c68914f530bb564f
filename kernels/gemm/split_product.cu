// The split product's main kernel. It is persistent: a block stays on its multiprocessor and takes
// tile after tile. One producer thread copies slabs into a ring in shared memory, and runs ahead
// into the next tile. Two consumer warpgroups each multiply half of the tile's rows, so while one
// adds a slab's sums to its totals, the other has the tensor cores.
//
// The producer also announces each tile, with the surveys of its rows and columns, through a second
// ring. The warpgroups therefore never wait for global memory between one tile and the next.
#include "kernels/gemm/split_results.cuh"
#include "kernels/gemm/wgmma.cuh"
#include "kernels/gpu.cuh"
#include "kernels/ptx.cuh"

namespace gs {
namespace {

constexpr int consumer_threads = GS_TILE_SIDE / warpgroup_rows * warpgroup_threads;
constexpr int consumer_warps = consumer_threads / warp_lanes;
constexpr int threads = consumer_threads + warp_lanes;
static_assert(consumer_warps == sizeof(gs_patch_flags) &&
                  consumer_warps * GS_PATCH_SIDE == GS_TILE_SIDE,
              "a warp has one row of patches");

// Three stages are the most that fit in the 227 KiB of shared memory that Hopper grants a block.
constexpr int stage_count = 3;

// One slab of each operand. The order is low, high for a but high, low for b. An instruction that
// takes one core from each half of both operands then pairs low with high and high with low.
struct Stage {
    char a_low[half_slab_bytes], a_high[half_slab_bytes];
    char b_high[half_slab_bytes], b_low[half_slab_bytes];
};

struct Announcement {
    alignas(16) gs_tile_survey a, b;
    TileIndex tile;
    size_t position; // The index of the tile's patch flags.
};

// A ring of slots, which the producer fills and every consumer warp then releases.
template <typename Slot, int count>
struct Ring {
    Slot slots[count];
    uint64_t filled[count], emptied[count];
};

struct alignas(row_group_bytes) Shared {
    Ring<Stage, stage_count> stages;
    Ring<Announcement, 2> announcements; // One for the current tile, and one for the next.
};

struct Params {
    gs_product product;
    Batches batches;
    TileOrder order;
    SplitOperand a, b;
    size_t tile_count;
    unsigned slab_count;
    gs_patch_flags *flags;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// One thread's position in a ring, with the parity of the barrier phase that it waits for.
template <typename Slot, int count>
class Cursor {
  public:
    __device__ explicit Cursor(Ring<Slot, count> &ring) : ring_(ring) {}

    // The producer waits until the consumers have released the slot. All slots start empty.
    __device__ Slot &await_empty() {
        await_phase(&ring_.emptied[index_], parity_ ^ 1);
        return ring_.slots[index_];
    }

    // Hands the slot to the consumers, with what this thread has written to it, as soon as bulk
    // copies have delivered `bytes` bytes.
    __device__ void expect(uint32_t bytes) {
        ptx::arrive_expecting(&ring_.filled[index_], bytes);
    }

    __device__ void copy(void *to, const void *from, uint32_t bytes) {
        ptx::start_load(to, from, bytes, &ring_.filled[index_]);
    }

    // A consumer waits until the producer has filled the slot.
    __device__ const Slot &await_filled() {
        await_phase(&ring_.filled[index_], parity_);
        return ring_.slots[index_];
    }

    // Releases the slot on behalf of the warp, whose lanes must all have finished with the slot.
    __device__ void release() {
        if (threadIdx.x % warp_lanes == 0) {
            ptx::arrive(&ring_.emptied[index_]);
        }
    }

    __device__ void advance() {
        if (++index_ == count) {
            index_ = 0;
            parity_ ^= 1;
        }
    }

  private:
    Ring<Slot, count> &ring_;
    int index_ = 0;
    unsigned parity_ = 0;
};

using StageCursor = Cursor<Stage, stage_count>;

template <typename Slot, int count>
__device__ void open_ring(Ring<Slot, count> &ring) {
    if (threadIdx.x < count) {
        ptx::open_barrier(&ring.filled[threadIdx.x], 1);
        ptx::open_barrier(&ring.emptied[threadIdx.x], consumer_warps);
        ptx::fence_shared();
    }
}

__device__ size_t a_tile(const Params &params, TileIndex tile) {
    return tile.batch * params.order.rows + tile.row;
}

__device__ size_t b_tile(const Params &params, TileIndex tile) {
    return tile.batch * params.order.columns + tile.column;
}

__device__ void copy_slabs(const Params &params, TileIndex tile, Terms terms, StageCursor &stages) {
    const bool takes_a_low = terms == Terms::low_of_a || terms >= Terms::both_lows;
    const bool takes_b_low = terms >= Terms::low_of_b;
    const char *a = params.a.slabs + a_tile(params, tile) * params.slab_count * GS_SLAB_BYTES;
    const char *b = params.b.slabs + b_tile(params, tile) * params.slab_count * GS_SLAB_BYTES;
    for (unsigned slab = 0; slab < params.slab_count;
         slab++, a += GS_SLAB_BYTES, b += GS_SLAB_BYTES) {
        Stage &stage = stages.await_empty();
        stages.expect((2 + takes_a_low + takes_b_low) * half_slab_bytes);
        stages.copy(stage.a_high, a, half_slab_bytes);
        if (takes_a_low) {
            stages.copy(stage.a_low, a + half_slab_bytes, half_slab_bytes);
        }
        stages.copy(stage.b_high, b, (1 + takes_b_low) * half_slab_bytes);
        stages.advance();
    }
}

__device__ void produce(const Params &params, Shared &shared) {
    Cursor stages(shared.stages);
    Cursor announcements(shared.announcements);
    for (size_t number = blockIdx.x; number < params.tile_count; number += gridDim.x) {
        const TileIndex tile = params.order[number];
        const gs_tile_survey &a = params.a.surveys[a_tile(params, tile)];
        const gs_tile_survey &b = params.b.surveys[b_tile(params, tile)];
        const Treatment treatment(a, b);
        Announcement &announcement = announcements.await_empty();
        announcement.tile = tile;
        announcement.position = params.order.position(tile);
        announcements.expect(sizeof a + sizeof b);
        announcements.copy(&announcement.a, &a, sizeof a);
        announcements.copy(&announcement.b, &b, sizeof b);
        announcements.advance();
        if (treatment.terms() != Terms::none) {
            copy_slabs(params, tile, treatment.terms(), stages);
        }
    }
}

// Returns a value that all lanes already share. The shuffle tells the compiler that the value is
// uniform, which keeps the descriptors out of per-thread registers.
__device__ inline unsigned warp_uniform(unsigned value) {
    return __shfl_sync(all_lanes, value, 0);
}

// Multiplies one stage's slabs. `a` and `b` point to the start of each operand in the stage. The
// small products come first, while the sums are still too small to truncate them away.
template <Terms terms>
__device__ __forceinline__ void multiply_slabs(Sums &sums, Halves a, Halves b) {
    [[maybe_unused]] constexpr int a_low = 0, a_high = half_slab_bytes;
    [[maybe_unused]] constexpr int b_high = 0, b_low = half_slab_bytes;
    bool adds = false;
    const auto multiply_halves = [&](int a_offset, int b_offset) {
        unrolled<GS_SLAB_DEPTH / instruction_depth>([&](int step) {
            start_product(sums, a.cores_at(a_offset + 2 * step * core_bytes, core_bytes),
                          b.cores_at(b_offset + 2 * step * core_bytes, core_bytes), adds);
            adds = true;
        });
    };
    // An instruction's sum does not depend on the order of its terms. Each instruction here takes
    // low times high and high times low together, so swapping the operands changes no bit.
    const auto multiply_crosswise = [&] {
        unrolled<slab_chunks>([&](int chunk) {
            start_product(sums, a.cores_at(chunk * core_bytes, half_slab_bytes),
                          b.cores_at(chunk * core_bytes, half_slab_bytes), adds);
            adds = true;
        });
    };
    run_products(sums, [&] {
        if constexpr (terms == Terms::all_four) {
            multiply_halves(a_low, b_low);
        }
        if constexpr (terms >= Terms::both_lows) {
            multiply_crosswise();
        } else if constexpr (terms == Terms::low_of_a) {
            multiply_halves(a_low, b_high);
        } else if constexpr (terms == Terms::low_of_b) {
            multiply_halves(a_high, b_low);
        }
        multiply_halves(a_high, b_high);
    });
}

template <Terms terms>
__device__ __forceinline__ void sum_tile(Sums &totals, unsigned slab_count, StageCursor &stages) {
    const unsigned warpgroup = warp_uniform(threadIdx.x / warpgroup_threads);
    const unsigned a_offset = warpgroup * (warpgroup_rows / core_rows) * row_group_bytes;
    Sums sums = {};
    for (unsigned slab = 0; slab < slab_count; slab++, stages.advance()) {
        const Stage &stage = stages.await_filled();
        multiply_slabs<terms>(sums, Halves(stage.a_low + a_offset), Halves(stage.b_high));
        stages.release();
        unrolled<GS_TILE_SIDE / 2>([&](int i) { totals[i] += sums[i]; });
    }
}

// Writes the warp's row of patches, except those that it flags for the multiply-add kernel.
__device__ __forceinline__ void finish_tile(const Params &params, const Announcement &announcement,
                                            Sums &totals) {
    const TileIndex tile = announcement.tile;
    const Treatment treatment(announcement.a, announcement.b);
    TileResults results(totals, announcement.a, announcement.b);
    unsigned flags = results.unscale() | (treatment.is_declined() ? UINT8_MAX : 0);
    if (__builtin_expect(treatment.distrusts_small_sums(), false)) {
        flags |= results.find_sums_under(least_huge_sum);
    }
    flags = __reduce_or_sync(all_lanes, flags);
    if (threadIdx.x % warp_lanes == 0) {
        auto *bytes = reinterpret_cast<uint8_t *>(params.flags + announcement.position);
        bytes[threadIdx.x / warp_lanes] = flags;
    }
    if (flags == UINT8_MAX) {
        return;
    }
    const gs_product &product = params.product;
    const BatchIndex batch = params.batches[tile.batch];
    const size_t row = tile.row * GS_TILE_SIDE;
    const size_t column = tile.column * GS_TILE_SIDE;
    const Output output = Output::at(product, batch, row, column);
    if (__builtin_expect(treatment.has_lone_rows(), false)) {
        results.take_lone_products(batch.of(product.a).from(row, 0),
                                   batch.of(product.b).from(column, 0), output);
    }
    results.store(output, flags);
    if (has_mirror_image(product, tile)) {
        results.store_transposed(Output::mirroring(product, batch, row, column), flags);
    }
}

__device__ void consume(const Params &params, Shared &shared) {
    Cursor stages(shared.stages);
    Cursor announcements(shared.announcements);
    for (size_t number = blockIdx.x; number < params.tile_count; number += gridDim.x) {
        const Announcement &announcement = announcements.await_filled();
        const Terms terms = Treatment(announcement.a, announcement.b).terms();
        Sums totals = {};
        switch (static_cast<Terms>(warp_uniform(static_cast<unsigned>(terms)))) {
        case Terms::none:
            break;
        case Terms::high:
            sum_tile<Terms::high>(totals, params.slab_count, stages);
            break;
        case Terms::low_of_a:
            sum_tile<Terms::low_of_a>(totals, params.slab_count, stages);
            break;
        case Terms::low_of_b:
            sum_tile<Terms::low_of_b>(totals, params.slab_count, stages);
            break;
        case Terms::both_lows:
            sum_tile<Terms::both_lows>(totals, params.slab_count, stages);
            break;
        case Terms::all_four:
            sum_tile<Terms::all_four>(totals, params.slab_count, stages);
            break;
        }
        finish_tile(params, announcement, totals);
        __syncwarp();
        announcements.release();
        announcements.advance();
    }
}

__global__ void __launch_bounds__(threads, 1)
    multiply_split(const __grid_constant__ Params params) {
    GS_DYNAMIC_SHARED(Shared, shared);
    open_ring(shared->stages);
    open_ring(shared->announcements);
    __syncthreads();
    if (warp_uniform(threadIdx.x / warp_lanes) < consumer_warps) {
        consume(params, *shared);
    } else if (threadIdx.x == consumer_threads) {
        produce(params, *shared);
    }
}

#else

// If the driver ever runs code that was not compiled for Hopper, this version flags every patch,
// which leaves the whole product to the multiply-add kernel.
__global__ void multiply_split(const __grid_constant__ Params params) {
    for (size_t tile = blockIdx.x; threadIdx.x == 0 && tile < params.tile_count;
         tile += gridDim.x) {
        params.flags[params.order.position(params.order[tile])] = ~gs_patch_flags{0};
    }
}

#endif

} // namespace
} // namespace gs

bool gs_split_is_built(void) {
    bool is_built = false;
#ifdef __CUDA_ARCH_LIST__
    for (const int arch : {__CUDA_ARCH_LIST__}) {
        is_built |= arch == 900;
    }
#endif
    return is_built;
}

cudaError_t gs_launch_split_product(const gs_product *product, const void *split_a,
                                    const void *split_b, gs_patch_flags *flags,
                                    cudaStream_t stream) {
    using namespace gs;
    Gpu gpu = {};
    GS_CUDA_TRY(describe_gpu(gpu));
    GS_CUDA_TRY(gpu.allow_shared_bytes(multiply_split, sizeof(Shared)));
    const TileOrder order(*product, GS_TILE_SIDE);
    const Params params = {*product,
                           Batches(*product),
                           order,
                           SplitOperand(split_a, *product, product->m),
                           SplitOperand(split_b, *product, product->n),
                           gs_product_count(product) * order.tiles_per_matrix.value,
                           static_cast<unsigned>(ceil_div<size_t>(product->k, GS_SLAB_DEPTH)),
                           flags};
    const auto blocks =
        static_cast<unsigned>(lesser<size_t>(params.tile_count, gpu.multiprocessors));
    return launch_kernel(multiply_split, {blocks, threads, sizeof(Shared)}, stream, params);
}
