// Faults in a result's pages before the download reaches them. This uses the workers' idle time,
// and gives each huge page to one thread. If several threads faulted on the same huge page, each
// would clear its own copy.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/view.h"

// A call prefaults at most this many results. Any others fault during their downloads.
#define GS_PREFAULT_REGIONS 64
// The workers may get this many pieces ahead of the calling thread, which is 40 ms of faults.
#define GS_PREFAULT_SLOTS 1024

typedef struct {
    gs_backlog pieces; // There is one piece for each huge page.
    // Piece p, once it is finished, leaves p + 1 in slot p % GS_PREFAULT_SLOTS.
    atomic_size_t slots[GS_PREFAULT_SLOTS];
    size_t piece_count;
    size_t finished; // Every piece below this number is finished.
    size_t region_count;
    struct {
        char *data;
        size_t bytes;
        size_t resident_bytes; // This much of the region's start already has pages.
        size_t end_piece;
    } regions[GS_PREFAULT_REGIONS];
} gs_prefault;

// Forgets all regions. No other thread may be using `prefault`.
void gs_prefault_reset(gs_prefault *prefault);

// Adds the pages of `view`, unless it is small, has gaps, may be a file or is already in memory.
// Prefaulting does not change the view's contents.
void gs_prefault_add(gs_prefault *prefault, const gs_view *view);

// Faults in one piece, or returns false if none is waiting. Any thread may call this.
bool gs_prefault_step(gs_prefault *prefault);

// Returns how many pieces must be finished before `part`, which lies in some result, is written.
size_t gs_prefault_pieces_before(const gs_prefault *prefault, const gs_view *part);

// Updates `finished`, and releases more pieces.
void gs_prefault_advance(gs_prefault *prefault);
