// Discrete Fourier transforms of up to 16 values, in one thread's registers.
//
// The transforms use radix-2 decimation in time, in which a butterfly takes at most six
// multiply-adds. The twiddles that a longer transform would apply to the inputs are merged into the
// butterflies' own twiddles, at no cost.
#pragma once

#include "kernels/common.cuh"

namespace gs {

__device__ inline float2 operator+(float2 a, float2 b) {
    return {a.x + b.x, a.y + b.y};
}

__device__ inline float2 operator-(float2 a, float2 b) {
    return {a.x - b.x, a.y - b.y};
}

__device__ inline float2 operator*(float2 a, float2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

__device__ inline float2 conjugate(float2 a) {
    return {a.x, -a.y};
}

__device__ inline float2 times_minus_i(float2 a) {
    return {a.y, -a.x};
}

// Returns exp(-2 pi i k / order), for an order that is a power of two.
__device__ inline float2 root_of_unity(int k, int order) {
    float2 root;
    sincospif(static_cast<float>(-2 * k) / static_cast<float>(order), &root.y, &root.x);
    return root;
}

// Returns root_of_unity(k, order) from a table, for a constant k of at most order / 4 and an order
// that divides 32.
__device__ __forceinline__ float2 constant_root(int k, int order) {
    constexpr float cosines[] = {1.0F,         0.980785280F, 0.923879533F,
                                 0.831469612F, 0.707106781F, 0.555570233F,
                                 0.382683432F, 0.195090322F, 0.0F};
    const int step = k * (32 / order);
    return {cosines[step], -cosines[8 - step]};
}

// Returns w exp(-2 pi i k / order), for a constant k below order / 2.
__device__ __forceinline__ float2 turned(float2 w, int k, int order) {
    const int quarter = greater(order / 4, 1);
    const float2 within = k % quarter == 0 ? w : w * constant_root(k % quarter, order);
    return k < quarter ? within : times_minus_i(within);
}

// a, b = a + w b, a - w b
__device__ __forceinline__ void butterfly(float2 &a, float2 &b, float2 w) {
    const float2 sum = {fmaf(w.x, b.x, fmaf(-w.y, b.y, a.x)), fmaf(w.x, b.y, fmaf(w.y, b.x, a.y))};
    b = {fmaf(2, a.x, -sum.x), fmaf(2, a.y, -sum.y)};
    a = sum;
}

// out[k] = the sum over j of in[j stride] exp(-2 pi i j k / radix)
template <int radix>
__device__ __forceinline__ void plain_dft(const float2 *in, int stride, float2 *out) {
    if constexpr (radix == 1) {
        out[0] = in[0];
    } else {
        constexpr int half = radix / 2;
        constexpr int quarter = greater(radix / 4, 1);
        plain_dft<half>(in, 2 * stride, out);
        plain_dft<half>(in + stride, 2 * stride, out + half);
        unrolled<half>([&](int k) {
            float2 odd = k < quarter ? out[half + k] : times_minus_i(out[half + k]);
            if (k % quarter == 0) {
                out[half + k] = out[k] - odd;
                out[k] = out[k] + odd;
            } else {
                butterfly(out[k], odd, constant_root(k % quarter, radix));
                out[half + k] = odd;
            }
        });
    }
}

// Like plain_dft, but first multiplies in[j stride] by w^j. `powers` holds w, w^2, w^4 and so on.
template <int radix>
__device__ __forceinline__ void twiddled_dft(const float2 *in, int stride, float2 *out,
                                             const float2 *powers) {
    if constexpr (radix == 1) {
        out[0] = in[0];
    } else {
        constexpr int half = radix / 2;
        twiddled_dft<half>(in, 2 * stride, out, powers + 1);
        twiddled_dft<half>(in + stride, 2 * stride, out + half, powers + 1);
        unrolled<half>([&](int k) { butterfly(out[k], out[half + k], turned(*powers, k, radix)); });
    }
}

} // namespace gs
