// Copies that bypass the cache with non-temporal stores, where the processor has them. An ordinary
// store first reads the line it overwrites, which wastes a third of a large copy's memory traffic.
#pragma once

#include <stddef.h>
#include <stdint.h>

void gs_stream_copy(char *to, const char *from, size_t bytes);
void gs_stream_widen(int64_t *to, const uint32_t *from, size_t count);

// Call this after the copies above, before telling another thread that they are done.
void gs_stream_fence(void);

// Asks the processor to move these bytes from this core's own caches to the shared cache.
void gs_stream_demote(const char *data, size_t bytes);
