#include "csrc/runtime/prefault.h"

#include <stdint.h>
#include <sys/mman.h>

#include "csrc/runtime/pages.h"

// A smaller result is taken to be wholly resident or not at all, which saves a system call.
#define MIN_PARTIAL_BYTES (64 * GS_MIB)

void gs_prefault_reset(gs_prefault *prefault) {
    for (size_t slot = 0; slot < gs_min(prefault->piece_count, GS_PREFAULT_SLOTS); slot++) {
        atomic_store_explicit(&prefault->slots[slot], 0, memory_order_relaxed);
    }
    prefault->pieces.released = 0;
    prefault->pieces.claimed = 0;
    prefault->piece_count = prefault->finished = 0;
    prefault->region_count = 0;
}

static size_t bytes_into_huge_page(const char *address) {
    return (uintptr_t)address % GS_HUGE_PAGE_BYTES;
}

// Estimates how many bytes from `data` on already have pages. The two ends are not sampled, because
// an allocator writes its own records there. A buffer from the result pool always has pages in its
// first half.
static size_t resident_bytes_of(char *data, size_t bytes) {
    if (!gs_pages_are_resident(data + bytes / 2, 1)) {
        return 0;
    }
    const bool is_whole = bytes < MIN_PARTIAL_BYTES ||
                          gs_pages_are_resident(data + bytes - 2 * GS_HUGE_PAGE_BYTES, 1);
    return is_whole ? bytes : bytes / 2;
}

void gs_prefault_add(gs_prefault *prefault, const gs_view *view) {
    const size_t bytes = gs_view_bytes(view);
    // A mapped file may be larger than RAM, and prefaulting would then write it to disk twice.
    if (bytes < GS_HUGE_PAGE_BYTES || prefault->region_count == GS_PREFAULT_REGIONS ||
        view->may_be_file || !gs_view_is_dense(view)) {
        return;
    }
    const size_t resident_bytes = resident_bytes_of(view->data, bytes);
    if (resident_bytes == bytes) {
        return;
    }
    const size_t pieces = gs_ceil_div(bytes_into_huge_page(view->data) + bytes, GS_HUGE_PAGE_BYTES);
    const size_t region = prefault->region_count++;
    prefault->regions[region].data = view->data;
    prefault->regions[region].bytes = bytes;
    prefault->regions[region].resident_bytes = resident_bytes;
    prefault->piece_count += pieces;
    prefault->regions[region].end_piece = prefault->piece_count;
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
    const size_t begin = gs_max(boundary, skew + prefault->regions[region].resident_bytes) - skew;
    for (size_t offset = begin; offset < end; offset += page_bytes) {
        // This write changes nothing. Reading first would map the shared zero page instead.
        atomic_fetch_add_explicit((volatile atomic_char *)(data + offset), 0, memory_order_relaxed);
    }
    prefault->slots[piece % GS_PREFAULT_SLOTS] = piece + 1;
    return true;
}

size_t gs_prefault_pieces_before(const gs_prefault *prefault, const gs_view *part) {
    for (size_t region = 0; region < prefault->region_count; region++) {
        const char *data = prefault->regions[region].data;
        const size_t bytes = prefault->regions[region].bytes;
        const size_t offset = (uintptr_t)part->data - (uintptr_t)data;
        if (offset < bytes) {
            const size_t end = gs_view_is_dense(part) ? offset + gs_view_bytes(part) : bytes;
            const size_t skew = bytes_into_huge_page(data);
            return prefault->regions[region].end_piece -
                   (gs_ceil_div(skew + bytes, GS_HUGE_PAGE_BYTES) -
                    gs_ceil_div(skew + end, GS_HUGE_PAGE_BYTES));
        }
    }
    return 0;
}

void gs_prefault_advance(gs_prefault *prefault) {
    while (prefault->slots[prefault->finished % GS_PREFAULT_SLOTS] == prefault->finished + 1) {
        prefault->finished++;
    }
    const size_t released = gs_min(prefault->piece_count, prefault->finished + GS_PREFAULT_SLOTS);
    // A needless store would take the cache line from the workers.
    if (released > prefault->pieces.released) {
        prefault->pieces.released = released;
    }
}
