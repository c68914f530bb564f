#include "csrc/ops/spectra/host_times.h"

#include "csrc/runtime/pages.h"
#include "csrc/runtime/streaming.h"

// So many times are computed in the cache, and then streamed past it.
#define BLOCK_LENGTH 512
#define PIECE_LENGTH ((size_t)32 * BLOCK_LENGTH)
// Consecutive pieces lie in different *stripes* of the array, so that threads seldom fault on the
// same huge page. Each would clear its own copy of it.
#define MAX_STRIPE_COUNT 64

static size_t stripe_count_of(const gs_host_times *times) {
    return gs_clamp(times->count * sizeof *times->data / GS_HUGE_PAGE_BYTES, 1, MAX_STRIPE_COUNT);
}

static size_t pieces_per_stripe(const gs_host_times *times) {
    return gs_ceil_div(times->count, stripe_count_of(times) * PIECE_LENGTH);
}

static void write_piece(const void *context, size_t piece) {
    const gs_host_times times = *(const gs_host_times *)context;
    const size_t stripe_count = stripe_count_of(&times);
    const size_t start =
        (piece % stripe_count * pieces_per_stripe(&times) + piece / stripe_count) * PIECE_LENGTH;
    const size_t end = gs_min(start + PIECE_LENGTH, times.count);
    alignas(GS_CACHE_LINE_BYTES) double block[BLOCK_LENGTH];
    for (size_t first = start; first < end; first += BLOCK_LENGTH) {
        for (int i = 0; i < BLOCK_LENGTH; i++) {
            block[i] = gs_time_at(&times.clock, (double)first + i);
        }
        gs_stream_copy((char *)(times.data + first), (const char *)block,
                       gs_min(end - first, BLOCK_LENGTH) * sizeof *block);
    }
    gs_stream_fence();
}

gs_chore gs_chore_of_times(const gs_host_times *times) {
    return (gs_chore){write_piece, times, stripe_count_of(times) * pieces_per_stripe(times)};
}
