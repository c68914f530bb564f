// Routes the grains of downloads. Those of a pinned result go direct, and all others are staged.
// Packed keys and narrow indices take less of the link through the ring, so as many of those as the
// threads have time for are staged even beside a pinned result.
#pragma once

#include "csrc/runtime/channel.h"

// Moves grains through their states as far as is possible without waiting or copying.
gs_status gs_downloads_advance(gs_channel *channel, size_t faulted_pieces);
