// When the link uses arrays' own pages. One core stages about a seventh of what PCIe 5 carries, so
// a process with few cores does better to pin pages than to copy them. input_pins.h and
// result_pins.h have the two ways to do that.
#pragma once

#include "csrc/runtime/base.h"

typedef struct {
    size_t max_thread_count; // A process with more threads than this pins nothing.
    size_t min_bytes;        // One thread pins no shorter transfer or result.
    size_t max_pin_grains;   // An input is pinned this much at a time.
    // A pin takes about as long as its DMA. One is due if the link has at most this much more to
    // do.
    size_t slack_grains;
    // Pinning an input must be this many times as fast as copying it, or else it is staged.
    size_t min_speedup;
    size_t grains_per_thread; // What each thread is given to stage beside the direct route.
} gs_pin_thresholds;

// Tests lower these.
extern gs_pin_thresholds gs_pin_tuning;

// Returns whether this process would pin so many bytes.
bool gs_should_pin(size_t bytes);
