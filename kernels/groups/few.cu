#include "kernels/groups/few.h"

#include "kernels/block.cuh"
#include "kernels/hash.cuh"
#include "kernels/indexing.cuh"
#include "kernels/records/ties.h"

namespace gs {
namespace {

// So many rows make a block's copy of the table a small part of its reading.
constexpr unsigned rows_per_thread = 16;

__device__ unsigned first_slot(const gs_records &records, size_t row) {
    uint64_t hash = 0;
    for (size_t i = 0; i < records.column_count; i++) {
        hash = hash_with(hash, gs_column_at(&records.columns[i], row));
    }
    return slot_of(hash, GS_LOG_FEW_SLOTS);
}

__device__ int compare(const gs_records &records, size_t a, size_t b) {
    int order = 0;
    for (size_t i = 0; order == 0 && i < records.column_count; i++) {
        order = gs_compare_in(&records.columns[i], a, b, true);
    }
    return order;
}

__device__ bool has_overflowed(const gs_few_table *table) {
    return __ldcg(&table->count) > GS_MAX_FEW_GROUPS;
}

// Returns the row that holds a slot, with its bits flipped. That is `row` if the slot was free.
__device__ uint32_t claim(gs_few_table *table, unsigned slot, uint32_t row) {
    uint32_t holder = __ldcg(&table->not_rows[slot]);
    holder = holder != 0 ? holder : atomicCAS(&table->not_rows[slot], 0, ~row);
    if (holder != 0) {
        return holder;
    }
    atomicAdd(&table->count, 1);
    return ~row;
}

// A slot's row is only ever replaced by an equal one. So a block can trust its own copy of the
// table, and need look at the real one only for slots that were free.
__global__ void __launch_bounds__(block_threads)
    find_slots(const __grid_constant__ gs_few_groups groups,
               const __grid_constant__ gs_records records) {
    __shared__ uint32_t known[GS_FEW_SLOTS];
    gs_few_table *table = groups.table;
    if (__syncthreads_or(has_overflowed(table))) {
        return;
    }
    for (unsigned slot = threadIdx.x; slot < GS_FEW_SLOTS; slot += block_threads) {
        known[slot] = __ldcg(&table->not_rows[slot]);
    }
    __syncthreads();

    const uint32_t first = blockIdx.x * block_threads * rows_per_thread;
    const uint32_t end = lesser<size_t>(first + block_threads * rows_per_thread, groups.row_count);
    for (uint32_t row = first + threadIdx.x; row < end; row += block_threads) {
        unsigned slot = first_slot(records, row);
        for (unsigned tries = 0; tries < GS_FEW_SLOTS; tries++, slot = (slot + 1) % GS_FEW_SLOTS) {
            if (known[slot] == 0 && has_overflowed(table)) {
                return;
            }
            const uint32_t holder = ~(known[slot] != 0 ? known[slot] : claim(table, slot, row));
            if (compare(records, row, holder) == 0) {
                if (row < holder) {
                    atomicMax(&table->not_rows[slot], ~row);
                }
                break;
            }
        }
        groups.slots_of_rows[row] = static_cast<uint16_t>(slot);
    }
}

// A warp for each slot counts the groups that precede the slot's own.
__global__ void __launch_bounds__(block_threads)
    number_slots(gs_few_table *table, const __grid_constant__ gs_records records) {
    const size_t slot = grid_thread() / warp_lanes;
    if (table->count > GS_MAX_FEW_GROUPS || table->not_rows[slot] == 0) {
        return;
    }
    const uint32_t row = ~table->not_rows[slot];
    unsigned group = 0;
    for (unsigned other = threadIdx.x % warp_lanes; other < GS_FEW_SLOTS; other += warp_lanes) {
        const uint32_t not_row = table->not_rows[other];
        group += not_row != 0 && compare(records, row, ~not_row) > 0;
    }
    group = warp_sum(group);
    if (threadIdx.x % warp_lanes == 0) {
        table->groups[slot] = static_cast<uint8_t>(group);
        table->firsts[group] = row;
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_find_few_groups(const gs_few_groups *groups, const gs_records *records,
                                      cudaStream_t stream) {
    using namespace gs;
    GS_CUDA_TRY(cudaMemsetAsync(groups->table, 0, sizeof *groups->table, stream));
    GS_CUDA_TRY(launch_threads(find_slots, ceil_div<size_t>(groups->row_count, rows_per_thread),
                               stream, *groups, *records));
    return launch_threads(number_slots, size_t{GS_FEW_SLOTS} * warp_lanes, stream, groups->table,
                          *records);
}
