// The stand-in's launchers for spectra: the plainest loops that honour their contracts.
#include "tests/standin/standin.h"

#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/fft/average.h"
#include "kernels/fft/fused.h"

// The arguments of all the launchers. Each sets those that it has.
typedef struct {
    gs_frames frames;
    gs_fused_result fused;
    gs_half_spectra halves;
    gs_spectra spectra;
    gs_measures measures;
    gs_measure measure;
    void *data;
    size_t number, count;
    double factor;
    bool flag;
} launch;

static cudaError_t enqueue(cudaStream_t stream, void (*run)(const void *), launch arguments) {
    return standin_enqueue(stream, run, &arguments, sizeof arguments);
}

static double half_to_double(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const double finite =
        exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    const double special = fraction ? NAN : INFINITY;
    const double magnitude = exponent == 31 ? special : finite;
    return bits >> 15 ? -magnitude : magnitude;
}

static double part_at(const gs_frames *frames, size_t frame, size_t sample, size_t part) {
    const void *row =
        frames->data + (ptrdiff_t)(frame / frames->frames_per_row) * frames->row_stride_bytes;
    const size_t i =
        (frame % frames->frames_per_row * frames->hop + sample) * gs_part_count(&frames->front) +
        part;
    switch (frames->front.type) {
    case GS_BOOL:
        return ((const uint8_t *)row)[i] != 0;
    case GS_INT8:
        return ((const int8_t *)row)[i];
    case GS_UINT8:
        return ((const uint8_t *)row)[i];
    case GS_INT16:
        return ((const int16_t *)row)[i];
    case GS_UINT16:
        return ((const uint16_t *)row)[i];
    case GS_FLOAT16:
        return half_to_double(((const uint16_t *)row)[i]);
    case GS_INT32:
        return ((const int32_t *)row)[i];
    case GS_UINT32:
        return ((const uint32_t *)row)[i];
    case GS_INT64:
        return (double)((const int64_t *)row)[i];
    case GS_UINT64:
        return (double)((const uint64_t *)row)[i];
    default:
        return standin_read(row, frames->front.is_double, i);
    }
}

static void read_frame(const gs_frames *frames, size_t frame, double complex *values) {
    const gs_front_end *front = &frames->front;
    const double centre = (double)(frames->length - 1) / 2;
    memset(values, 0, frames->padded_length * sizeof *values);
    for (size_t part = 0; part < gs_part_count(front); part++) {
        double level = front->detrend == GS_KEEP_TREND ? front->offsets[part] : 0;
        double lever = 0;
        double inertia = 0;
        for (size_t i = 0; front->detrend != GS_KEEP_TREND && i < frames->length; i++) {
            level += part_at(frames, frame, i, part) / (double)frames->length;
            lever += part_at(frames, frame, i, part) * ((double)i - centre);
            inertia += ((double)i - centre) * ((double)i - centre);
        }
        const double slope = front->detrend == GS_REMOVE_LINE && inertia > 0 ? lever / inertia : 0;
        for (size_t i = 0; i < frames->length; i++) {
            const double weight = front->window ? standin_read(front->window, front->is_double,
                                                               i * gs_part_count(front) + part)
                                                : front->scale;
            ((double *)&values[i])[part] =
                (part_at(frames, frame, i, part) - level - slope * ((double)i - centre)) * weight;
        }
    }
}

static void run_framing(const void *argument) {
    const launch *job = argument;
    const gs_frames *frames = &job->frames;
    const size_t parts = job->flag ? 2 : gs_part_count(&frames->front);
    const size_t numbers = frames->padded_length * parts;
    double complex *values = standin_temporary(frames->padded_length * sizeof *values);
    for (size_t frame = 0; frame < frames->row_count * frames->frames_per_row; frame++) {
        read_frame(frames, frame, values);
        for (size_t i = 0; i < numbers; i++) {
            standin_write(job->data, frames->front.is_double, frame * numbers + i,
                          ((double *)&values[i / parts])[i % parts]);
        }
    }
    free(values);
}

cudaError_t gs_launch_framing(void *to, const gs_frames *frames, bool as_complex, void *scratch,
                              cudaStream_t stream) {
    if (gs_framing_scratch_bytes(frames) > 0) {
        standin_require_device_memory(scratch, gs_framing_scratch_bytes(frames));
    }
    return enqueue(stream, run_framing,
                   (launch){.frames = *frames, .data = to, .flag = as_complex});
}

// The stand-in's cuFFT takes the real part of its result, which leaves only the factor to apply.
static void run_make_hermitian(const void *argument) {
    const launch *job = argument;
    const gs_half_spectra *halves = &job->halves;
    for (size_t i = 0; i < 2 * halves->count * halves->height * halves->width; i++) {
        const size_t at = 2 * (i / 2 * halves->pitch + job->number) + i % 2;
        standin_write(halves->data, halves->is_double, at,
                      job->factor * standin_read(halves->data, halves->is_double, at));
    }
}

cudaError_t gs_launch_make_hermitian(const gs_half_spectra *spectra, size_t bin, double factor,
                                     cudaStream_t stream) {
    return enqueue(stream, run_make_hermitian,
                   (launch){.halves = *spectra, .number = bin, .factor = factor});
}

static size_t size_of(const gs_measures *measures) {
    return measures->row_count * measures->frames_per_row * measures->bin_count;
}

static void run_measure(const void *argument) {
    const launch *job = argument;
    const gs_measures *to = &job->measures;
    const gs_spectra *from = &job->spectra;
    double result = 0;
    for (size_t i = 0; i < size_of(to); i++) {
        const size_t bin = i % to->bin_count;
        const size_t row = i / to->bin_count / to->frames_per_row;
        const size_t first = i / to->bin_count % to->frames_per_row * job->count;
        const bool is_own_mirror = from->real_length > 0 && 2 * bin % from->real_length == 0;
        double power = 0;
        double angle = 0;
        for (size_t frame = first; frame < first + job->count && frame < from->frames_per_row;
             frame++) {
            const size_t at = 2 * ((row * from->frames_per_row + frame) * from->pitch + bin);
            const double real = standin_read(from->data, to->is_double, at);
            const double zero = to->bin_count > from->real_length / 2 + 1 ? copysign(0, real) : 0;
            const double imaginary =
                is_own_mirror ? zero : standin_read(from->data, to->is_double, at + 1);
            power += real * real + imaginary * imaginary;
            angle = atan2(imaginary, real);
        }
        if (job->measure == GS_POWER) {
            result = power * (to->bin_count < from->real_length && !is_own_mirror ? 2 : 1);
        } else if (job->measure == GS_PHASE && bin > 0) {
            result += remainder(angle - result, 2 * M_PI);
        } else {
            result = job->measure == GS_MAGNITUDE ? sqrt(power) : angle;
        }
        standin_write(to->data, to->is_double, i, result);
    }
}

cudaError_t gs_launch_measure(const gs_measures *to, const gs_spectra *from, gs_measure measure,
                              size_t run_length, cudaStream_t stream) {
    return enqueue(
        stream, run_measure,
        (launch){.measures = *to, .spectra = *from, .measure = measure, .count = run_length});
}

static void run_fused(const void *argument) {
    const launch *job = argument;
    const gs_frames *frames = &job->frames;
    const gs_fused_result *to = &job->fused;
    const size_t length = frames->padded_length;
    const size_t bins = to->is_one_sided ? length / 2 + 1 : length;
    const size_t count = frames->row_count * frames->frames_per_row;
    double complex *values = standin_temporary(length * sizeof *values);
    float complex *spectra = standin_temporary(count * bins * sizeof *spectra);
    for (size_t frame = 0; frame < count; frame++) {
        read_frame(frames, frame, values);
        standin_dft(values, length, 1, to->is_inverse);
        for (size_t bin = 0; bin < bins; bin++) {
            spectra[frame * bins + bin] = (float complex)values[bin];
        }
    }
    if (to->is_power) {
        run_measure(&(launch){
            .measures = {to->data, false, frames->row_count,
                         (frames->frames_per_row - 1) / to->run_length + 1, bins},
            .spectra = {spectra, frames->frames_per_row, bins,
                        frames->front.is_complex ? 0 : length},
            .measure = GS_POWER,
            .count = to->run_length,
        });
    } else {
        memcpy(to->data, spectra, count * bins * sizeof *spectra);
    }
    free(spectra);
    free(values);
}

cudaError_t gs_launch_fused(const gs_fused_result *to, const gs_frames *frames,
                            cudaStream_t stream) {
    standin_require((uintptr_t)to->data % (to->is_power ? 4 : 8) == 0,
                    "a result that is not aligned");
    return enqueue(stream, run_fused, (launch){.frames = *frames, .fused = *to});
}

static size_t column_of(const gs_measures *powers, size_t i) {
    return i / powers->bin_count / powers->frames_per_row * powers->bin_count +
           i % powers->bin_count;
}

static void run_add_to_mean(const void *argument) {
    const launch *job = argument;
    const gs_measures *powers = &job->measures;
    double *sums = job->data;
    const size_t columns = powers->row_count * powers->bin_count;
    if (job->flag) {
        memset(sums, 0, gs_mean_slice_count(columns) * columns * sizeof *sums);
    }
    for (size_t i = 0; i < size_of(powers); i++) {
        sums[column_of(powers, i)] += standin_read(powers->data, powers->is_double, i);
    }
}

cudaError_t gs_launch_add_to_mean(void *state, const gs_measures *powers, bool is_first,
                                  cudaStream_t stream) {
    return enqueue(stream, run_add_to_mean,
                   (launch){.measures = *powers, .data = state, .flag = is_first});
}

static void run_finish_mean(const void *argument) {
    const launch *job = argument;
    for (size_t i = 0; i < size_of(&job->measures); i++) {
        standin_write(job->measures.data, job->measures.is_double, i,
                      ((const double *)job->data)[i] * job->factor);
    }
}

cudaError_t gs_launch_finish_mean(const gs_measures *to, const void *state, double factor,
                                  cudaStream_t stream) {
    return enqueue(stream, run_finish_mean,
                   (launch){.measures = *to, .data = (void *)state, .factor = factor});
}

// Each pass divides an interval of bit patterns into parts, and counts the powers up to each end.
#define PARTS (1 << GS_MEDIAN_DIGIT_BITS)

typedef struct {
    uint64_t lowest[2], counts[2][PARTS], nans;
} interval;

static uint64_t part_width(bool is_double, size_t pass) {
    return (uint64_t)1 << (gs_median_pass_count(is_double) - 1 - pass) * GS_MEDIAN_DIGIT_BITS;
}

static void run_count_for_median(const void *argument) {
    const launch *job = argument;
    const gs_measures *powers = &job->measures;
    const uint64_t width = part_width(powers->is_double, job->number);
    for (size_t i = 0; i < size_of(powers); i++) {
        interval *state = (interval *)job->data + column_of(powers, i);
        const uint64_t bits =
            powers->is_double ? ((uint64_t *)powers->data)[i] : ((uint32_t *)powers->data)[i];
        state->nans += isnan(standin_read(powers->data, powers->is_double, i)) != 0;
        for (int middle = 0; middle < 2; middle++) {
            const uint64_t part =
                bits < state->lowest[middle] ? 0 : (bits - state->lowest[middle]) / width;
            state->counts[middle][part % PARTS] += part < PARTS;
        }
    }
}

cudaError_t gs_launch_count_for_median(void *state, const gs_measures *powers, size_t pass,
                                       cudaStream_t stream) {
    return enqueue(stream, run_count_for_median,
                   (launch){.measures = *powers, .data = state, .number = pass});
}

static void run_end_median_pass(const void *argument) {
    const launch *job = argument;
    const gs_measures *to = &job->measures;
    const uint64_t width = part_width(to->is_double, job->number);
    for (size_t i = 0; i < size_of(to); i++) {
        interval *state = (interval *)job->data + i;
        double median = state->nans ? NAN : 0;
        for (size_t middle = 0; middle < 2; middle++) {
            for (uint64_t part = 0, seen = 0; part < PARTS; part++) {
                seen += state->counts[middle][part];
                state->lowest[middle] += seen <= (job->count - 1 + middle) / 2 ? width : 0;
                state->counts[middle][part] = 0;
            }
            const union {
                uint64_t bits;
                double wide;
                float narrow;
            } value = {state->lowest[middle]};
            median += (to->is_double ? value.wide : value.narrow) / 2;
        }
        if (width == 1) {
            standin_write(to->data, to->is_double, i, median * job->factor);
        }
    }
}

cudaError_t gs_launch_end_median_pass(const gs_measures *to, void *state, size_t frame_count,
                                      size_t pass, double factor, cudaStream_t stream) {
    return enqueue(stream, run_end_median_pass,
                   (launch){.measures = *to,
                            .data = state,
                            .number = pass,
                            .count = frame_count,
                            .factor = factor});
}
