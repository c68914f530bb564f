// A cast is limited by memory, so it chooses its conversion at run time. It is compiled only for
// each width of the result's parts.
#include "kernels/move/cast.h"

#include "kernels/keys.h"
#include "kernels/numbers.h"
#include "kernels/transform.cuh"

namespace gs {
namespace {

template <typename Word>
struct CastPart {
    gs_cast cast;
    gs_codec from; // Of one part of a number.

    __device__ uint64_t load(size_t part) const {
        return gs_load_word(cast.from, part, from.key_bytes);
    }

    __device__ uint64_t to_float(uint64_t bits) const {
        const double value = gs_real_value(&from, bits);
        uint64_t result = gs_float_bits_as(cast.to_codec.kind, value, sizeof(Word));
        if (sizeof(Word) == 4 && gs_is_integer(from.kind)) { // A double would round them twice.
            const uint64_t wide = gs_widened(&from, bits);
            result = __float_as_uint(gs_is_unsigned(from.kind)
                                         ? static_cast<float>(wide)
                                         : static_cast<float>(static_cast<int64_t>(wide)));
        }
        if (isfinite(value) &&
            !isfinite(gs_float_value_as(cast.to_codec.kind, result, sizeof(Word)))) {
            *cast.is_out_of_range = 1;
        }
        return result;
    }

    __device__ uint64_t to_integer(uint64_t bits) const {
        if (gs_is_integer(from.kind)) {
            return gs_widened(&from, bits);
        }
        const double whole = trunc(gs_real_value(&from, bits));
        const auto half_range = static_cast<double>(gs_sign_bit(sizeof(Word)));
        const double least = gs_is_unsigned(cast.to_codec.kind) ? 0 : -half_range;
        if (whole >= least && whole < least + 2 * half_range) {
            return whole < 0 ? 0 - static_cast<uint64_t>(-whole) : static_cast<uint64_t>(whole);
        }
        *cast.is_out_of_range = 1;
        return 0;
    }

    __device__ Word operator()(size_t i) const {
        const bool is_from_complex = cast.from_codec.kind == GS_KEY_COMPLEX;
        const auto is_true = [&](size_t part) { return gs_real_value(&from, load(part)) != 0; };
        switch (cast.to_codec.kind) {
        case GS_KEY_BOOL:
            return is_from_complex ? is_true(2 * i) || is_true(2 * i + 1) : is_true(i);
        case GS_KEY_COMPLEX:
            if (is_from_complex) {
                return static_cast<Word>(to_float(load(i)));
            }
            return static_cast<Word>(i % 2 == 0 ? to_float(load(i / 2)) : 0);
        case GS_KEY_FLOAT:
        case GS_KEY_BFLOAT16:
            return static_cast<Word>(to_float(load(i)));
        default:
            return static_cast<Word>(to_integer(load(i)));
        }
    }
};

} // namespace
} // namespace gs

cudaError_t gs_launch_cast(const gs_cast *cast, cudaStream_t stream) {
    gs_codec from = cast->from_codec;
    from.key_bytes = gs_part_bytes(&from);
    from.kind = from.kind == GS_KEY_COMPLEX ? GS_KEY_FLOAT : from.kind;
    const size_t part_count = cast->count * (cast->to_codec.kind == GS_KEY_COMPLEX ? 2 : 1);
    return gs::with_word<8>(gs_part_bytes(&cast->to_codec), [&](auto word) {
        using Word = decltype(word);
        return gs::transform(static_cast<Word *>(cast->to), part_count,
                             gs::CastPart<Word>{*cast, from}, stream);
    });
}
