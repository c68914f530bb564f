// The counting sort moves no key. It counts each code, sums the counts to find where each *streak*
// of equal keys ends in the result, and writes the streaks.
//
// Blocks count in shared memory, in 32-bit counters that their share of a row cannot overflow. The
// writing is divided by output position, so the work is even however long the streaks are.
#include "kernels/sort/counting.h"

#include "kernels/block.cuh"
#include "kernels/gpu.cuh"
#include "kernels/indexing.cuh"
#include "kernels/sort/counting_histogram.cuh"
#include "kernels/sort/ties.cuh"

namespace gs {
namespace {

// Enough loads in flight to reach the memory's bandwidth with one block on a multiprocessor.
constexpr unsigned vectors_in_flight = 4;
constexpr unsigned write_threads = 256;
// With this many blocks, the last to finish leave little of the card idle, yet few threads have to
// search the whole table for their first streak.
constexpr size_t write_blocks_per_multiprocessor = 32;
// A block takes half as many keys as a counter can hold, which leaves room for a row's ragged
// edges.
constexpr size_t max_keys_per_block = size_t{1} << 31;

template <typename Key>
constexpr unsigned keys_per_vector = sizeof(uint4) / sizeof(Key);

template <typename Key>
using KeyVector = Vector<Key, keys_per_vector<Key>>;

// One block's share of a row. The blocks along y divide the row's aligned vectors among them, and
// the first block also takes the few keys at the row's unaligned edges.
template <typename Key>
struct RowShare {
    size_t head_length;
    size_t tail_start;
    size_t first_vector;
    size_t end_vector;

    __device__ RowShare(const Key *row, size_t length) {
        const size_t head_bytes = -reinterpret_cast<uintptr_t>(row) % sizeof(KeyVector<Key>);
        head_length = lesser(head_bytes / sizeof(Key), length);
        const size_t vectors = (length - head_length) / keys_per_vector<Key>;
        const size_t share = ceil_div(vectors, size_t{gridDim.y} * warp_lanes) * warp_lanes;
        tail_start = head_length + vectors * keys_per_vector<Key>;
        first_vector = blockIdx.y * share;
        end_vector = lesser(first_vector + share, vectors);
    }

    // Returns the position of the one edge key that this thread takes, or a position past the row
    // if the thread takes none.
    __device__ size_t edge_position() const {
        if (blockIdx.y > 0) {
            return SIZE_MAX;
        }
        return threadIdx.x < head_length ? threadIdx.x : tail_start + (threadIdx.x - head_length);
    }
};

template <typename Histogram>
__device__ void add_vector(Histogram &histogram, uint4 vector) {
    constexpr unsigned key_bits = 8 * sizeof(typename Histogram::Key);
    const uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
    for (unsigned bit = 0; bit < 128; bit += key_bits) {
        histogram.add((words[bit / 32] >> bit % 32) % (1U << key_bits));
    }
}

template <typename Histogram, typename Key = typename Histogram::Key>
__global__ void __launch_bounds__(Histogram::threads)
    count_keys(gs_codec codec, const Key *keys, size_t row_length, Counter *tables) {
    GS_DYNAMIC_SHARED(uint32_t, counters);
    for (unsigned i = threadIdx.x; i < Histogram::counter_count; i += Histogram::threads) {
        counters[i] = 0;
    }
    __syncthreads();

    const Key *row = keys + blockIdx.z * row_length;
    const RowShare<Key> share(row, row_length);
    const auto *vectors = reinterpret_cast<const uint4 *>(row + share.head_length);
    Histogram histogram{};
    histogram.counters = counters;
    for (size_t first = share.first_vector + threadIdx.x; first < share.end_vector;
         first += size_t{vectors_in_flight} * Histogram::threads) {
        uint4 loaded[vectors_in_flight] = {};
#pragma unroll
        for (size_t k = 0; k < vectors_in_flight; k++) {
            if (first + k * Histogram::threads < share.end_vector) {
                loaded[k] = vectors[first + k * Histogram::threads];
            }
        }
#pragma unroll
        for (size_t k = 0; k < vectors_in_flight; k++) {
            if (first + k * Histogram::threads < share.end_vector) {
                add_vector(histogram, loaded[k]);
            }
        }
    }
    if (share.edge_position() < row_length) {
        histogram.add(row[share.edge_position()]);
    }
    histogram.finish();
    __syncthreads();

    Counter *table = tables + size_t{blockIdx.z} * code_count<Key>;
    for (unsigned key = threadIdx.x * Histogram::slice_count + blockIdx.x; key < code_count<Key>;
         key += Histogram::threads * Histogram::slice_count) {
        if (const uint32_t total = histogram.total(key); total > 0) {
            atomicAdd(&table[gs_encode(&codec, key, sizeof(Key))], Counter{total});
        }
    }
}

// The prefix sum gives each block one *page* of counts, since a single block would be slow to read
// a whole table. A table of 16-bit codes has as many pages as a page has counts, so the pages'
// totals fill one page.
constexpr unsigned page_counts = GS_COUNTING_PAGE_COUNTS;
constexpr unsigned sum_threads = page_counts / 2;
constexpr int sum_warps = sum_threads / warp_lanes;

struct alignas(16) CountPair {
    Counter first;
    Counter second;
};

__global__ void __launch_bounds__(sum_threads)
    total_pages(const CountPair *tables, Counter *totals) {
    __shared__ Counter per_warp[sum_warps];
    const CountPair counts = tables[blockIdx.x * sum_threads + threadIdx.x];
    const Counter total = block_sum(counts.first + counts.second, per_warp);
    if (threadIdx.x == 0) {
        totals[blockIdx.x] = total;
    }
}

// Turns each code's count into the position in the row at which the code's streak ends.
__global__ void __launch_bounds__(sum_threads)
    find_streak_ends(CountPair *tables, const Counter *totals, unsigned pages_per_table) {
    __shared__ Counter per_warp[2][sum_warps];
    const unsigned page = blockIdx.x % pages_per_table;
    const auto total_if_earlier = [&](unsigned other_page) {
        return other_page < page ? totals[blockIdx.x - page + other_page] : 0;
    };
    CountPair &pair = tables[blockIdx.x * sum_threads + threadIdx.x];
    const CountPair counts = pair;
    const Counter page_start = block_sum(
        total_if_earlier(threadIdx.x) + total_if_earlier(threadIdx.x + sum_threads), per_warp[0]);
    const Counter start =
        page_start + block_exclusive_sum(counts.first + counts.second, per_warp[1]);
    pair = {start + counts.first, start + counts.first + counts.second};
}

template <typename Key>
cudaError_t sum_counts(Counter *tables, unsigned row_count, cudaStream_t stream) {
    constexpr unsigned pages_per_table = code_count<Key> / page_counts;
    auto *pairs = reinterpret_cast<CountPair *>(tables);
    Counter *totals = tables + size_t{row_count} * code_count<Key>;
    const Grid grid{row_count * pages_per_table, sum_threads};
    if (pages_per_table > 1) {
        GS_CUDA_TRY(launch_kernel(total_pages, grid, stream, pairs, totals));
    }
    return launch_kernel(find_streak_ends, grid, stream, pairs, totals, pages_per_table);
}

// Finds the key at each of a rising series of positions in a sorted row, by searching the ends of
// the streaks.
template <typename Key>
struct StreakCursor {
    const Counter *ends;
    unsigned code = 0;
    Counter end = 0; // Where the streak of `code` ends, or 0 before the first search.
    // The first stride of the next search. The very first search bisects the whole table.
    unsigned reach = code_count<Key>;

    // Moves to the streak that holds `position`. Most searches end nearby, so strides start small
    // and double until they pass the streak, and a bisection follows.
    __device__ void advance_to(size_t position) {
        if (position < end) {
            return;
        }
        code += end > 0 ? 1 : 0;
        unsigned last = lesser(code + reach - 1, code_count<Key> - 1);
        for (end = __ldg(&ends[last]); end <= position; end = __ldg(&ends[last])) {
            code = last + 1;
            reach *= 2;
            last = lesser(last + reach, code_count<Key> - 1);
        }
        while (code < last) {
            const unsigned middle = (code + last) / 2;
            if (const Counter middle_end = __ldg(&ends[middle]); middle_end > position) {
                last = middle;
                end = middle_end;
            } else {
                code = middle + 1;
            }
        }
        reach = 1;
    }

    __device__ Key key_at(const gs_codec &codec, size_t position) {
        advance_to(position);
        return static_cast<Key>(gs_decode(&codec, code, sizeof(Key)));
    }
};

template <typename Key>
__global__ void __launch_bounds__(write_threads)
    write_streaks(gs_codec codec, const Counter *tables, size_t row_length, Key *result) {
    const Counter *ends = tables + size_t{blockIdx.z} * code_count<Key>;
    Key *row = result + blockIdx.z * row_length;
    const RowShare<Key> share(row, row_length);
    auto *vectors = reinterpret_cast<KeyVector<Key> *>(row + share.head_length);

    StreakCursor<Key> cursor{ends};
    for (size_t i = share.first_vector + threadIdx.x; i < share.end_vector; i += write_threads) {
        const size_t first = share.head_length + i * keys_per_vector<Key>;
        const Key first_key = cursor.key_at(codec, first);
        KeyVector<Key> vector;
        for (Key &key : vector.at) {
            key = first_key;
        }
        if (cursor.end < first + keys_per_vector<Key>) {
#pragma unroll
            for (unsigned k = 1; k < keys_per_vector<Key>; k++) {
                vector.at[k] = cursor.key_at(codec, first + k);
            }
        }
        vectors[i] = vector;
    }
    if (const size_t position = share.edge_position(); position < row_length) {
        row[position] = StreakCursor<Key>{ends}.key_at(codec, position);
    }
}

// Returns how many shares to cut each row into: `wanted_shares`, but fewer if the shares would be
// tiny, and more if a share could overflow a counter.
unsigned count_shares(size_t row_length, size_t wanted_shares, size_t min_share_length) {
    const size_t shares = lesser(wanted_shares, row_length / min_share_length);
    return static_cast<unsigned>(greater(shares, ceil_div(row_length, max_keys_per_block)));
}

template <typename Histogram>
cudaError_t counting_sort(const gs_sort_params &params, const Gpu &gpu, cudaStream_t stream) {
    using Key = typename Histogram::Key;
    constexpr int shared_bytes = Histogram::counter_count * sizeof(uint32_t);
    const auto count_kernel = count_keys<Histogram>;
    GS_CUDA_TRY(gpu.allow_shared_bytes(count_kernel, shared_bytes));
    int resident_blocks = 0;
    GS_CUDA_TRY(
        gpu.count_resident_blocks(count_kernel, Histogram::threads, shared_bytes, resident_blocks));
    const auto multiprocessors = static_cast<size_t>(gpu.multiprocessors);
    const size_t length = params.row_length;
    const size_t table_bytes = gs_counting_table_bytes(&params);
    const size_t group_rows = gs_counting_group_rows(&params);
    auto *tables = static_cast<Counter *>(params.scratch);

    for (size_t first_row = 0; first_row < params.row_count; first_row += group_rows) {
        const auto rows = static_cast<unsigned>(lesser(group_rows, params.row_count - first_row));
        // The counting takes one wave of blocks, each with at least as many keys as counters to
        // clear.
        const dim3 count_grid(Histogram::slice_count,
                              count_shares(length, resident_blocks / Histogram::slice_count / rows,
                                           Histogram::counter_count),
                              rows);
        const dim3 write_grid(1,
                              count_shares(length,
                                           multiprocessors * write_blocks_per_multiprocessor / rows,
                                           size_t{write_threads} * keys_per_vector<Key>),
                              rows);

        GS_CUDA_TRY(cudaMemsetAsync(tables, 0, rows * table_bytes, stream));
        GS_CUDA_TRY(launch_kernel(
            count_kernel, {count_grid, Histogram::threads, shared_bytes}, stream, params.codec,
            static_cast<const Key *>(params.keys) + first_row * length, length, tables));
        GS_CUDA_TRY(sum_counts<Key>(tables, rows, stream));
        GS_CUDA_TRY(launch_kernel(write_streaks<Key>, {write_grid, write_threads}, stream,
                                  params.codec, tables, length,
                                  static_cast<Key *>(params.result) + first_row * length));
        if constexpr (sizeof(Key) == 2) {
            if (params.is_stable) {
                gs_sort_params group = params;
                group.row_count = rows;
                group.keys = static_cast<const Key *>(params.keys) + first_row * length;
                group.result = static_cast<Key *>(params.result) + first_row * length;
                GS_CUDA_TRY(ties::restore_order<Key>(group, stream));
            }
        }
    }
    return cudaSuccess;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_counting_sort(const gs_sort_params *params, cudaStream_t stream) {
    gs::Gpu gpu{};
    GS_CUDA_TRY(gs::describe_gpu(gpu));
    if (params->codec.key_bytes == 1) {
        return gs::counting_sort<gs::ByteHistogram>(*params, gpu, stream);
    }
    if (gpu.architecture.has_slow_collisions) {
        return gs::counting_sort<gs::TuringHistogram>(*params, gpu, stream);
    }
    using Halves = gs::SlicedHistogram<2>;
    return Halves::counter_count * sizeof(uint32_t) <=
                   static_cast<size_t>(gpu.shared_bytes_per_block)
               ? gs::counting_sort<Halves>(*params, gpu, stream)
               : gs::counting_sort<gs::SlicedHistogram<4>>(*params, gpu, stream);
}
