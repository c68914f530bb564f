// Converts a search's operands to a common type where one of them is complex, and converts its
// sorter to indices. Real queries need no such pass, because query.h converts each as it is read.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/keys.h"
#include "kernels/numbers.h"

GS_BEGIN_C

// Converts numbers to a complex type that holds them, or converts integers to indices.
typedef struct {
    gs_codec to_codec;
    gs_codec from_codec;
    void *to;
    const void *from;
    size_t count;
    // If `is_out_of_range` is not NULL, the numbers are indices. An index that is not below `bound`
    // sets the flag, and is written as 0.
    uint64_t *is_out_of_range;
    size_t bound;
} gs_conversion;

GS_INLINE void gs_convert(const gs_conversion *params, size_t i) {
    const gs_codec *from = &params->from_codec;
    const size_t to_bytes = gs_part_bytes(&params->to_codec);
    const size_t from_bytes = gs_part_bytes(from);
    const size_t to_parts = params->to_codec.key_bytes / to_bytes;
    if (from->kind == GS_KEY_COMPLEX) {
        for (size_t part = 2 * i; part < 2 * i + 2; part++) {
            const double value =
                gs_float_value(gs_load_word(params->from, part, from_bytes), from_bytes);
            gs_store_word(params->to, part, to_bytes, gs_float_bits(value, to_bytes));
        }
        return;
    }
    const uint64_t bits = gs_load_word(params->from, i, from_bytes);
    uint64_t converted = gs_codec_has_ties(&params->to_codec)
                             ? gs_float_bits(gs_real_value(from, bits), to_bytes)
                             : gs_widened(from, bits);
    if (params->is_out_of_range && converted >= params->bound) {
        *params->is_out_of_range = 1;
        converted = 0;
    }
    gs_store_word(params->to, i * to_parts, to_bytes, converted);
    if (to_parts == 2) {
        gs_store_word(params->to, 2 * i + 1, to_bytes, 0);
    }
}

cudaError_t gs_launch_conversion(const gs_conversion *params, cudaStream_t stream);

GS_END_C
