// Small kernels, sound and faulty, that show what the stand-in lets pass and what it does not.
// Usage: simt_checks NAME [SEED]. It runs the kernel of that name, and prints what that wrote.
#include <cooperative_groups.h>
#include <cuda/atomic>

#include <cstdio>
#include <map>
#include <string>

#include "kernels/attributes.h"
#include "kernels/block.cuh"
#include "kernels/bulk_ptx.cuh"
#include "kernels/launch.cuh"

// NOLINTBEGIN(readability-static-definition-in-anonymous-namespace): dialect.h adds `static`.
namespace gs {
namespace {

constexpr unsigned result_count = 4;
constexpr unsigned threads = 2 * warp_lanes;

unsigned *dynamic_words() {
    GS_DYNAMIC_SHARED(unsigned, words);
    return words;
}

__global__ void early_exits(unsigned *results) {
    if (threadIdx.x % 4 != 0) {
        return;
    }
    results[0] = __syncthreads_count(1);
    results[1] = __ballot_sync(all_lanes, 1);
    results[2] = __shfl_sync(all_lanes, 7U, 4);
    results[3] = __shfl_sync(all_lanes, 7U, 5);
}

__global__ void half_warps(unsigned *results) {
    const unsigned half = threadIdx.x % warp_lanes / 16;
    const unsigned mask = 0xFFFFU << 16 * half;
    results[half] = __shfl_sync(mask, threadIdx.x % warp_lanes, 16 * half + 3);
    results[2 + half] = __match_any_sync(mask, 1);
}

// The second block to run must not find what the first has left.
__global__ void fresh_memory(unsigned *results) {
    __shared__ unsigned fixed[threads];
    results[0] = std::exchange(fixed[threadIdx.x], 0);
    results[1] = std::exchange(dynamic_words()[threadIdx.x], 0);
}

// Each block keeps its own shared memory while the others run.
__global__ void grid_barrier(unsigned *results) {
    __shared__ unsigned fixed;
    fixed = blockIdx.x + 1;
    *dynamic_words() = 16 * fixed;
    atomicAdd(&results[0], 1);
    cooperative_groups::this_grid().sync();
    results[1] = results[0];
    results[2 + blockIdx.x] = fixed + *dynamic_words();
}

__global__ void last_to_run(unsigned *results) {
    results[0] = blockIdx.x;
    results[1] = warp_index();
    results[2] = lane_index();
}

__global__ void divergent_barriers(unsigned * /*results*/) {
    if (warp_index() == 0) { // NOLINT(bugprone-branch-clone)
        __syncthreads();
    } else {
        __syncthreads();
    }
}

__global__ void shuffle_of_some(unsigned *results) {
    if (lane_index() > 0) {
        results[0] = __shfl_sync(all_lanes, 1U, 0);
    }
    __syncthreads();
}

__global__ void deserted_grid(unsigned * /*results*/) {
    if (blockIdx.x > 0) {
        cooperative_groups::this_grid().sync();
    }
}

// It ends only if all blocks run at once.
__global__ void wait_for_all(unsigned *results) {
    const cuda::atomic_ref<unsigned, cuda::thread_scope_device> arrivals(results[0]);
    if (threadIdx.x == 0) {
        arrivals.fetch_add(1, cuda::memory_order_release);
        while (arrivals.load(cuda::memory_order_acquire) < gridDim.x) {
        }
    }
}

__global__ void past_static(unsigned *results) {
    __shared__ unsigned fixed[threads];
    const volatile unsigned *volatile words = fixed;
    results[0] = words[threadIdx.x + 1];
}

__global__ void past_dynamic(unsigned *results) {
    results[0] = dynamic_words()[threadIdx.x + 1];
}

__global__ void past_global(unsigned *results) {
    results[threadIdx.x] = 0;
}

__global__ void misaligned(unsigned *results) {
    results[0] = reinterpret_cast<const uint2 *>(results + 1)->y;
}

enum class Slip : uint8_t { none, no_commit, early_reuse, no_wait };

template <Slip slip>
__global__ void bulk_copy(unsigned *results) {
    namespace ptx = gs::ptx;
    unsigned *words = dynamic_words();
    if (threadIdx.x > 0) {
        return;
    }
    words[0] = 1;
    ptx::start_store(results, words, 16);
    if (slip != Slip::no_commit) {
        ptx::commit_stores();
    }
    if (slip != Slip::early_reuse) {
        ptx::await_store_reads();
    }
    words[0] = 2;
    if (slip != Slip::no_wait) {
        ptx::await_store_writes();
    }
}

__global__ void large_static(unsigned *results) {
    __shared__ unsigned fixed[10 << 10];
    fixed[threadIdx.x] = 1;
    results[0] = fixed[threadIdx.x ^ 1];
}

struct Check {
    void (*kernel)(unsigned *);
    Grid grid = {2, threads, threads * sizeof(unsigned)};
    bool opts_in = false;
};

Check check_named(const std::string &name) {
    const Grid cooperative{2, threads, sizeof(unsigned), true};
    const std::map<std::string, Check> checks = {
        {"early_exits", {early_exits}},
        {"half_warps", {half_warps}},
        {"fresh_memory", {fresh_memory}},
        {"grid_barrier", {grid_barrier, cooperative}},
        {"wait_for_all", {wait_for_all, cooperative}},
        {"last_to_run", {last_to_run}},
        {"divergent_barriers", {divergent_barriers}},
        {"shuffle_of_some", {shuffle_of_some}},
        {"deserted_grid", {deserted_grid, cooperative}},
        {"grid_barrier_in_turns", {grid_barrier}},
        {"wait_for_all_in_turns", {wait_for_all}},
        {"past_static", {past_static}},
        {"past_dynamic", {past_dynamic}},
        {"past_global", {past_global}},
        {"misaligned", {misaligned}},
        {"bulk_copy", {bulk_copy<Slip::none>}},
        {"no_commit", {bulk_copy<Slip::no_commit>}},
        {"early_reuse", {bulk_copy<Slip::early_reuse>}},
        {"no_wait", {bulk_copy<Slip::no_wait>}},
        {"no_blocks", {last_to_run, {0, threads}}},
        {"tall_grid", {last_to_run, {dim3(1, 1 << 16), 1}}},
        {"wide_block", {last_to_run, {1, dim3(64, 32)}}},
        {"not_opted_in", {large_static, {1, threads, 9 << 10}}},
        {"much_shared", {large_static, {1, threads, 25 << 10}, true}},
        {"many_blocks", {large_static, {3, threads, 0, true}}},
    };
    return checks.at(name);
}

cudaError_t run(const Check &check) {
    unsigned *results = nullptr;
    GS_CUDA_TRY(cudaSetDevice(0));
    GS_CUDA_TRY(cudaMalloc(&results, result_count * sizeof *results));
    GS_CUDA_TRY(cudaMemsetAsync(results, 0, result_count * sizeof *results, cudaStreamLegacy));
    if (check.opts_in) {
        GS_CUDA_TRY(cudaFuncSetAttribute(reinterpret_cast<const void *>(check.kernel),
                                         cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         static_cast<int>(check.grid.shared_bytes)));
    }
    GS_CUDA_TRY(launch_kernel(check.kernel, check.grid, cudaStreamLegacy, results));
    GS_CUDA_TRY(cudaDeviceSynchronize());
    std::printf("%x %x %x %x\n", results[0], results[1], results[2], results[3]);
    return cudaFree(results);
}

} // namespace
} // namespace gs
// NOLINTEND(readability-static-definition-in-anonymous-namespace)

// The card has two multiprocessors of 64 KiB.
int main(int argc, char **argv) {
    gs_override_attribute(cudaDevAttrMultiProcessorCount, 2);
    gs_override_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 64 << 10);
    gs_override_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, 64 << 10);
    standin_seed(argc > 2 ? std::stoul(argv[2]) : 0);
    return gs::run(gs::check_named(argv[1])) == cudaSuccess ? 0 : 1;
}
