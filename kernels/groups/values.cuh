// Reads a column's values, whose type is known only at run time.
#pragma once

#include "kernels/common.cuh"
#include "kernels/groups/values.h"
#include "kernels/tables/series.h"

namespace gs {

struct Value {
    uint64_t bits;
    // The value's rank in the codec's direction, in the top bits. A missing value has all ones, and
    // so may a 64-bit integer.
    uint64_t rank;
    uint32_t tag;

    __device__ bool is_missing() const {
        return tag >= GS_MISSING_TAG;
    }
};

template <typename Item, int count>
__device__ void load_items(const gs_values &values, const uint32_t (&rows)[count],
                           Value (&read)[count]) {
    Item items[count];
    unrolled<count>([&](int k) { items[k] = static_cast<const Item *>(values.items)[rows[k]]; });
    unrolled<count>([&](int k) { read[k].bits = items[k]; });
}

// It decides only once how to read, so that all the loads are in flight together.
template <int count>
__device__ __forceinline__ void read_values(const gs_values &values, const uint32_t (&rows)[count],
                                            Value (&read)[count]) {
    const gs_codec &codec = values.codec;
    if (!values.items || values.are_bits) {
        unrolled<count>(
            [&](int k) { read[k].bits = values.items && gs_bit_at(values.items, rows[k]); });
    } else if (codec.key_bytes == 1) {
        load_items<uint8_t>(values, rows, read);
    } else if (codec.key_bytes == 2) {
        load_items<uint16_t>(values, rows, read);
    } else if (codec.key_bytes == 4) {
        load_items<uint32_t>(values, rows, read);
    } else {
        load_items<uint64_t>(values, rows, read);
    }
    unrolled<count>([&](int k) {
        const uint64_t bits = codec.kind == GS_KEY_BOOL ? read[k].bits != 0 : read[k].bits;
        const uint64_t rank = gs_rank(&codec, bits, codec.key_bytes);
        const bool is_missing = gs_is_missing(&codec, rank) ||
                                (values.validity && !gs_bit_at(values.validity, rows[k]));
        read[k] = is_missing ? Value{bits, UINT64_MAX, rows[k] | GS_MISSING_TAG}
                             : Value{bits, rank << (64 - 8 * codec.key_bytes), rows[k]};
    });
}

__device__ inline uint32_t row_of(uint32_t tag) {
    return tag & ~GS_MISSING_TAG;
}

} // namespace gs
