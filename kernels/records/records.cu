// The two kernels that read every record. One surveys the range of each column, and the other packs
// the columns' bits into words to sort. Both read ranks through read_ranks, which keeps several
// loads in flight.
#include "kernels/block.cuh"
#include "kernels/indexing.cuh"
#include "kernels/records/words.h"

namespace gs {
namespace {

// With this many records for each thread, a warp's three atomics are a small part of its work.
constexpr unsigned surveyed_per_thread = 64;
// The records that a thread reads at once. Each takes registers for its number, rank and word.
constexpr unsigned loads_in_flight = 4;

using Records = size_t[loads_in_flight];
using Ranks = uint64_t[loads_in_flight];

template <typename Key>
__device__ void read_keys(const gs_column &column, const Records &records, Ranks &ranks) {
    Key keys[loads_in_flight];
    unrolled<loads_in_flight>([&](int k) {
        keys[k] = *reinterpret_cast<const Key *>(column.records + column.offset +
                                                 records[k] * column.record_bytes);
    });
    unrolled<loads_in_flight>(
        [&](int k) { ranks[k] = gs_rank(&column.codec, keys[k], sizeof(Key)); });
}

// Reads one column of several records. It decides only once how to read the column, so that for the
// usual kinds of column all the loads are in flight together.
__device__ __forceinline__ void read_ranks(const gs_column &column, const Records &records,
                                           Ranks &ranks) {
    const bool is_plain = column.is_aligned && !column.is_swapped && !column.puts_missing_first &&
                          !column.compares_truth && column.codec.kind != GS_KEY_COMPLEX;
    switch (is_plain ? column.codec.key_bytes : 0) {
    case 1:
        read_keys<uint8_t>(column, records, ranks);
        break;
    case 4:
        read_keys<uint32_t>(column, records, ranks);
        break;
    case 8:
        read_keys<uint64_t>(column, records, ranks);
        break;
    default:
        unrolled<loads_in_flight>([&](int k) { ranks[k] = gs_column_at(&column, records[k]); });
    }
}

// Neighbouring threads take neighbouring columns, up to a warp's width, so that the reads are
// coalesced whether the columns lie side by side or in arrays of their own.
__global__ void __launch_bounds__(block_threads)
    survey(const __grid_constant__ gs_records records, gs_spread *spreads, unsigned width,
           unsigned band_count) {
    const size_t number = size_t{blockIdx.x % band_count} * width + threadIdx.x % width;
    const unsigned height = block_threads / width;
    const size_t top =
        size_t{blockIdx.x / band_count} * height * surveyed_per_thread + threadIdx.x / width;
    const bool has_column = number < records.column_count;
    gs_spread spread{};
    if (has_column) {
        const gs_column column = records.columns[number];
        const uint64_t first = gs_column_at(&column, 0);
#pragma unroll 1
        for (size_t step = 0; step < surveyed_per_thread && top + step * height < records.count;
             step += loads_in_flight) {
            Records rows;
            Ranks ranks;
            unrolled<loads_in_flight>(
                [&](int k) { rows[k] = lesser(top + (step + k) * height, records.count - 1); });
            read_ranks(column, rows, ranks);
            unrolled<loads_in_flight>(
                [&](int k) { gs_spread_add(&spread, gs_spread_of(ranks[k], first)); });
        }
    }
    for (unsigned distance = width; distance < warp_lanes; distance *= 2) {
        gs_spread_add(&spread, {shuffle_xor(spread.not_least, distance),
                                shuffle_xor(spread.greatest, distance),
                                shuffle_xor(spread.varying_bits, distance)});
    }
    if (has_column && threadIdx.x % warp_lanes < width) {
        // Most warps would change nothing, and a plain read finds that out more cheaply than an
        // atomic.
        const auto word = [](uint64_t &field) { return reinterpret_cast<Counter *>(&field); };
        gs_spread &all = spreads[number];
        if (spread.not_least > __ldcg(word(all.not_least))) {
            atomicMax(word(all.not_least), spread.not_least);
        }
        if (spread.greatest > __ldcg(word(all.greatest))) {
            atomicMax(word(all.greatest), spread.greatest);
        }
        if (spread.varying_bits & ~__ldcg(word(all.varying_bits))) {
            atomicOr(word(all.varying_bits), spread.varying_bits);
        }
    }
}

__global__ void __launch_bounds__(block_threads, 4)
    make_words(const __grid_constant__ gs_round round, Divisor row_length) {
    const size_t first = size_t{blockIdx.x} * block_threads * loads_in_flight + threadIdx.x;
    Records records;
    uint64_t words[loads_in_flight];
    unrolled<loads_in_flight>([&](size_t k) {
        const size_t i = lesser(first + k * block_threads, round.records.count - 1);
        // A record that is alone in its group can have any bits, so it takes those of record 0,
        // which are in the cache.
        const bool is_alone = round.records.order.data && gs_is_alone(&round.heads, i);
        records[k] =
            is_alone ? 0 : gs_record_at(&round.records, i, i - row_length.divide(i).remainder);
        words[k] = gs_word_opening(&round, i);
    });
    const gs_column *next = round.records.columns;
    for (unsigned skipped = round.skipped_bits, left = round.bit_count; left > 0;
         skipped = 0, next++) {
        const gs_column &column = *next;
        const gs_piece piece = gs_piece_of(&column, skipped, left);
        Ranks ranks;
        read_ranks(column, records, ranks);
        unrolled<loads_in_flight>(
            [&](int k) { words[k] |= gs_piece_bits(&column, piece, ranks[k]); });
        left = piece.up;
    }
    unrolled<loads_in_flight>([&](size_t k) {
        if (first + k * block_threads < round.records.count) {
            gs_store_index({round.words, round.word_bytes}, first + k * block_threads, words[k]);
        }
    });
}

} // namespace
} // namespace gs

cudaError_t gs_launch_survey(const gs_records *records, gs_spread *spreads, cudaStream_t stream) {
    unsigned width = 1;
    while (width < gs::lesser<size_t>(records->column_count, gs::warp_lanes)) {
        width *= 2;
    }
    const auto band_count =
        static_cast<unsigned>(gs::ceil_div<size_t>(records->column_count, width));
    const size_t tile_count =
        gs::ceil_div(records->count, size_t{gs::block_threads / width} * gs::surveyed_per_thread);
    GS_CUDA_TRY(cudaMemsetAsync(spreads, 0, records->column_count * sizeof *spreads, stream));
    return gs::launch_threads(gs::survey, tile_count * band_count * gs::block_threads, stream,
                              *records, spreads, width, band_count);
}

cudaError_t gs_launch_make_words(const gs_round *round, cudaStream_t stream) {
    return gs::launch_threads(gs::make_words,
                              gs::ceil_div<size_t>(round->records.count, gs::loads_in_flight),
                              stream, *round, gs::Divisor(round->records.row_length));
}
