// Device memory that is borrowed from the allocator of the caller's library, such as PyTorch's.
// That library caches what it frees, so borrowing lets gpusort use that cache, and leaves nothing
// in gpusort's own once the memory is given back.
#pragma once

#include "csrc/runtime/block.h"

typedef struct gs_lender {
    // These two run during a call, on its thread.
    // Sets the block's `data` and `loan`, or returns GS_NO_DEVICE_MEMORY.
    gs_status (*lend)(void *context, gs_block *block);
    // What the library holds on the card without using it.
    gs_status (*count_spare_bytes)(void *context, int device, size_t *bytes);

    // These two may run on any thread, at any time.
    void (*take_back)(void *loan);
    // Whether this thread is recording a CUDA graph through the library. A fence would spoil it.
    bool (*is_capturing)(void *loan);
} gs_lender;
