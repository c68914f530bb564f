// A forward transform by a team of threads that hold 16 complex values each: Stockham's algorithm,
// with the butterflies in registers and an exchange through shared memory between passes.
//
// Before and after, thread t holds the values t, t + team_size, t + 2 team_size and so on, so a
// warp's loads and stores are contiguous. The first pass takes whatever radix is left over, since
// it needs no twiddles, and the one or two that follow have radix 16.
#pragma once

#include "kernels/fft/butterflies.cuh"
#include "kernels/ptx.cuh"

namespace gs {

constexpr int values_per_thread = 16;
using Values = float2[values_per_thread];

template <int length>
class GroupFft {
  public:
    static constexpr int group_size = length / values_per_thread;
    static constexpr int shared_values = length + length / 16;

    __device__ GroupFft(float2 *shared, int member)
        : shared_(shared), member_(member), real_twiddle_(root_of_unity(member, 2 * length)) {
        unrolled<twiddled_passes>([&](int pass) {
            const int span = span_before(pass);
            twiddles_[pass][0] = root_of_unity(member % span, 16 * span);
            twiddles_[pass][1] = root_of_unity(member % span, 4 * span);
        });
    }

    // Where a team is wider than a warp, all the block's teams must keep in step.
    __device__ static void sync() {
        if constexpr (group_size > warp_lanes) {
            __syncthreads();
        } else {
            __syncwarp();
        }
    }

    // There must have been a sync since the last use.
    __device__ __forceinline__ void transform(Values &values) const {
        constexpr int butterflies = values_per_thread / first_radix;
        unrolled<butterflies>([&](int k) {
            float2 results[first_radix];
            plain_dft<first_radix>(values + k, butterflies, results);
            float2 *to = slot(member_ * first_radix) + padded(k * group_size * first_radix);
            unrolled<first_radix>([&](int j) { to[j] = results[j]; });
        });
        unrolled<twiddled_passes>([&](int pass) {
            sync();
            Values inputs;
            unrolled<values_per_thread>(
                [&](int j) { inputs[j] = slot(member_)[padded(j * group_size)]; });
            const float2 w = hide_from_compiler(twiddles_[pass][0]);
            const float2 w4 = hide_from_compiler(twiddles_[pass][1]);
            const float2 powers[] = {w, w * w, w4, w4 * w4};
            twiddled_dft<values_per_thread>(inputs, 1, values, powers);
            if (pass + 1 < twiddled_passes) {
                const int span = span_before(pass);
                float2 *to = slot(member_ / span * span * values_per_thread + member_ % span);
                sync();
                unrolled<values_per_thread>([&](int j) { to[padded(j * span)] = values[j]; });
            }
        });
    }

    // Turns the transform of real samples, taken in pairs, into twice the first half of their own.
    // Each thread keeps its lower 8 bins, and in its upper values gets bins `length` minus those.
    // Returns bin length / 2, in member 0.
    __device__ __forceinline__ float2 untangle(Values &values) const {
        constexpr int half = values_per_thread / 2;
        const float2 middle = conjugate(values[half] + values[half]);
        sync();
        unrolled<half>([&](int j) { shared_[member_ + j * group_size] = values[half + j]; });
        if (member_ == 0) {
            shared_[length / 2] = values[0];
        }
        sync();
        const float2 twiddle = hide_from_compiler(real_twiddle_);
        unrolled<half>([&](int j) {
            const float2 mirror = conjugate(shared_[length / 2 - member_ - j * group_size]);
            float2 odd = times_minus_i(values[j] - mirror);
            values[j] = values[j] + mirror;
            butterfly(values[j], odd, turned(twiddle, j, 2 * values_per_thread));
            values[half + j] = {odd.x, 0 - odd.y}; // The conjugate, without a negative zero.
        });
        return middle;
    }

  private:
    static constexpr int twiddled_passes = length > 256 ? 2 : 1;
    static constexpr int first_radix = length >> 4 * twiddled_passes;
    static_assert(first_radix >= 2 && first_radix <= 16);

    // The length of the transforms that are complete before a pass.
    __device__ static constexpr int span_before(int pass) {
        return first_radix << 4 * pass;
    }

    // A gap after every 16 values puts the strided writes of half a warp in different banks.
    // Indices are padded as a thread's share plus a constant, which is right as the two have no bit
    // in common.
    __device__ static constexpr int padded(int index) {
        return index + index / 16;
    }
    __device__ float2 *slot(int index) const {
        return shared_ + padded(index);
    }

    float2 *shared_;
    int member_;
    float2 real_twiddle_;
    float2 twiddles_[twiddled_passes][2];
};

} // namespace gs
