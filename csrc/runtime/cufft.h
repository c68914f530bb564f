// cuFFT, which is loaded on first use and so is needed neither to build nor to sort. Its plans are
// cached in the device's pool, and take their work areas from the call's workspace.
#pragma once

#include "csrc/runtime/block.h"

#define GS_MAX_RANK 3

typedef enum { GS_COMPLEX_TO_COMPLEX, GS_REAL_TO_COMPLEX, GS_COMPLEX_TO_REAL } gs_cufft_type;

// A batch of packed transforms. A real one's last length is even: at odd lengths cuFFT transforms
// two rows as one, so that a NaN or a large value in either would spoil the other.
typedef struct {
    gs_cufft_type type;
    bool is_double;
    int rank;
    size_t lengths[GS_MAX_RANK];
    size_t count;
} gs_cufft_shape;

// Starts nothing. After a success, later calls change nothing. `*version` is 1000 * major and more.
gs_status gs_cufft_load(const char *path, int *version);

// Describes a plan without making it. cuFFT is asked for the size of its work area, which opens the
// device. That size is 0 if cuFFT is not loaded or cannot say, and making the plan then fails.
gs_cached_plan gs_cufft_plan(const gs_cufft_shape *shape, int device);

// Both arrays are aligned to a complex number. Complex transforms may be in place, and a complex to
// real one overwrites its input.
gs_status gs_cufft_launch(const gs_cached_plan *plan, void *to, void *from, bool is_inverse,
                          void *work_area, cudaStream_t stream);
