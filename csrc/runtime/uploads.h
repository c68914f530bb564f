// Routes the grains of uploads. An input that is pinned already goes direct, and most others are
// staged. Where cores are short, the workers stage what they can, while the calling thread pins
// pages to fill the rest of the link.
#pragma once

#include "csrc/runtime/channel.h"
#include "csrc/runtime/input_pins.h"

typedef struct {
    gs_channel channel;
    gs_input_pins pins;
} gs_uploads;

// Moves grains through their states as far as is possible without waiting or copying.
gs_status gs_uploads_advance(gs_uploads *uploads, gs_ticket landed_downloads);

// Has the calling thread pin a stretch or stage a grain, whichever the link needs. Sets
// `*has_worked` to whether there was either to do.
gs_status gs_uploads_work(gs_uploads *uploads, gs_ticket landed_downloads, bool *has_worked);
