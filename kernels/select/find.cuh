// Finds the key at one place in a row's sorted order, by narrowing an interval of codes until the
// interval holds one value.
//
// A sample gives the first interval, and each pass picks one of the interval's bins as the next. So
// the keys are usually read twice whatever their width, and once if the place is near an end. They
// are read up to four times if the place falls on a value that is repeated very often among values
// that are not. A misleading sample costs extra passes, but never gives a wrong answer.
#pragma once

#include "kernels/gpu.cuh"
#include "kernels/launch.cuh"
#include "kernels/select/team.cuh"
#include "kernels/sort/network_stages.cuh"

namespace gs::select {

constexpr int samples_per_thread = 2;
constexpr int sample_count = samples_per_thread * threads;
// The first interval reaches this many standard deviations to either side of the place. A wider
// interval lists more keys, and a narrower one misses the place more often.
constexpr float interval_margin = 3.5F;

template <typename Key>
__device__ const Key *row_at(const gs_selection &selection, size_t row) {
    return static_cast<const Key *>(selection.keys) + row * selection.row_length;
}

// Samples the row, and leaves the sample's codes in order at the front of shared.lists. Each key
// comes from its own equal part of the row at a hashed offset, so periodic keys cannot bias the
// sample.
template <typename Key, typename Word>
__device__ void sort_sample(const gs_selection &selection, const Key *row, Shared<Word> &shared) {
    Word codes[samples_per_thread];
    unrolled<samples_per_thread>([&](int k) {
        const uint64_t number = threadIdx.x * samples_per_thread + k;
        const uint64_t offset = (number * 0x9E3779B9U * (number + 0x85EBCA6BU)) & UINT32_MAX;
        // How far through the row, in units of 2^-64.
        const uint64_t fraction = (number << 32 | offset) * ((uint64_t{1} << 32) / sample_count);
        codes[k] = code_of(selection.codec, row[__umul64hi(fraction, selection.row_length)]);
    });
    sort_strips(
        codes, threads,
        WarpBuffers<Word>{reinterpret_cast<char *>(shared.lists), sizeof codes * warp_lanes});
    unrolled<samples_per_thread>(
        [&](int k) { shared.lists[threadIdx.x * samples_per_thread + k] = codes[k]; });
    __syncthreads();
}

// Returns an interval that is likely to hold the key that is sought. That key lies `fraction` of
// the way through the codes that are not above `last`.
template <typename Word>
__device__ Interval<Word> first_interval(const Word *sample, float fraction, Word last) {
    int count = 0;
    unrolled<samples_per_thread>(
        [&](int k) { count += __syncthreads_count(sample[k * threads + threadIdx.x] <= last); });
    const float middle = fraction * static_cast<float>(count);
    const float margin = interval_margin * sqrtf(middle * (1 - fraction)) + 1;
    const auto low = static_cast<int>(floorf(middle - margin));
    const auto high = static_cast<int>(middle + margin);
    const Interval<Word> interval = {low < 0 ? 0 : sample[low], high < count ? sample[high] : last};
    __syncthreads();
    return interval;
}

// Returns a census of the row against an interval that holds only the key that is sought. For a
// quantile, the interval holds the key's own code, and otherwise every code that ties with the key.
// `choose_place` returns the place to find. It is asked after each pass, which saves registers.
// It is given a count of missing keys, which is that of the whole row only after the first pass.
// `team` must not have made any pass yet.
//
// Only the first interval can miss the place. Each later pass leaves a smaller interval, so the
// search ends.
template <typename Key, bool is_for_quantile, typename Word, typename ChoosePlace>
__device__ Census<Word> find(const gs_selection &selection, size_t row_number, float fraction,
                             Team<Word> &team, ChoosePlace choose_place) {
    const gs_codec &codec = selection.codec;
    const Key *row = row_at<Key>(selection, row_number);
    Shared<Word> &shared = team.shared;
    unrolled<bins_per_thread>([&](int k) { shared.bins[k * threads + threadIdx.x] = 0; });
    sort_sample(selection, row, shared);
    const auto last =
        is_for_quantile ? static_cast<Word>(gs_last_present_code(&codec)) : last_code<Key>;
    Interval<Word> interval = first_interval(shared.lists, fraction, last);

    Sieve<Key, is_for_quantile> sieve(team.stretch_of(row, selection.row_length), shared.lists,
                                      shared.bins);
    for (bool has_ties = false;;) {
        const Census<Word> census = team.pool(sieve.sift(codec, interval));
        const size_t place = choose_place(census.missing);
        if (has_ties) {
            return census;
        }
        if (place < census.below) { // In this branch and the next, the sample has misled.
            interval = {0, interval.low - 1};
        } else if (place >= census.below + census.inside) {
            interval = {interval.high + 1, last_code<Key>};
        } else if (census.least < census.greatest) {
            const Interval<Word> bin = interval.bin(team.bin_holding(place - census.below));
            interval = {greater(bin.low, census.least), lesser(bin.high, census.greatest)};
            continue;
        } else { // One code is left, but zeros and NaNs tie with others.
            const gs_codes ties = gs_ties_of(&codec, census.least);
            if (is_for_quantile || (interval.low <= ties.low && ties.high <= interval.high)) {
                return census;
            }
            interval = {static_cast<Word>(ties.low), static_cast<Word>(ties.high)};
            has_ties = true;
        }
        sieve.reopen();
    }
}

// A block counts its keys in 32 bits. No card has the memory for so many long rows that one block
// would get more keys than this.
constexpr size_t max_keys_per_block = UINT32_MAX - threads;

// Launches a team of blocks for each search. Teams are as large as the card has room for.
template <typename Goal>
cudaError_t launch_teams(void (*kernel)(gs_selection, Goal, uint32_t),
                         const gs_selection &selection, const Goal &goal, size_t search_count,
                         cudaStream_t stream) {
    Gpu gpu{};
    int resident = 0;
    GS_CUDA_TRY(describe_gpu(gpu));
    GS_CUDA_TRY(gpu.count_resident_blocks(kernel, threads, 0, resident));
    const size_t max_blocks = lesser(gpu.cooperative_share_of(resident), GS_SELECT_MAX_BLOCKS);
    const auto team_size = static_cast<uint32_t>(
        lesser(max_blocks / search_count, selection.row_length / selection.min_keys_per_block));
    if (selection.row_length / greater(team_size, 1U) > max_keys_per_block) {
        return cudaErrorInvalidValue;
    }
    if (team_size <= 1) {
        return launch_kernel(kernel, {static_cast<unsigned>(search_count), threads}, stream,
                             selection, goal, 1U);
    }
    GS_CUDA_TRY(
        cudaMemsetAsync(static_cast<char *>(selection.scratch) + Team<uint32_t>::reports_bytes, 0,
                        search_count * sizeof(MeetingPlace), stream));
    // The members of a team wait for each other, so the launch is cooperative.
    const Grid grid{static_cast<unsigned>(search_count) * team_size, threads, 0, true};
    return launch_kernel(kernel, grid, stream, selection, goal, team_size);
}

} // namespace gs::select
