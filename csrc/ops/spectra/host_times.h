// Times for a result on the host. NumPy would take several times as long over those of a long
// signal as the GPU takes over the signal itself.
#pragma once

#include "kernels/fft/times.h"

void gs_write_times_on_host(double *to, size_t count, const gs_clock *clock);
