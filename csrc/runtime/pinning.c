#include "csrc/runtime/pinning.h"

#include "csrc/runtime/workers.h"

gs_pin_thresholds gs_pin_tuning = {
    .max_thread_count = 4,
    .min_bytes = 2 * GS_MIB,
    .max_pin_grains = 128,
    .slack_grains = 128,
    .min_speedup = 2,
    .grains_per_thread = 96,
};

// Staging is quick while the data is in cache, and each worker takes a share of it. So the size
// from which pins win grows quickly with the threads. The cube is a rough fit to one to four cores.
bool gs_should_pin(size_t bytes) {
    const size_t thread_count = gs_workers_thread_count();
    return thread_count <= gs_pin_tuning.max_thread_count &&
           bytes >= gs_pin_tuning.min_bytes * thread_count * thread_count * thread_count;
}
