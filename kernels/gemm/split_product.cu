// A block stays on its multiprocessor, and takes tile after tile. One thread copies slabs into a
// ring in shared memory, and runs ahead into the next tile. Two warpgroups each multiply half of
// the rows: while one adds a slab's sums to its totals, the other has the tensor cores.
#include "kernels/gemm/hopper.cuh"
#include "kernels/gpu.cuh"

namespace gs {
namespace {

constexpr int consumer_threads = GS_TILE_SIDE / warpgroup_rows * warpgroup_threads;
constexpr int consumer_warps = consumer_threads / warp_lanes;
constexpr int threads = consumer_threads + warp_lanes;
static_assert(consumer_warps == sizeof(gs_strip_flags) &&
                  consumer_warps * GS_STRIP_ROWS == GS_TILE_SIDE,
              "a strip is a warp's rows");

// As many as fit in the 227 KiB of shared memory that Hopper grants a block.
constexpr int stage_count = 3;

struct alignas(8 * slab_row_bytes) Ring {
    struct {
        char a[GS_SLAB_BYTES], b[GS_SLAB_BYTES];
    } stages[stage_count];
    uint64_t filled[stage_count], emptied[stage_count];
};

struct Job {
    gs_product product;
    Batches batches;
    TileOrder order;
    SplitOperand a, b;
    size_t tile_count;
    unsigned slab_count;
    gs_strip_flags *flags;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

namespace ptx = cuda::ptx;

struct RingPosition {
    int stage = 0;
    unsigned parity = 0;

    __device__ void advance() {
        if (++stage == stage_count) {
            stage = 0;
            parity ^= 1;
        }
    }
};

__device__ size_t a_tile(const Job &job, TileIndex tile) {
    return tile.batch * job.order.rows + tile.row;
}

__device__ size_t b_tile(const Job &job, TileIndex tile) {
    return tile.batch * job.order.columns + tile.column;
}

__device__ void produce(const Job &job, Ring &ring) {
    RingPosition position;
    for (size_t number = blockIdx.x; number < job.tile_count; number += gridDim.x) {
        const TileIndex tile = job.order[number];
        const char *a = job.a.slabs + a_tile(job, tile) * job.slab_count * GS_SLAB_BYTES;
        const char *b = job.b.slabs + b_tile(job, tile) * job.slab_count * GS_SLAB_BYTES;
        for (size_t slab = 0; slab < job.slab_count; slab++, position.advance()) {
            auto &stage = ring.stages[position.stage];
            uint64_t *filled = &ring.filled[position.stage];
            await_phase(&ring.emptied[position.stage], position.parity ^ 1); // At first, a given.
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                           filled, sizeof stage);
            ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, stage.a,
                               a + slab * GS_SLAB_BYTES, GS_SLAB_BYTES, filled);
            ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, stage.b,
                               b + slab * GS_SLAB_BYTES, GS_SLAB_BYTES, filled);
        }
    }
}

// The small products come first, while the sums are too small to truncate them.
__device__ __forceinline__ void multiply_slabs(Sums &sums, Halves a, Halves b) {
    run_products(sums, [&] {
        unrolled<3>([&](int term) {
            unrolled<GS_SLAB_DEPTH / instruction_depth>([&](int step) {
                const int offset = step * instruction_depth * 2;
                start_product(sums, a.at(offset + (term == 0 ? low_halves_offset : 0)),
                              b.at(offset + (term == 1 ? low_halves_offset : 0)), term + step > 0);
            });
        });
    });
}

// Undoes the scales, and either writes the warp's strip or flags it.
__device__ __forceinline__ void finish_strip(const Job &job, TileIndex tile, Sums &totals) {
    const int warp = static_cast<int>(threadIdx.x) / warp_lanes;
    const int lane = static_cast<int>(threadIdx.x) % warp_lanes;
    const int row = warp * GS_STRIP_ROWS + lane / 4;
    const int column = lane % 4 * 2;
    const gs_row_scale *rows = job.a.scales + a_tile(job, tile) * GS_TILE_SIDE + row;
    const gs_row_scale *columns = job.b.scales + b_tile(job, tile) * GS_TILE_SIDE + column;
    const gs_row_scale row_scales[] = {rows[0], rows[8]};

    bool is_trusted = true;
    unrolled<GS_TILE_SIDE / 8>([&](int group) {
        const auto pair = *reinterpret_cast<const Vector<gs_row_scale, 2> *>(columns + 8 * group);
        unrolled<4>([&](int i) {
            const gs_row_scale mine = row_scales[i / 2];
            const gs_row_scale other = pair.at[i % 2];
            float &total = totals[4 * group + i];
            is_trusted &= fabsf(total) >= mine.doubt + other.doubt;
            total = PowerOfTwo(mine.exponent + other.exponent).times(total);
        });
    });
    is_trusted = __all_sync(all_lanes, is_trusted);
    if (lane == 0) {
        reinterpret_cast<uint8_t *>(job.flags + job.order.position(tile))[warp] = !is_trusted;
    }
    if (!is_trusted) {
        return;
    }

    const Output output(job.product, job.batches[tile.batch], tile.row * GS_TILE_SIDE,
                        tile.column * GS_TILE_SIDE);
    if (output.is_simple<2>(GS_TILE_SIDE)) {
        unrolled<GS_TILE_SIDE / 4>([&](int i) {
            output.store_whole<2>(row + i % 2 * 8, column + i / 2 * 8,
                                  {{totals[2 * i], totals[2 * i + 1]}});
        });
    } else {
        unrolled<GS_TILE_SIDE / 2>([&](int i) {
            output.store(row + i / 2 % 2 * 8, column + i / 4 * 8 + i % 2, totals[i]);
        });
    }
}

__device__ void consume(const Job &job, Ring &ring) {
    // The shuffle tells the compiler that a warp agrees on it, which keeps descriptors out of
    // registers.
    const unsigned warpgroup = __shfl_sync(all_lanes, threadIdx.x / warpgroup_threads, 0);
    RingPosition position;
    Sums sums = {};
    for (size_t number = blockIdx.x; number < job.tile_count; number += gridDim.x) {
        Sums totals = {};
        for (unsigned slab = 0; slab < job.slab_count; slab++, position.advance()) {
            const auto &stage = ring.stages[position.stage];
            await_phase(&ring.filled[position.stage], position.parity);
            multiply_slabs(sums, Halves(stage.a + warpgroup * warpgroup_rows * slab_row_bytes),
                           Halves(stage.b));
            if (threadIdx.x % warp_lanes == 0) {
                ptx::mbarrier_arrive(&ring.emptied[position.stage]);
            }
            unrolled<GS_TILE_SIDE / 2>([&](int i) { totals[i] += sums[i]; });
        }
        finish_strip(job, job.order[number], totals);
        // The next product ignores these. Setting them frees their registers for finish_strip.
        unrolled<GS_TILE_SIDE / 2>([&](int i) { sums[i] = 0; });
    }
}

__global__ void __launch_bounds__(threads, 1) multiply_split(const __grid_constant__ Job job) {
    extern __shared__ Ring rings[];
    Ring &ring = rings[0];
    if (threadIdx.x < stage_count) {
        ptx::mbarrier_init(&ring.filled[threadIdx.x], 1);
        ptx::mbarrier_init(&ring.emptied[threadIdx.x], +consumer_warps);
        ptx::fence_proxy_async(ptx::space_shared);
    }
    __syncthreads();
    if (threadIdx.x < consumer_threads) {
        consume(job, ring);
    } else if (threadIdx.x == consumer_threads) {
        produce(job, ring);
    }
}

#else

// Should the driver ever run other code than Hopper's own, everything is left to the multiply-adds.
__global__ void multiply_split(const __grid_constant__ Job job) {
    for (size_t tile = blockIdx.x; threadIdx.x == 0 && tile < job.tile_count; tile += gridDim.x) {
        job.flags[tile] = ~gs_strip_flags{0};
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
                                    const void *split_b, gs_strip_flags *flags,
                                    cudaStream_t stream) {
    using namespace gs;
    Gpu gpu = {};
    GS_CUDA_TRY(describe_gpu(false, gpu));
    GS_CUDA_TRY(cudaFuncSetAttribute(multiply_split, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     sizeof(Ring)));
    const TileOrder order(*product, GS_TILE_SIDE);
    const Job job = {*product,
                     Batches(*product),
                     order,
                     SplitOperand(split_a, *product, product->m),
                     SplitOperand(split_b, *product, product->n),
                     gs_product_count(product) * order.rows * order.columns,
                     static_cast<unsigned>(ceil_div<size_t>(product->k, GS_SLAB_DEPTH)),
                     flags};
    const auto blocks = static_cast<unsigned>(lesser<size_t>(job.tile_count, gpu.multiprocessors));
    multiply_split<<<blocks, threads, sizeof(Ring), stream>>>(job);
    return cudaGetLastError();
}
