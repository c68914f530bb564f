// Frees blocks without waiting for any stream, which cudaFree would do.
//
// A block that another library has seen may still be in use by work that is queued. Such a block is
// *overdue*: a thread frees it as soon as the work that was queued before it has finished.
#pragma once

#include "csrc/runtime/block.h"

// Gives the memory back to the card or to its lender. It may be called on any thread. Only a cached
// plan can make it wait, since the plan's library calls cudaFree.
void gs_dispose(gs_block *block);

size_t gs_overdue_bytes(int device);

// Waits until at most `max_bytes` are overdue. Returns true only if that took a wait, which ended.
bool gs_await_overdue(int device, size_t max_bytes);

// At exit, before CUDA is taken down. The memory of any later block is left to the process's end.
void gs_stop_disposal(void);
