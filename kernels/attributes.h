// All device attributes are read through this header, so that tests can override some of them. The
// card at hand then runs the kernels with the block and grid sizes that a smaller card would get.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/portable.h"

GS_BEGIN_C

cudaError_t gs_read_attribute(int *value, enum cudaDeviceAttr attribute, int device);

// Overrides an attribute on every device. A negative value ends the override. No other call into
// the library may be running.
void gs_override_attribute(enum cudaDeviceAttr attribute, int value);

GS_END_C
