#include "csrc/ops/spectra/host_times.h"

#include "csrc/runtime/base.h"
#include "csrc/runtime/streaming.h"

// So many times are computed in the cache, and then streamed past it.
#define BLOCK_LENGTH 512

void gs_write_times_on_host(double *to, size_t count, const gs_clock *clock) {
    alignas(GS_CACHE_LINE_BYTES) double block[BLOCK_LENGTH];
    const gs_clock copy = *clock;
    for (size_t first = 0; first < count; first += BLOCK_LENGTH) {
        for (int i = 0; i < BLOCK_LENGTH; i++) {
            block[i] = gs_time_at(&copy, (double)first + i);
        }
        gs_stream_copy((char *)(to + first), (const char *)block,
                       gs_min(count - first, BLOCK_LENGTH) * sizeof *block);
    }
    gs_stream_fence();
}
