// What plans need to know of a card: its speeds, and how much memory it has to give.
#pragma once

#include <stddef.h>

#include "csrc/runtime/status.h"

// Peak rates, from the card's own properties. Nothing is timed, so plans are the same on every run.
typedef struct {
    size_t multiprocessors;
    double clock_hz;
    double terms_per_second; // The float32 multiply-adds of one multiprocessor.
    double bytes_per_second; // Of its memory.
} gs_card_speeds;

// Creates no context.
gs_status gs_card_speeds_of(int device, gs_card_speeds *speeds);

// Measures the current device. A card that shares the host's memory has whatever the host has.
gs_status gs_card_measure(size_t *free_bytes, size_t *total_bytes);
