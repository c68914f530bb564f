// Loads and stores for arrays whose element width is chosen at run time, so that one kernel can
// serve every width.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

// Returns element i of an aligned array of words of 1, 2, 4 or 8 bytes.
GS_INLINE uint64_t gs_load_word(const void *words, size_t i, size_t bytes) {
    switch (bytes) {
    case 1:
        return ((const uint8_t *)words)[i];
    case 2:
        return ((const uint16_t *)words)[i];
    case 4:
        return ((const uint32_t *)words)[i];
    default:
        return ((const uint64_t *)words)[i];
    }
}

GS_INLINE void gs_store_word(void *words, size_t i, size_t bytes, uint64_t word) {
    switch (bytes) {
    case 1:
        ((uint8_t *)words)[i] = (uint8_t)word;
        break;
    case 2:
        ((uint16_t *)words)[i] = (uint16_t)word;
        break;
    case 4:
        ((uint32_t *)words)[i] = (uint32_t)word;
        break;
    default:
        ((uint64_t *)words)[i] = word;
    }
}

GS_INLINE unsigned gs_bit_length(uint64_t value) {
#ifdef __CUDA_ARCH__
    return 64 - __clzll((long long)value);
#else
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
#endif
}

// An array of positions or counts. Its elements are uint32, or uint64 where 32 bits are too few or
// the array goes to the user.
typedef struct {
    void *data;
    size_t index_bytes;
} gs_indices;

GS_INLINE size_t gs_load_index(gs_indices indices, size_t i) {
    return gs_load_word(indices.data, i, indices.index_bytes == 4 ? 4 : 8);
}

GS_INLINE void gs_store_index(gs_indices indices, size_t i, size_t index) {
    gs_store_word(indices.data, i, indices.index_bytes == 4 ? 4 : 8, index);
}
