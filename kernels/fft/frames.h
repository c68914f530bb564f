// Describes *frames*, the stretches of samples that are transformed, and the *front end* that
// converts, detrends and weights them on the way in. The fused kernel and the path through cuFFT
// share these types.
//
// In this folder a *sample* is real or complex, and a *part* is one of its one or two numbers.
// Results are float or double, as `is_double` says, and packed in the order of the frames.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#include "kernels/portable.h"

GS_BEGIN_C

// Any type can be converted to doubles, and those up to GS_FLOAT32 to floats too.
typedef enum {
    GS_BOOL,
    GS_INT8,
    GS_UINT8,
    GS_INT16,
    GS_UINT16,
    GS_FLOAT16,
    GS_BFLOAT16,
    GS_FLOAT32,
    GS_INT32,
    GS_UINT32,
    GS_INT64,
    GS_UINT64,
    GS_FLOAT64,
} gs_part_type;

typedef enum { GS_KEEP_TREND, GS_REMOVE_MEAN, GS_REMOVE_LINE } gs_detrend;

// How a row goes on beyond its ends. An odd mirror image is turned about the last sample's value.
typedef enum { GS_ZEROS, GS_CONSTANT, GS_EVEN_MIRROR, GS_ODD_MIRROR } gs_extension;

// Each part becomes (part - level) * weight. The level is the frame's trend, or else the offset.
typedef struct {
    gs_part_type type;
    bool is_complex;
    bool is_double;
    gs_detrend detrend;
    double offsets[2];  // One offset for the real parts, and one for the imaginary parts.
    double scale;       // The weight of every part, if there is no window.
    const void *window; // NULL, or a weight for each part of a frame, aligned to 16 bytes.
    gs_extension extension;
    size_t extension_length; // In samples, and less than a row's. Zeros lie further out.
} gs_front_end;

// Frames may reach past the ends of their rows. A zero there is a zero after the offset.
typedef struct {
    gs_front_end front;
    const char *data; // Aligned to a part. Within a row, the parts are packed.
    size_t row_count;
    ptrdiff_t row_stride_bytes;
    size_t frames_per_row;
    // The rest count samples.
    size_t row_length;
    ptrdiff_t start; // Where a row's first frame starts.
    size_t hop;
    size_t length;        // The samples that a frame takes from its row.
    size_t padded_length; // The length with the zeros that follow the samples.
} gs_frames;

GS_INLINE size_t gs_raw_part_bytes(const gs_front_end *front) {
    if (front->type <= GS_BFLOAT16) {
        return front->type <= GS_UINT8 ? 1 : 2;
    }
    return front->type <= GS_UINT32 ? 4 : 8;
}

GS_INLINE size_t gs_part_count(const gs_front_end *front) {
    return front->is_complex ? 2 : 1;
}

GS_INLINE size_t gs_real_bytes(const gs_front_end *front) {
    return front->is_double ? sizeof(double) : sizeof(float);
}

// A frame's trend is summed in stretches of this many parts, with one warp for each stretch. A lane
// then has few enough terms to add them in single precision.
#define GS_TREND_STRETCH_PARTS 4096

GS_INLINE size_t gs_trend_stretch_count(const gs_frames *frames) {
    return (frames->length * gs_part_count(&frames->front) - 1) / GS_TREND_STRETCH_PARTS + 1;
}

GS_INLINE size_t gs_framing_scratch_bytes(const gs_frames *frames) {
    const size_t doubles_per_frame = 6 + 4 * gs_trend_stretch_count(frames);
    return frames->front.detrend == GS_KEEP_TREND
               ? 0
               : frames->row_count * frames->frames_per_row * doubles_per_frame * sizeof(double);
}

// Writes the padded frames. If `as_complex`, real samples gain imaginary parts of zero.
cudaError_t gs_launch_framing(void *to, const gs_frames *frames, bool as_complex, void *scratch,
                              cudaStream_t stream);

// Packed complex arrays of [count][height][width][pitch] that hold halves of spectra.
typedef struct {
    void *data;
    bool is_double;
    size_t count, height, width, pitch;
} gs_half_spectra;

// Replaces the plane at `bin` of the last axis with its Hermitian part, times `factor`. NumPy's
// inverse real transforms ignore the anti-Hermitian part, but cuFFT's result is undefined unless
// that part is zero.
cudaError_t gs_launch_make_hermitian(const gs_half_spectra *spectra, size_t bin, double factor,
                                     cudaStream_t stream);

// Conjugates `count` packed complex numbers in place.
cudaError_t gs_launch_conjugate(void *data, bool is_double, size_t count, cudaStream_t stream);

GS_END_C
