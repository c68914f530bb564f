// Copies that write past the cache, where the processor can. An ordinary store first reads the line
// it overwrites, which wastes a third of a large copy's memory traffic.
#pragma once

#include <stddef.h>
#include <stdint.h>

void gs_stream_copy(char *to, const char *from, size_t bytes);
void gs_stream_widen(int64_t *to, const uint32_t *from, size_t count);

// Must follow these copies before another thread is told about them.
void gs_stream_fence(void);

// Asks for memory to be moved from this core's own caches to the shared one.
void gs_stream_demote(const char *data, size_t bytes);
