// The CPU's half of a packed download: parcels are widened straight into the result, past the
// cache. A worker reads less than it would for a plain copy, so this is the quicker for it too.
#pragma once

#include "csrc/runtime/view.h"
#include "kernels/pack/deltas.h"

// Whether this processor can unpack into `result`, which must be one aligned run of native keys.
// Anything else would take a second copy, and is better sent plain.
bool gs_can_unpack(const gs_view *result);

// Writes the first `bytes` of the parcels' keys. `to` is a whole number of parcels into a result.
void gs_unpack(char *to, const gs_delta_block *parcels, size_t bytes, size_t key_bytes);

// As gs_stream_demote, for the lines that gs_unpack read.
void gs_demote_delta_blocks(const gs_delta_block *parcels, size_t bytes, size_t key_bytes);
