// What fits on a card, by the limits that its attributes give, and CUDA's calls that tell of it.
#include "tests/standin/simt/launch.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>

#include "tests/standin/simt/hopper.h"
#include "tests/standin/simt/shared_memory.h"

namespace simt {
namespace {

std::mutex lock;
// The dynamic shared memory for which each kernel has opted in, on each device.
std::map<std::pair<int, const void *>, size_t> allowances;

size_t limit(cudaDeviceAttr attribute) {
    return static_cast<size_t>(standin_attribute(attribute));
}

bool fits(const char *what, size_t asked, size_t most) {
    if (asked > most) {
        (void)std::fprintf(stderr, "stand-in: %zu %s do not fit, where the limit is %zu\n", asked,
                           what, most);
    }
    return asked <= most;
}

bool fits(const char *what, dim3 asked, cudaDeviceAttr x, cudaDeviceAttr y, cudaDeviceAttr z) {
    return asked.x > 0 && asked.y > 0 && asked.z > 0 && fits(what, asked.x, limit(x)) &&
           fits(what, asked.y, limit(y)) && fits(what, asked.z, limit(z));
}

size_t size_of(dim3 shape) {
    return size_t{shape.x} * shape.y * shape.z;
}

bool fits_shared(const void *kernel, size_t dynamic_bytes) {
    return fits("bytes of shared memory", static_shared_bytes(kernel) + dynamic_bytes,
                limit(cudaDevAttrMaxSharedMemoryPerBlockOptin));
}

bool is_allowed(const void *kernel, size_t dynamic_bytes) {
    const std::scoped_lock held(lock);
    const auto allowance = allowances.find({standin_current_device(), kernel});
    if (allowance != allowances.end()) {
        return fits("bytes of dynamic shared memory", dynamic_bytes, allowance->second);
    }
    return fits("bytes of shared memory without opting in",
                static_shared_bytes(kernel) + dynamic_bytes,
                limit(cudaDevAttrMaxSharedMemoryPerBlock));
}

// Only nvcc knows a kernel's registers, so a real card may hold fewer.
size_t blocks_per_multiprocessor(const void *kernel, size_t threads, size_t dynamic_bytes) {
    const size_t all_bytes = limit(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
    const size_t reserved_bytes = all_bytes - limit(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const size_t block_bytes = static_shared_bytes(kernel) + dynamic_bytes + reserved_bytes;
    return std::min(limit(cudaDevAttrMaxThreadsPerMultiProcessor) / threads,
                    all_bytes / std::max<size_t>(block_bytes, 1));
}

} // namespace

cudaError_t admit(const cudaLaunchConfig_t &config, const void *kernel, Launch &launch) {
    launch = {kernel, config.gridDim, config.blockDim, config.dynamicSmemBytes, false};
    for (const cudaLaunchAttribute &attribute : std::span(config.attrs, config.numAttrs)) {
        standin_require(attribute.id == cudaLaunchAttributeCooperative, "an unknown attribute");
        launch.is_cooperative = attribute.val.cooperative != 0;
    }
    const size_t threads = size_of(launch.threads);
    if (!fits("blocks along one side", launch.blocks, cudaDevAttrMaxGridDimX,
              cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ) ||
        !fits("threads along one side", launch.threads, cudaDevAttrMaxBlockDimX,
              cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ) ||
        !fits("threads in a block", threads, limit(cudaDevAttrMaxThreadsPerBlock))) {
        return cudaErrorInvalidConfiguration;
    }
    if (!fits_shared(kernel, launch.dynamic_shared_bytes) ||
        !is_allowed(kernel, launch.dynamic_shared_bytes)) {
        return cudaErrorInvalidValue;
    }
    const size_t each = blocks_per_multiprocessor(kernel, threads, launch.dynamic_shared_bytes);
    const size_t resident = limit(cudaDevAttrMultiProcessorCount) * each;
    if (launch.is_cooperative && size_of(launch.blocks) > resident - each) {
        standin_await_neighbour();
    }
    return !launch.is_cooperative || fits("cooperative blocks", size_of(launch.blocks), resident)
               ? cudaSuccess
               : cudaErrorCooperativeLaunchTooLarge;
}

void run_kernel(const Launch &launch, void (*run_thread)(const void *), const void *context) {
    standin_hide_other_devices(true);
    run_grid(launch, run_thread, context);
    standin_hide_other_devices(false);
    standin_require(!has_stores_in_flight(), "a kernel ended without awaiting its bulk copies");
}

} // namespace simt

cudaError_t cudaFuncSetAttribute(const void *func, cudaFuncAttribute attr, int value) {
    standin_require(attr == cudaFuncAttributeMaxDynamicSharedMemorySize, "an unknown attribute");
    if (!simt::fits_shared(func, value)) {
        return cudaErrorInvalidValue;
    }
    const std::scoped_lock held(simt::lock);
    simt::allowances[{standin_current_device(), func}] = value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attr, const void *func) {
    *attr = {};
    attr->sharedSizeBytes = simt::static_shared_bytes(func);
    attr->maxThreadsPerBlock = 1024;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize) {
    *numBlocks =
        static_cast<int>(simt::blocks_per_multiprocessor(func, blockSize, dynamicSMemSize));
    return cudaSuccess;
}
