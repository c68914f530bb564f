// Text is taken in three steps: the rows' lengths, their running sum, and the bytes. The last step
// shares out the result's bytes and not its rows, so one huge string is as quick as many short
// ones, and every store is a whole aligned vector.
#include "kernels/tables/take.h"

#include "kernels/block.cuh"
#include "kernels/groups/marks.cuh"
#include "kernels/tables/series.cuh"

namespace gs {
namespace {

// Enough scattered loads in flight to reach the memory's rate of them.
constexpr int rows_per_thread = 8;
constexpr size_t tile_rows = size_t{block_threads} * rows_per_thread;

using TextVector = Vector<uint64_t, 2>;

__global__ void __launch_bounds__(block_threads)
    check_indices(gs_taken_rows rows, gs_user_indices indices, gs_alarm alarm) {
    const size_t i = grid_thread();
    if (i >= rows.count) {
        return;
    }
    const int64_t index = gs_load_integer(indices.data, i, indices.item_bytes, indices.is_signed);
    const size_t row = static_cast<size_t>(index) + (index < 0 ? indices.bound : 0);
    if (row >= indices.bound) {
        raise_alarm(alarm);
    }
    gs_store_index(rows.order, i, row < indices.bound ? row : 0);
}

__global__ void __launch_bounds__(block_threads)
    take_bits(uint32_t *to, const void *from, gs_taken_rows rows, size_t skipped_bits) {
    const size_t bit = grid_thread();
    const size_t i = bit - skipped_bits; // It wraps round for a skipped bit.
    const bool is_set = i < rows.count && gs_bit_at(from, gs_load_index(rows.order, i));
    const uint32_t word = __ballot_sync(all_lanes, is_set);
    if (bit % warp_lanes == 0 && bit < skipped_bits + rows.count) {
        to[bit / warp_lanes] = word;
    }
}

// Leaves each row's length where its end offset will be, and each tile's sum in the scratch.
__global__ void __launch_bounds__(block_threads)
    take_lengths(const __grid_constant__ gs_text_take take) {
    __shared__ uint64_t per_warp[block_threads / warp_lanes];
    const size_t first = blockIdx.x * tile_rows + threadIdx.x;
    size_t lengths[rows_per_thread];
    unrolled<rows_per_thread>([&](size_t k) {
        const size_t i = lesser(first + k * block_threads, take.rows.count - 1);
        const size_t row = gs_load_index(take.rows.order, i);
        lengths[k] = gs_offset_at(&take.from, row + 1) - gs_offset_at(&take.from, row);
    });
    uint64_t sum = 0;
    unrolled<rows_per_thread>([&](size_t k) {
        if (const size_t i = first + k * block_threads; i < take.rows.count) {
            gs_store_index(take.offsets, i + 1, lengths[k]);
            sum += lengths[k];
        }
    });
    sum = block_sum(sum, per_warp);
    if (threadIdx.x == 0) {
        static_cast<uint64_t *>(take.scratch)[blockIdx.x] = sum;
    }
}

__global__ void __launch_bounds__(block_threads)
    sum_lengths(const __grid_constant__ gs_text_take take) {
    __shared__ uint64_t per_warp[block_threads / warp_lanes];
    const auto *before_tile = static_cast<const uint64_t *>(take.scratch);
    const size_t first = grid_thread() * rows_per_thread;
    size_t lengths[rows_per_thread];
    uint64_t sum = 0;
    unrolled<rows_per_thread>([&](size_t k) {
        lengths[k] = first + k < take.rows.count ? gs_load_index(take.offsets, first + k + 1) : 0;
        sum += lengths[k];
    });
    size_t offset = take.origin + before_tile[blockIdx.x] + block_exclusive_sum(sum, per_warp);
    unrolled<rows_per_thread>([&](size_t k) {
        offset += lengths[k];
        if (first + k < take.rows.count) {
            gs_store_index(take.offsets, first + k + 1, offset);
        }
    });
    if (first == 0) {
        gs_store_index(take.offsets, 0, take.origin);
        if (take.text && before_tile[gridDim.x] != take.text_bytes) {
            raise_alarm(take.alarm);
        }
    }
}

__global__ void __launch_bounds__(block_threads)
    take_bytes(const __grid_constant__ gs_text_take take) {
    const size_t first = grid_thread() * sizeof(TextVector);
    if (first >= take.text_bytes || *take.alarm.word != 0) {
        return;
    }
    const size_t count = lesser(sizeof(TextVector), take.text_bytes - first);
    const auto start_of = [&](size_t i) { return gs_load_index(take.offsets, i) - take.origin; };
    uint128_t bytes = 0;
    for (size_t done = 0, i = 0; done < count; i++) {
        const size_t place = first + done;
        // After the first, a search is needed only to pass empty strings, which may be millions.
        if (start_of(i + 1) <= place) {
            i = first_where(i, take.rows.count - 1,
                            [&](size_t other) { return start_of(other + 1) > place; });
        }
        const char *from = take.from.text + (place - start_of(i)) +
                           gs_offset_at(&take.from, gs_load_index(take.rows.order, i));
        const size_t length = lesser(start_of(i + 1) - place, count - done);
        uint128_t part = load_text(from, lesser<size_t>(length, word_bytes));
        if (length > word_bytes) {
            part |= uint128_t{load_text(from + word_bytes, length - word_bytes)} << 64;
        }
        bytes |= part << 8 * done;
        done += length;
    }
    *reinterpret_cast<TextVector *>(take.text + first) = {
        {static_cast<uint64_t>(bytes), static_cast<uint64_t>(bytes >> 64)}};
}

} // namespace
} // namespace gs

cudaError_t gs_launch_check_indices(gs_taken_rows rows, gs_user_indices indices, gs_alarm alarm,
                                    cudaStream_t stream) {
    return gs::launch_threads(gs::check_indices, rows.count, stream, rows, indices, alarm);
}

cudaError_t gs_launch_take_bits(void *to, const void *from, gs_taken_rows rows, size_t skipped_bits,
                                cudaStream_t stream) {
    return gs::launch_threads(gs::take_bits, skipped_bits + rows.count, stream,
                              static_cast<uint32_t *>(to), from, rows, skipped_bits);
}

size_t gs_text_take_scratch_bytes(size_t row_count) {
    return (gs::ceil_div(row_count, gs::tile_rows) + 1) * sizeof(uint64_t);
}

cudaError_t gs_launch_measure_text(const gs_text_take *take, const uint64_t **total,
                                   cudaStream_t stream) {
    const size_t tile_count = gs::ceil_div(take->rows.count, gs::tile_rows);
    auto *sums = static_cast<uint64_t *>(take->scratch);
    *total = sums + tile_count;
    GS_CUDA_TRY(
        gs::launch_threads(gs::take_lengths, tile_count * gs::block_threads, stream, *take));
    return gs::sum_tiles(sums, tile_count, stream);
}

cudaError_t gs_launch_take_text(const gs_text_take *take, cudaStream_t stream) {
    const uint64_t *total = nullptr;
    GS_CUDA_TRY(gs_launch_measure_text(take, &total, stream));
    GS_CUDA_TRY(gs::launch_threads(
        gs::sum_lengths, gs::ceil_div(take->rows.count, gs::tile_rows) * gs::block_threads, stream,
        *take));
    if (!take->text) {
        return cudaSuccess;
    }
    return gs::launch_threads(
        gs::take_bytes, gs::ceil_div(take->text_bytes, sizeof(gs::TextVector)), stream, *take);
}
