// Maps private memory straight from the operating system. The memory is aligned so that it can be
// backed by huge pages, which fault in more than twice as fast as small ones.
#pragma once

#include <stddef.h>

#include "csrc/runtime/base.h"

#define GS_HUGE_PAGE_BYTES (2 * GS_MIB)

size_t gs_page_bytes(void);

// Maps `bytes` of zeros at a huge-page boundary, and `prefix_bytes` more just before them. Both
// sizes are multiples of the page size. Returns the boundary, or NULL when out of memory.
char *gs_pages_map(size_t prefix_bytes, size_t bytes);
void gs_pages_unmap(char *boundary, size_t prefix_bytes, size_t bytes);

// Moves pages from one of these mappings to another without copying them. Both stay mapped, whether
// or not this succeeds, and `to` loses what it held. It fails before Linux 5.7.
bool gs_pages_move(char *to, char *from, size_t bytes);

// Returns whether every page that holds some of these bytes is in memory.
bool gs_pages_are_resident(char *data, size_t bytes);
