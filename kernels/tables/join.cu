// Each thread finds its own chunk by a binary search. Neighbouring threads take the same path
// through it, so the search costs little beside the pass over the rows.
#include "kernels/tables/join.h"

#include "kernels/tables/series.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

constexpr size_t word_bits = size_t{8} * GS_BIT_WORD_BYTES;

__device__ size_t chunk_of(const gs_chunk_places &chunks, size_t row) {
    return first_where(0, chunks.count - 1,
                       [&](size_t chunk) { return chunks.places[chunk].end_row > row; });
}

struct JoinedBits {
    const char *uploaded;
    gs_chunk_places chunks;
    bool are_validity;

    __device__ uint32_t operator()(size_t word) const {
        const size_t end = lesser((word + 1) * word_bits, chunks.row_count);
        size_t row = word * word_bits;
        uint64_t bits = 0;
        for (const gs_chunk_place *chunk = &chunks.places[chunk_of(chunks, row)]; row < end;
             chunk++) {
            const size_t count = lesser<size_t>(chunk->end_row, end) - row;
            const size_t start = are_validity ? chunk->first_validity_bit : chunk->first_value_bit;
            uint64_t part = (uint64_t{1} << count) - 1;
            if (start != GS_NO_BITS) {
                const size_t bit = start + row - chunk->first_row;
                part &= load_text(uploaded + bit / 8, gs_bit_bytes(bit % 8 + count)) >> bit % 8;
            }
            bits |= part << row % word_bits;
            row += count;
        }
        return static_cast<uint32_t>(bits);
    }
};

// The host has checked each chunk's first and last offsets. So all lie within the text if none is
// less than the one before it. As unsigned numbers, negative offsets fail that test too.
__global__ void __launch_bounds__(block_threads)
    join_offsets(gs_indices joined, gs_indices uploaded, gs_chunk_places chunks, gs_alarm alarm) {
    const size_t row = grid_thread();
    if (row >= chunks.row_count) {
        return;
    }
    const size_t number = chunk_of(chunks, row);
    const gs_chunk_place &chunk = chunks.places[number];
    const size_t origin = gs_load_index(uploaded, chunk.first_row + number);
    const size_t start = gs_load_index(uploaded, row + number);
    const size_t end = gs_load_index(uploaded, row + number + 1);
    // The second test matters only if another thread has changed the offsets since the host's.
    if (end < start || end - origin > chunk.text_count) {
        raise_alarm(alarm);
    }
    gs_store_index(joined, row + 1, chunk.first_text + end - origin);
    if (row == 0) {
        gs_store_index(joined, 0, 0);
    }
}

__global__ void __launch_bounds__(block_threads)
    join_views(const __grid_constant__ gs_series series, gs_chunk_places chunks, gs_alarm alarm) {
    const size_t row = grid_thread();
    if (row >= chunks.row_count) {
        return;
    }
    gs_text_view &view = static_cast<gs_text_view *>(series.values)[row];
    if (!gs_is_valid(&series, row)) {
        view = {};
    } else if (view.length > GS_MAX_INLINE_BYTES) {
        const gs_chunk_place &chunk = chunks.places[chunk_of(chunks, row)];
        const size_t number = chunk.first_text + view.text_number;
        if (view.text_number < chunk.text_count &&
            size_t{view.offset} + view.length <=
                series.text_starts[number + 1] - series.text_starts[number]) {
            view.text_number = static_cast<uint32_t>(number);
        } else {
            view = {};
            raise_alarm(alarm);
        }
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_join_bits(void *joined, const void *uploaded, gs_chunk_places chunks,
                                bool are_validity, cudaStream_t stream) {
    return gs::transform(
        static_cast<uint32_t *>(joined), gs::ceil_div(chunks.row_count, gs::word_bits),
        gs::JoinedBits{static_cast<const char *>(uploaded), chunks, are_validity}, stream);
}

cudaError_t gs_launch_join_offsets(gs_indices joined, gs_indices uploaded, gs_chunk_places chunks,
                                   gs_alarm alarm, cudaStream_t stream) {
    return gs::launch_threads(gs::join_offsets, chunks.row_count, stream, joined, uploaded, chunks,
                              alarm);
}

cudaError_t gs_launch_join_views(const gs_series *views, gs_chunk_places chunks, gs_alarm alarm,
                                 cudaStream_t stream) {
    return gs::launch_threads(gs::join_views, chunks.row_count, stream, *views, chunks, alarm);
}
