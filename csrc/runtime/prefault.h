// Faults in a result's pages before the download reaches them. It fills the workers' idle time, and
// it gives each huge page to one thread: several that fault on the same page each clear a copy.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/view.h"

// Results past this many are left to fault during their download.
#define GS_PREFAULT_REGIONS 16

typedef struct {
    gs_backlog pieces; // One for each huge page.
    atomic_size_t finished_pieces;
    size_t region_count;
    struct {
        char *data;
        size_t bytes;
        size_t end_piece;
    } regions[GS_PREFAULT_REGIONS];
} gs_prefault;

// Only while no other thread uses it.
void gs_prefault_reset(gs_prefault *prefault);

// Adds `view`, unless it is small, has gaps or is already in memory. Its contents do not change.
void gs_prefault_add(gs_prefault *prefault, const gs_view *view);

// Any thread: does one piece, or returns false if none is waiting.
bool gs_prefault_step(gs_prefault *prefault);

bool gs_prefault_is_done(const gs_prefault *prefault);
