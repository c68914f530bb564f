// A key's rank as one unsigned word of the key's width, for the sorts that take complex keys too.
#pragma once

#include "kernels/common.cuh"
#include "kernels/sort/codec.h"

namespace gs {

template <typename Key>
__device__ WordFor<Key> rank_of(const gs_codec &codec, Key key) {
    if constexpr (sizeof(Key) >= 8) {
        if (sizeof(Key) == 16 || codec.kind == GS_KEY_COMPLEX) {
            constexpr size_t part_bytes = sizeof(Key) / 2;
            const gs_complex_rank rank =
                gs_rank_complex(&codec, static_cast<uint64_t>(key) & gs_all_bits(part_bytes),
                                static_cast<uint64_t>(key >> 8 * part_bytes), part_bytes);
            return Key{rank.high} << 8 * part_bytes | rank.low;
        }
    }
    return static_cast<WordFor<Key>>(
        gs_rank(&codec, static_cast<uint64_t>(key), lesser(sizeof(Key), size_t{8})));
}

} // namespace gs
