// A forward transform by a group of threads that hold 16 complex values each. It is Stockham's
// algorithm, with the butterflies in registers and an exchange through shared memory between
// passes.
//
// Before and after the transform, thread t holds the values t, t + group_size, t + 2 group_size and
// so on, so a warp's loads and stores are contiguous. The last one or two passes have radix 16. The
// first pass needs no twiddles, so it takes whatever radix is left over.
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

    // Synchronises the group. A group that is wider than a warp uses the block's barrier, so all
    // the groups of that block must call sync() together.
    __device__ static void sync() {
        if constexpr (group_size > warp_lanes) {
            __syncthreads();
        } else {
            __syncwarp();
        }
    }

    // The group must have called sync() since it last used its shared memory.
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

    // Turns the transform of real samples that were read in pairs into the first half of their real
    // transform, doubled. A thread's lower 8 values keep their bins. If value j is bin b, then
    // value 8 + j becomes bin length - b. Returns bin length / 2, which is valid only in member 0.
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
            values[half + j] = conjugate(shared_[length / 2 - member_ - j * group_size]);
            mix(values[j], values[half + j], turned(twiddle, j, 2 * values_per_thread));
        });
        return middle;
    }

    // The way back. It takes the conjugate of a half spectrum in the order that `untangle` leaves,
    // and bin length / 2 from member 0. Transforming what it leaves gives the conjugates of pairs
    // of real samples, times 2 * length. The caller must call sync() before that transform.
    __device__ __forceinline__ void tangle(Values &values, float2 middle) const {
        constexpr int half = values_per_thread / 2;
        const float2 twiddle = hide_from_compiler(real_twiddle_);
        sync();
        unrolled<half>([&](int j) {
            float2 mirror = conjugate(values[half + j]);
            mix(values[j], mirror, turned(twiddle, j, 2 * values_per_thread));
            shared_[length / 2 - member_ - j * group_size] = mirror;
        });
        if (member_ == 0) {
            shared_[0] = conjugate(middle + middle);
        }
        sync();
        unrolled<half>([&](int j) { values[half + j] = shared_[member_ + j * group_size]; });
    }

  private:
    // The step between a transform of pairs and a real transform, which is the same in both
    // directions. It takes bin b and the conjugate of bin length - b, and leaves the two new bins.
    __device__ __forceinline__ static void mix(float2 &low, float2 &high, float2 twiddle) {
        float2 odd = times_minus_i(low - high);
        low = low + high;
        butterfly(low, odd, twiddle);
        high = {odd.x, 0 - odd.y}; // The conjugate, without a negative zero.
    }

    static constexpr int twiddled_passes = length > 256 ? 2 : 1;
    static constexpr int first_radix = length >> 4 * twiddled_passes;
    static_assert(first_radix >= 2 && first_radix <= 16);

    // Returns the length of the sub-transforms that are complete before a twiddled pass.
    __device__ static constexpr int span_before(int pass) {
        return first_radix << 4 * pass;
    }

    // A gap after every 16 values puts the strided writes of half a warp in different banks.
    // Callers pad a thread's offset and a constant offset separately and then add them, which is
    // right because the two offsets have no set bit in common.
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
