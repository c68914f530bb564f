// Device memory. A call takes one workspace, a block for each result that stays on the device, and
// perhaps a cached plan. Calls on a device take turns, so the pool keeps only the latest workspace,
// along with some freed results and plans. With a lender, large blocks are borrowed instead.
//
// The pool waits for another library's work only when that work may be using dropped results, and a
// call cannot have its memory in any other way.
#pragma once

#include "csrc/runtime/lender.h"

// Always left free: for a display, and for the kernels that CUDA loads on their first launch.
#define GS_RESERVED_BYTES (256 * GS_MIB)

typedef struct {
    size_t in_use_bytes; // By the running call, and by results.
    size_t cached_bytes;
    size_t peak_bytes;    // The most in use since the pool was last emptied.
    size_t result_bytes;  // The part of what is in use that a later call cannot have.
    size_t overdue_bytes; // Neither in use nor cached, and not yet freed. See disposal.h.
    size_t lent_bytes;    // What a call last borrowed, which the next can likely borrow again.
} gs_pool_usage;

typedef struct {
    size_t limit_bytes;      // On all that the pool holds, earlier results included.
    const gs_lender *lender; // May be NULL.
    void *lender_context;
} gs_pool_terms;

// A call's memory is taken between these two, with `device` current and its turn held. The second
// takes back the workspace and the plan. If the call `was_refused`, the workspace is not kept, in
// case its size stood in the way.
void gs_pool_begin(int device, const gs_pool_terms *terms);
void gs_pool_end(int device, bool was_refused);

// Work may still be queued on borrowed memory, on the lender's stream. No stream uses any other.

// Gives a block with one reference.
gs_status gs_pool_take_result(int device, size_t bytes, gs_block **result);
// Finds `plan` by its key, or creates it.
gs_status gs_pool_take_plan(int device, gs_cached_plan *plan);
// Leaves `later_bytes` of the limit for results that the call has yet to take.
gs_status gs_pool_take_workspace(int device, size_t bytes, size_t later_bytes, char **workspace);
// Gives a borrowed workspace back before the call ends. All the work that uses it must be queued,
// on the lender's stream.
void gs_pool_return_borrowed_workspace(int device);

// The most that a call could take from the card, whatever the limit, and apart from any lender.
// `device` must be current.
gs_status gs_pool_room(int device, size_t *bytes);

// Drops a reference: on any thread, at any time, and without waiting for the device.
void gs_block_drop(gs_block *block);

// The same in two steps, for a caller who holds a lock that CUDA must not be called under. Only the
// second calls CUDA or a lender, and it may be left out unless the cleanup `is_due`.
typedef struct {
    bool is_due;
    int device;
    gs_block *borrowed; // NULL if the cleanup is only to free some of the cache.
} gs_cleanup;

gs_cleanup gs_block_release(gs_block *block);
void gs_pool_clean_up(gs_cleanup cleanup);

// These free cached memory even if that must wait: all of it on every device, or on `device` until
// the pool is within `limit_bytes`. A workspace that is in use goes when its call ends.
void gs_pool_empty_all(void);
void gs_pool_trim(int device, size_t limit_bytes);

gs_pool_usage gs_pool_usage_of(int device);
