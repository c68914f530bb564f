// Times for a result on the host. Those of a long signal have more bytes than the signal, so idle
// workers write them while the signal crosses the link.
#pragma once

#include "csrc/runtime/chore.h"
#include "kernels/fft/times.h"

typedef struct {
    double *data;
    size_t count;
    gs_clock clock;
} gs_host_times;

// `times` must outlive the chore.
gs_chore gs_chore_of_times(const gs_host_times *times);
