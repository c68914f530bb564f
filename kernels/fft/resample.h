// Changes the rate of a signal by up / down, with a polyphase filter. Only one in `up` of the
// filter's taps meets a sample, so sums in the time domain take less work than any transform would.
#pragma once

#include "kernels/fft/synthesis.h"

GS_BEGIN_C

// Sample m of the result is the sum over k of taps[m % up][k] times the sample at
// (m * down + shift) / up + k, counted from the start of the row's first frame.
typedef struct {
    size_t up, down;
    size_t shift; // Less than `up`.
    size_t tap_count;
    const void *taps; // Packed, and real. They take the place of the front end's weights.
} gs_polyphase;

// The result is of the samples' kind. Of `frames`, only the rows, their offsets and `start` count.
cudaError_t gs_launch_resampling(const gs_signal *to, const gs_frames *frames,
                                 const gs_polyphase *filter, cudaStream_t stream);

GS_END_C
