// Takes the place of the file of the same name in kernels/.
#pragma once

#include "kernels/common.cuh"
#include "tests/standin/simt/shared_memory.h"

// NOLINTBEGIN(bugprone-macro-parentheses): its arguments are a type and a name.
#define GS_DYNAMIC_SHARED(Type, name)                                                              \
    auto *const name =                                                                             \
        reinterpret_cast<std::add_pointer_t<Type>>(simt::running_dynamic_shared.data())
// NOLINTEND(bugprone-macro-parentheses)

namespace gs {

inline int thread_index() {
    return static_cast<int>(threadIdx.x);
}

inline int thread_count() {
    return static_cast<int>(blockDim.x);
}

inline unsigned block_count() {
    return gridDim.x;
}

inline float2 hide_from_compiler(float2 value) {
    return value;
}

inline void prefetch(const void * /*address*/) {}

inline unsigned match_low_byte(unsigned value) {
    return __match_any_sync(all_lanes, static_cast<uint8_t>(value));
}

inline bool is_less(uint3 a, uint3 b) {
    const auto number = [](uint3 words) {
        return uint128_t{words.z} << 64 | uint128_t{words.y} << 32 | words.x;
    };
    return number(a) < number(b);
}

inline bool is_less(uint128_t a, uint128_t b) {
    return a < b;
}

} // namespace gs
