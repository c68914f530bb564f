#include "csrc/runtime/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP // It came with glibc 2.32.
#define MREMAP_DONTUNMAP 4
#endif

size_t gs_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

char *gs_pages_map(size_t prefix_bytes, size_t bytes) {
    const size_t padded_bytes = prefix_bytes + bytes + GS_HUGE_PAGE_BYTES;
    char *start =
        mmap(NULL, padded_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    const size_t lead_bytes = -((uintptr_t)start + prefix_bytes) % GS_HUGE_PAGE_BYTES;
    char *boundary = start + lead_bytes + prefix_bytes;
    if (lead_bytes > 0) {
        munmap(start, lead_bytes);
    }
    munmap(boundary + bytes, GS_HUGE_PAGE_BYTES - lead_bytes);
    madvise(boundary - prefix_bytes, prefix_bytes + bytes, MADV_HUGEPAGE); // Only a hint.
    return boundary;
}

void gs_pages_unmap(char *boundary, size_t prefix_bytes, size_t bytes) {
    munmap(boundary - prefix_bytes, prefix_bytes + bytes);
}

bool gs_pages_move(char *to, char *from, size_t bytes) {
    if (mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to) {
        return true;
    }
    // The move may have failed after unmapping its target. Otherwise this finds the target taken.
    char *refill = mmap(to, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (refill != to && refill != MAP_FAILED) {
        munmap(refill, bytes);
    }
    return false;
}

bool gs_pages_are_resident(char *data, size_t bytes) {
    const size_t page_bytes = gs_page_bytes();
    unsigned char states[4096];
    unsigned char all = 1;
    for (char *page = data - (uintptr_t)data % page_bytes; all && page < data + bytes;) {
        const size_t count =
            gs_min(gs_ceil_div((size_t)(data + bytes - page), page_bytes), sizeof states);
        if (mincore(page, count * page_bytes, states) != 0) {
            return false;
        }
        for (size_t i = 0; i < count; i++) {
            all &= states[i];
        }
        page += count * page_bytes;
    }
    return all;
}
