// The kernels for means and medians over frames. A thread takes one slice of one column's frames,
// so reads are coalesced along the bins. Sums are added in a fixed order and the only atomics are
// on integers, so the result has the same bits every time.
#include "kernels/fft/average.h"

#include "kernels/block.cuh"
#include "kernels/fft/parts.cuh"
#include "kernels/sort/codec.h"

namespace gs {
namespace {

// This many loads in flight for each thread reach the memory's bandwidth even with few threads.
constexpr int loads_at_once = 16;

// A thread's share of one column's frames. Neighbouring threads take neighbouring bins.
template <typename T>
struct Slice {
    size_t column_count, column, index;

    __device__ explicit Slice(const gs_measures &powers)
        : column_count(powers.row_count * powers.bin_count), column(grid_thread() % column_count),
          index(grid_thread() / column_count) {}

    template <typename Visit>
    __device__ void for_each(const gs_measures &powers, size_t slice_count, Visit visit) const {
        const size_t length = ceil_div(powers.frames_per_row, slice_count);
        const size_t first = lesser(index * length, powers.frames_per_row);
        const size_t line = column / powers.bin_count * powers.frames_per_row + first;
        const T *next = static_cast<const T *>(powers.data) + line * powers.bin_count +
                        column % powers.bin_count;
        size_t left = lesser(length, powers.frames_per_row - first);
        for (; left >= loads_at_once; left -= loads_at_once) {
            T values[loads_at_once];
            unrolled<loads_at_once>([&](int k) {
                values[k] = *next;
                next += powers.bin_count;
            });
            unrolled<loads_at_once>([&](int k) { visit(values[k]); });
        }
        for (; left > 0; left--, next += powers.bin_count) {
            visit(*next);
        }
    }
};

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    add_to_sums(double *sums, gs_measures powers, size_t slice_count, bool is_first) {
    const Slice<Real> slice(powers);
    if (slice.index < slice_count) {
        double sum = is_first ? 0 : sums[grid_thread()];
        slice.for_each(powers, slice_count, [&](Real power) { sum += power; });
        sums[grid_thread()] = sum;
    }
}

__device__ void write_average(const gs_measures &to, size_t column, double value,
                              const gs_finish &finish) {
    value *= finish.factor;
    value = finish.in_decibels ? decibels_of(value) : value;
    if (to.is_double) {
        static_cast<double *>(to.data)[column] = value;
    } else {
        static_cast<float *>(to.data)[column] = static_cast<float>(value);
    }
}

// A column of `to` is shared by `lanes` neighbouring lanes, and `lanes` is a power of two.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    join_sums(gs_measures to, gs_measures sums, Divisor bins, unsigned lanes, gs_finish finish) {
    const size_t column = grid_thread() / lanes;
    const bool is_live = column < to.row_count * to.bin_count;
    const auto sum_of = [&](size_t number) {
        const auto [row, bin] = bins.divide(number);
        const size_t first = row * sums.frames_per_row * sums.bin_count + bin;
        const size_t end = is_live ? sums.frames_per_row : 0;
        double sum = 0;
#pragma unroll 8
        for (size_t frame = threadIdx.x % lanes; frame < end; frame += lanes) {
            sum += static_cast<const Real *>(sums.data)[first + frame * sums.bin_count];
        }
        return warp_sum(sum, static_cast<int>(lanes));
    };
    double value = 0;
    if (finish.is_coherence) {
        double four[4];
        unrolled<4>([&](int k) { four[k] = sum_of(4 * column + k); });
        value = four[0] / four[2] * (four[0] / four[3]) + four[1] / four[2] * (four[1] / four[3]);
    } else {
        value = sum_of(column);
    }
    if (is_live && threadIdx.x % lanes == 0) {
        write_average(to, column, finish.earlier_sums ? finish.earlier_sums[column] + value : value,
                      finish);
    }
}

constexpr int digit_values = 1 << GS_MEDIAN_DIGIT_BITS;
// The frames whose digits one thread counts. With fewer, the counting would not repay the atomics
// that add the thread's counts to the state.
constexpr size_t frames_per_slice = 128;

// The state of one column's search for its median. The fields lie column_count apart, so a warp's
// reads of one field are coalesced. `middle` is 0 for the lower middle value and 1 for the upper.
struct Selection {
    Counter *fields;
    size_t column_count;

    __device__ Counter &field(int index) const {
        return fields[index * column_count];
    }
    __device__ Counter &prefix(int middle) const {
        return field(middle);
    }
    __device__ Counter &below(int middle) const {
        return field(2 + middle);
    }
    __device__ Counter &nans() const {
        return field(4);
    }
    __device__ Counter &digit_count(int middle, int digit) const {
        return field(5 + middle * digit_values + digit);
    }
};

// Counts the next digit of the codes whose leading digits match those of a middle value.
template <typename Real>
__global__ void __launch_bounds__(block_threads)
    count_digits(Counter *state, gs_measures powers, size_t slice_count, int shift) {
    __shared__ unsigned counts[2][digit_values][block_threads];
    const Slice<Real> slice(powers);
    if (slice.index >= slice_count) {
        return;
    }
    const Selection selection = {state + slice.column, slice.column_count};
    WordFor<Real> prefixes[2];
    unrolled<2>([&](int middle) {
        prefixes[middle] = static_cast<WordFor<Real>>(selection.prefix(middle));
        unrolled<digit_values>([&](int digit) { counts[middle][digit][threadIdx.x] = 0; });
    });

    const gs_codec codec = gs_make_codec(GS_KEY_FLOAT, sizeof(Real), false);
    bool has_nan = false;
    slice.for_each(powers, slice_count, [&](Real power) {
        has_nan |= isnan(power);
        WordFor<Real> bits = 0;
        memcpy(&bits, &power, sizeof bits);
        bits = static_cast<WordFor<Real>>(gs_encode(&codec, bits, sizeof bits)) >> shift;
        unrolled<2>([&](int middle) {
            if (bits / digit_values == prefixes[middle]) {
                counts[middle][bits % digit_values][threadIdx.x]++;
            }
        });
    });

    if (has_nan) {
        atomicAdd(&selection.nans(), 1);
    }
    unrolled<2 * digit_values>([&](int k) {
        if (const unsigned digit_count = counts[k / digit_values][k % digit_values][threadIdx.x]) {
            atomicAdd(&selection.digit_count(k / digit_values, k % digit_values), digit_count);
        }
    });
}

// Chooses the next digit of the value that has `rank` smaller values before it, and clears the
// digit counts for the next pass. Returns all the digits chosen so far.
__device__ Counter settle_digit(const Selection &selection, int middle, size_t rank) {
    Counter below = selection.below(middle);
    Counter end = below;
    int chosen = 0;
    unrolled<digit_values>([&](int digit) {
        end += selection.digit_count(middle, digit);
        selection.digit_count(middle, digit) = 0;
        if (end <= rank) {
            below = end;
            chosen = digit + 1;
        }
    });
    selection.below(middle) = below;
    return selection.prefix(middle) = selection.prefix(middle) * digit_values + chosen;
}

template <typename Real>
__global__ void __launch_bounds__(block_threads)
    settle_digits(gs_measures to, Counter *state, size_t frame_count, bool is_last,
                  gs_finish finish) {
    const size_t column_count = to.row_count * to.bin_count;
    if (grid_thread() >= column_count) {
        return;
    }
    const Selection selection = {state + grid_thread(), column_count};
    const gs_codec codec = gs_make_codec(GS_KEY_FLOAT, sizeof(Real), false);
    double median = 0;
    unrolled<2>([&](int middle) {
        const size_t rank = (frame_count - 1 + middle) / 2;
        const auto bits = static_cast<WordFor<Real>>(
            gs_decode(&codec, settle_digit(selection, middle, rank), sizeof(Real)));
        Real value = 0;
        memcpy(&value, &bits, sizeof value);
        median += 0.5 * value;
    });
    if (is_last) {
        write_average(to, grid_thread(), selection.nans() > 0 ? nan("") : median, finish);
    }
}

size_t columns_of(const gs_measures *measures) {
    return measures->row_count * measures->bin_count;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_add_to_mean(void *state, const gs_measures *powers, bool is_first,
                                  cudaStream_t stream) {
    using namespace gs;
    const size_t slice_count = gs_mean_slice_count(columns_of(powers));
    return with_real(powers->is_double, [&](auto real) {
        return launch_threads(add_to_sums<decltype(real)>, slice_count * columns_of(powers), stream,
                              static_cast<double *>(state), *powers, slice_count, is_first);
    });
}

cudaError_t gs_launch_finish_mean(const gs_measures *to, const gs_measures *sums,
                                  const gs_finish *finish, cudaStream_t stream) {
    using namespace gs;
    const size_t slice_count = gs_mean_slice_count(columns_of(sums));
    const auto lanes = static_cast<unsigned>(lesser<size_t>(slice_count, warp_lanes));
    return with_real(sums->is_double, [&](auto real) {
        return launch_threads(join_sums<decltype(real)>, lanes * columns_of(to), stream, *to, *sums,
                              Divisor(sums->bin_count), lanes, *finish);
    });
}

cudaError_t gs_launch_count_for_median(void *state, const gs_measures *powers, size_t pass,
                                       cudaStream_t stream) {
    using namespace gs;
    const size_t slice_count = ceil_div(powers->frames_per_row, frames_per_slice);
    const size_t digits_left = gs_median_pass_count(powers->is_double) - 1 - pass;
    return with_real(powers->is_double, [&](auto real) {
        return launch_threads(count_digits<decltype(real)>, slice_count * columns_of(powers),
                              stream, static_cast<Counter *>(state), *powers, slice_count,
                              static_cast<int>(digits_left * GS_MEDIAN_DIGIT_BITS));
    });
}

cudaError_t gs_launch_end_median_pass(const gs_measures *to, void *state, size_t frame_count,
                                      size_t pass, const gs_finish *finish, cudaStream_t stream) {
    using namespace gs;
    const bool is_last = pass + 1 == gs_median_pass_count(to->is_double);
    return with_real(to->is_double, [&](auto real) {
        return launch_threads(settle_digits<decltype(real)>, columns_of(to), stream, *to,
                              static_cast<Counter *>(state), frame_count, is_last, *finish);
    });
}
