// Takes the place of cudaLaunchKernelEx, which would lose the types of the kernel's parameters.
#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "tests/standin/simt/scheduler.h"
#include "tests/standin/standin.h"

namespace simt {

// Refuses, with CUDA's error and a line on stderr, a launch that the current card could not hold.
cudaError_t admit(const cudaLaunchConfig_t &config, const void *kernel, Launch &launch);

// As run_grid, and then checks that the kernel has left no work in flight.
void run_kernel(const Launch &launch, void (*run_thread)(const void *), const void *context);

template <typename... Parameters>
cudaError_t launch_kernel(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                          std::type_identity_t<Parameters>... arguments) {
    const auto call = [=] { kernel(arguments...); };
    struct Step {
        Launch launch;
        decltype(call) run_thread;
    };
    static_assert(std::is_trivially_copy_constructible_v<Step> &&
                  alignof(Step) <= alignof(max_align_t));
    static_assert(sizeof call <= 4096, "a kernel takes no more than 4 KiB of parameters");

    Step step{{}, call};
    const cudaError_t error = admit(*config, reinterpret_cast<const void *>(kernel), step.launch);
    const auto run = [](const void *queued) {
        const auto run_thread = [](const void *own) {
            static_cast<const Step *>(own)->run_thread();
        };
        run_kernel(static_cast<const Step *>(queued)->launch, run_thread, queued);
    };
    return error != cudaSuccess ? error : standin_enqueue(config->stream, run, &step, sizeof step);
}

} // namespace simt
