// The driver's own functions, found at run time: linking to them would break the import on machines
// without a driver. The runtime's way to find them fails, in CUDA 12.4, on any older driver.
#pragma once

// Returns NULL if the driver lacks the function, or if nothing in this process has loaded it yet.
void *gs_driver_function(const char *name);
