// What the stand-in can tell about packed downloads.
#pragma once

#include <stddef.h>

// The bytes that parcels have taken on the link so far.
size_t standin_parcel_bytes(void);
