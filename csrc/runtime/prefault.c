#include "csrc/runtime/prefault.h"

#include <stdint.h>
#include <sys/mman.h>

#include "csrc/runtime/pages.h"

void gs_prefault_reset(gs_prefault *prefault) {
    prefault->pieces.released = 0;
    prefault->pieces.claimed = 0;
    prefault->finished_pieces = 0;
    prefault->region_count = 0;
}

static bool is_resident(char *address) {
    unsigned char state = 0;
    return mincore(address - (uintptr_t)address % gs_page_bytes(), 1, &state) == 0 && (state & 1);
}

static size_t bytes_into_huge_page(const char *address) {
    return (uintptr_t)address % GS_HUGE_PAGE_BYTES;
}

void gs_prefault_add(gs_prefault *prefault, const gs_view *view) {
    const size_t bytes = gs_view_bytes(view);
    // A file may be larger than the RAM, and would then be written out twice.
    // The middle is sampled because an allocator writes its own records at either end.
    if (bytes < GS_HUGE_PAGE_BYTES || prefault->region_count == GS_PREFAULT_REGIONS ||
        view->may_be_file || !gs_view_is_dense(view) || is_resident(view->data + bytes / 2)) {
        return;
    }
    const size_t pieces = gs_ceil_div(bytes_into_huge_page(view->data) + bytes, GS_HUGE_PAGE_BYTES);
    const size_t region = prefault->region_count++;
    prefault->regions[region].data = view->data;
    prefault->regions[region].bytes = bytes;
    prefault->regions[region].end_piece = prefault->pieces.released + pieces;
    prefault->pieces.released += pieces;
}

bool gs_prefault_step(gs_prefault *prefault) {
    size_t piece = 0;
    if (!gs_backlog_claim(&prefault->pieces, &piece)) {
        return false;
    }
    size_t region = 0;
    size_t first_piece = 0;
    while (piece >= prefault->regions[region].end_piece) {
        first_piece = prefault->regions[region++].end_piece;
    }
    char *data = prefault->regions[region].data;
    const size_t skew = bytes_into_huge_page(data);
    const size_t boundary = (piece - first_piece) * GS_HUGE_PAGE_BYTES;
    const size_t end =
        gs_min(boundary + GS_HUGE_PAGE_BYTES - skew, prefault->regions[region].bytes);
    const size_t page_bytes = gs_page_bytes();
    for (size_t offset = gs_max(boundary, skew) - skew; offset < end; offset += page_bytes) {
        // A write that changes nothing. Reading first would map the shared zero page instead.
        atomic_fetch_add_explicit((volatile atomic_char *)(data + offset), 0, memory_order_relaxed);
    }
    prefault->finished_pieces++;
    return true;
}

bool gs_prefault_is_done(const gs_prefault *prefault) {
    return prefault->finished_pieces == prefault->pieces.released;
}
