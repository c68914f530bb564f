// Floating-point arithmetic in a precision that is chosen at run time, which agrees with NumPy's to
// the last bit.
//
// Each operation is done in double precision and then rounded. For a sum, a difference or a product
// the result is correctly rounded, since a double has over twice the digits of the narrower types.
#pragma once

#include <math.h>
#include <string.h>

#include "kernels/sort/codec.h"

GS_INLINE double gs_half_value(uint64_t bits) {
    const int exponent = (int)(bits >> 10 & 31);
    const int mantissa = (int)(bits & 1023);
    double magnitude =
        exponent == 0 ? ldexp((double)mantissa, -24) : ldexp(mantissa + 1024.0, exponent - 25);
    if (exponent == 31) {
        magnitude = mantissa == 0 ? INFINITY : NAN;
    }
    return bits & 0x8000 ? -magnitude : magnitude;
}

GS_INLINE uint64_t gs_half_bits(double value) {
    const uint64_t sign = copysign(1.0, value) < 0 ? 0x8000 : 0;
    const double magnitude = fabs(value);
    if (!(magnitude < 65536)) {
        return sign | (magnitude >= 65536 ? 0x7C00 : 0x7E00);
    }
    const int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    // The mantissa's leading one, and any carry from rounding, add into the exponent field.
    return sign |
           (((uint64_t)(exponent + 14) << 10) + (uint64_t)rint(ldexp(magnitude, 10 - exponent)));
}

GS_INLINE double gs_float_value(uint64_t bits, size_t bytes) {
    if (bytes == 2) {
        return gs_half_value(bits);
    }
    const uint32_t narrow_bits = (uint32_t)bits;
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &narrow_bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return bytes == 4 ? (double)narrow : wide;
}

GS_INLINE uint64_t gs_float_bits(double value, size_t bytes) {
    if (bytes == 2) {
        return gs_half_bits(value);
    }
    const float narrow = (float)value;
    uint32_t narrow_bits = 0;
    uint64_t bits = 0;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    memcpy(&bits, &value, sizeof value);
    return bytes == 4 ? narrow_bits : bits;
}

GS_INLINE uint64_t gs_bfloat16_bits(double value) {
    const uint64_t bits = gs_float_bits(value, 4);
    if (isnan(value)) {
        return bits >> 16;
    }
    // A float32 that is halfway between two results may have been rounded to there.
    const double single = gs_float_value(bits, 4);
    const bool tie_goes_up = single == value ? (bits >> 16 & 1) != 0 : fabs(single) < fabs(value);
    return (bits + 0x7FFF + tie_goes_up) >> 16;
}

// The next two are for floats that go with keys of this kind, which decides the format of 2 bytes.

GS_INLINE double gs_float_value_as(gs_key_kind kind, uint64_t bits, size_t bytes) {
    return bytes == 2 && kind == GS_KEY_BFLOAT16 ? gs_float_value(bits << 16, 4)
                                                 : gs_float_value(bits, bytes);
}

GS_INLINE uint64_t gs_float_bits_as(gs_key_kind kind, double value, size_t bytes) {
    return bytes == 2 && kind == GS_KEY_BFLOAT16 ? gs_bfloat16_bits(value)
                                                 : gs_float_bits(value, bytes);
}

GS_INLINE double gs_round_to(double value, size_t bytes) {
    return gs_float_value(gs_float_bits(value, bytes), bytes);
}

// Returns a * b, rounded to a float of `bytes` bytes. The multiplication is never fused with an
// addition that follows.
GS_INLINE double gs_rounded_product(double a, double b, size_t bytes) {
#ifdef __CUDA_ARCH__
    return gs_round_to(__dmul_rn(a, b), bytes);
#else
    return gs_round_to(a * b, bytes);
#endif
}

// Widens an integer of the codec's type to 64 bits. Bits above the key's width are ignored.
GS_INLINE uint64_t gs_widened(const gs_codec *codec, uint64_t bits) {
    if (codec->kind == GS_KEY_BOOL) {
        return (uint8_t)bits != 0;
    }
    const uint64_t sign = codec->kind == GS_KEY_UNSIGNED ? 0 : gs_sign_bit(codec->key_bytes);
    return ((bits & gs_all_bits(codec->key_bytes)) ^ sign) - sign;
}

// Returns a key's value as a double. The key must not be complex.
GS_INLINE double gs_real_value(const gs_codec *codec, uint64_t bits) {
    if (gs_is_float(codec->kind)) {
        return gs_float_value_as(codec->kind, bits, codec->key_bytes);
    }
    const uint64_t wide = gs_widened(codec, bits);
    return codec->kind == GS_KEY_UNSIGNED ? (double)wide : (double)(int64_t)wide;
}
