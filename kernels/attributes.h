// The one way to read a device's attributes. Tests override some, so that the card at hand runs the
// kernels in the shapes that a smaller card would get.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/portable.h"

GS_BEGIN_C

cudaError_t gs_read_attribute(int *value, enum cudaDeviceAttr attribute, int device);

// Applies to every device, and only while no call is running. A negative value ends the override.
void gs_override_attribute(enum cudaDeviceAttr attribute, int value);

GS_END_C
