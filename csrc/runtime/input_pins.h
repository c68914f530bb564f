// The stretches of its inputs that one call has pinned. The pages are the user's, who may free them
// as soon as the call returns, so the call unpins them all before that.
//
// How fast pages are pinned depends on their size, the hypervisor and the IOMMU. So each call times
// both pinning and copying, and goes on pinning only if that is the quicker.
#pragma once

#include "csrc/runtime/base.h"

// This bounds what is pinned at once, and so the time for which unpinning delays a Ctrl-C.
#define GS_MAX_INPUT_PINS 256

typedef struct {
    char *starts[GS_MAX_INPUT_PINS];
    size_t count;
    enum { GS_PINS_UNOPENED, GS_PINS_OPEN, GS_PINS_BARRED } state;
    int page_map; // A descriptor, while the state is open.
    unsigned flags;
    double barred_until; // This alone lasts from call to call.

    size_t tried_count;
    double least_pin_seconds_per_byte;
    size_t copied_bytes;
    double copy_seconds;
} gs_input_pins;

// Returns whether this call may pin its inputs. Ask before it launches kernels.
bool gs_input_pins_open(gs_input_pins *pins);

// Unpins everything, and readies `pins` for another call. The call's streams must be idle.
void gs_input_pins_close(gs_input_pins *pins);

// Tells `pins` how long the calling thread took to stage some bytes that it could have pinned.
void gs_input_pins_note_copy(gs_input_pins *pins, size_t bytes, double seconds);

// Returns whether enough copies have been timed to judge pinning by.
bool gs_input_pins_know_copy_speed(const gs_input_pins *pins);

// Returns false once pinning has proved too slow.
bool gs_input_pins_pay(const gs_input_pins *pins);

// Pins whole pages. Returns false if they are unsuitable, or if CUDA refuses them, as it does when
// another thread has them pinned. `count` must be under GS_MAX_INPUT_PINS.
bool gs_input_pins_add(gs_input_pins *pins, char *start, size_t bytes);

// Returns whether one of the pins starts at `start`.
bool gs_input_pins_include(const gs_input_pins *pins, const char *start);

// Unpins everything. No DMA may be reading the pages.
void gs_input_pins_clear(gs_input_pins *pins);
