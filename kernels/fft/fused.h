// One kernel that does the front end, the transform and the power, for the most common lengths. The
// converted frames are never written to memory, which saves over half of the traffic of the path
// through cuFFT.
#pragma once

#include "kernels/fft/frames.h"

GS_BEGIN_C

// The bounds on a padded frame's length, in pairs of parts. A shorter frame's stores would not fill
// a sector of memory, and a longer frame would not fit in the shared memory that every card has.
#define GS_FUSED_MIN_PAIRS 64
#define GS_FUSED_MAX_PAIRS 4096

GS_INLINE bool gs_can_fuse(const gs_front_end *front, size_t padded_length) {
    const size_t parts = padded_length * gs_part_count(front);
    return !front->is_double && front->type != GS_BOOL && front->type != GS_FLOAT16 &&
           front->type != GS_BFLOAT16 && front->detrend != GS_REMOVE_LINE &&
           (parts & (parts - 1)) == 0 && parts / 2 >= GS_FUSED_MIN_PAIRS &&
           parts / 2 <= GS_FUSED_MAX_PAIRS;
}

typedef struct {
    void *data;            // Packed, and aligned to its elements.
    bool is_one_sided;     // Only for real samples. Each power then includes its mirror image's.
    bool is_inverse;       // For complex samples only.
    bool is_power;         // If not, the result is complex.
    size_t frames_per_sum; // The frames in each sum of powers, or 1 for no summing.
} gs_fused_result;

cudaError_t gs_launch_fused(const gs_fused_result *to, const gs_frames *frames,
                            cudaStream_t stream);

GS_END_C
