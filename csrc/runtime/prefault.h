// Faults in a result's pages before the download reaches them. It fills the workers' idle time, and
// it gives each huge page to one thread: several that fault on the same page each clear a copy.
#pragma once

#include "csrc/runtime/base.h"
#include "csrc/runtime/view.h"

// Results past this many are left to fault during their download.
#define GS_PREFAULT_REGIONS 16
// How far the workers may get ahead of the calling thread, which is 40 ms of faults.
#define GS_PREFAULT_SLOTS 1024

typedef struct {
    gs_backlog pieces; // One for each huge page.
    // Piece p, once it is finished, leaves p + 1 in slot p % GS_PREFAULT_SLOTS.
    atomic_size_t slots[GS_PREFAULT_SLOTS];
    size_t piece_count;
    size_t finished; // Every piece below this is.
    size_t region_count;
    struct {
        char *data;
        size_t bytes;
        size_t resident_bytes; // At its start.
        size_t end_piece;
    } regions[GS_PREFAULT_REGIONS];
} gs_prefault;

// Only while no other thread uses it.
void gs_prefault_reset(gs_prefault *prefault);

// Adds `view`, unless it is small, has gaps or is already in memory. Its contents do not change.
void gs_prefault_add(gs_prefault *prefault, const gs_view *view);

// Any thread: does one piece, or returns false if none is waiting.
bool gs_prefault_step(gs_prefault *prefault);

// How many pieces must be finished before `part`, of some result, is written.
size_t gs_prefault_pieces_before(const gs_prefault *prefault, const gs_view *part);

// Updates `finished`, and releases more pieces.
void gs_prefault_advance(gs_prefault *prefault);
