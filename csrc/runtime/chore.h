// Work on the host that a call leaves to its workers, for whenever the link has none for them.
#pragma once

#include "csrc/runtime/base.h"

// Any thread may do a piece, in any order. One should take some tens of microseconds, since a
// worker looks for the link's work only between them.
typedef struct {
    void (*do_piece)(const void *context, size_t piece);
    const void *context;
    size_t piece_count;
} gs_chore;

typedef struct {
    gs_chore chore;
    gs_backlog pieces;
} gs_chore_queue;

// Does one piece, or returns false if none is waiting.
static inline bool gs_chore_step(gs_chore_queue *queue) {
    size_t piece = 0;
    if (!gs_backlog_claim(&queue->pieces, &piece)) {
        return false;
    }
    queue->chore.do_piece(queue->chore.context, piece);
    return true;
}
