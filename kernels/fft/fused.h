// Kernels that do all the steps of a frame at once, for the most common lengths. Only the samples
// and the result touch memory, which saves over half of the traffic of the path through cuFFT.
#pragma once

#include "kernels/fft/synthesis.h"

GS_BEGIN_C

// The bounds on a padded frame's length, in pairs of parts. A shorter frame's stores would not fill
// a sector of memory, and a longer frame would not fit in the shared memory that every card has.
#define GS_FUSED_MIN_PAIRS 64
#define GS_FUSED_MAX_PAIRS 4096
// Overlap-add keeps a frame's worth of sums there too.
#define GS_FUSED_MAX_ADDED_PAIRS (GS_FUSED_MAX_PAIRS / 2)

GS_INLINE bool gs_is_fused_length(size_t part_count, size_t max_pairs) {
    return (part_count & (part_count - 1)) == 0 && part_count / 2 >= GS_FUSED_MIN_PAIRS &&
           part_count / 2 <= max_pairs;
}

// `has_edges` says that frames reach past the ends of their rows.
GS_INLINE bool gs_can_fuse(const gs_front_end *front, size_t padded_length, bool has_edges) {
    return !front->is_double && front->type != GS_BOOL && front->type != GS_FLOAT16 &&
           front->type != GS_BFLOAT16 && front->detrend != GS_REMOVE_LINE &&
           (!has_edges || (front->extension == GS_ZEROS && front->detrend == GS_KEEP_TREND)) &&
           gs_is_fused_length(padded_length * gs_part_count(front), GS_FUSED_MAX_PAIRS);
}

typedef struct {
    void *data;            // Packed, and aligned to its elements.
    bool is_one_sided;     // Only for real samples. Each power then includes its mirror image's.
    bool is_inverse;       // For complex samples only.
    bool is_power;         // If not, the result is complex.
    bool is_in_decibels;   // For powers only.
    size_t frames_per_sum; // The frames in each sum of powers, or 1 for no summing.
} gs_fused_result;

// From samples to spectra or powers.
cudaError_t gs_launch_fused(const gs_fused_result *to, const gs_frames *frames,
                            cudaStream_t stream);

// From samples to filtered samples of the same kind. The frames have no window and no trend. Each
// gives its last `frames->hop` samples to the signal, and it drops an even number of parts.
cudaError_t gs_launch_fused_filter(const gs_signal *to, const gs_frames *frames,
                                   const gs_response *response, cudaStream_t stream);

// From spectra to a signal, through inverse transforms of `length` and overlap-add. The frames of
// `spectra` are complex floats that are aligned as such, have all their bins, and need no front
// end. The hop of `overlap` is at most its length.
cudaError_t gs_launch_fused_inverse(const gs_signal *to, const gs_frames *spectra, size_t length,
                                    const gs_overlap *overlap, cudaStream_t stream);

GS_END_C
