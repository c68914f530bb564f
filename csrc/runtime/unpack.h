// The CPU's half of a packed download: delta blocks are decoded straight into the result, bypassing
// the cache. A worker reads less than it would for a plain copy, so packing saves its time too.
#pragma once

#include "csrc/runtime/view.h"
#include "kernels/pack/deltas.h"

// Returns whether this processor can unpack into `result`, which must be one aligned stretch of
// keys in native byte order. Any other layout would take a second copy, and is better sent
// unpacked.
bool gs_can_unpack(const gs_view *result);

// Writes the first `bytes` of the keys in `blocks` to `to`, whose offset in the result must be a
// multiple of GS_DELTA_KEY_BYTES.
void gs_unpack(char *to, const gs_delta_block *blocks, size_t bytes, size_t key_bytes);

// Applies gs_stream_demote to the cache lines that gs_unpack read from `blocks`.
void gs_demote_delta_blocks(const gs_delta_block *blocks, size_t bytes, size_t key_bytes);
