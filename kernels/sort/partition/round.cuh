// The steps of a round as the whole grid takes them, with the barriers between them.
#pragma once

#include <cooperative_groups.h>

#include "kernels/sort/partition/count.cuh"
#include "kernels/sort/partition/fill.cuh"
#include "kernels/sort/partition/frequent.cuh"
#include "kernels/sort/partition/leaf.cuh"
#include "kernels/sort/partition/plan.cuh"
#include "kernels/sort/partition/presorted.cuh"
#include "kernels/sort/partition/schedule.cuh"
#include "kernels/sort/partition/split.cuh"

namespace gs::partition {

// If the barrier were inlined, its operands would occupy registers throughout the kernel.
__device__ __noinline__ inline void sync_grid() {
    cooperative_groups::this_grid().sync();
}

// Describes a round's work. The first round takes the rows, and later rounds take what the round
// before has listed. Leaves stay on their list until the last round, if there is room, since a few
// of them would otherwise keep the whole grid waiting in every round.
template <typename Params>
__device__ void begin_round(const Params &params) {
    using Word = typename Params::Word;
    Round &round = Shared<Word>::fixed().round;
    if (thread_index() == 0) {
        const uint32_t number = ++round.number;
        const auto rows = static_cast<uint32_t>(params.row_count);
        const bool are_leaves = params.row_length <= static_cast<size_t>(tile_capacity<Word>());
        const Listed all_rows = are_leaves ? Listed{0, rows} : Listed{rows, 0};
        round.listed = number > 0 ? params.agenda(number).listed : all_rows;
        const bool defers_leaves =
            round.listed.segment_count > 0 && round.listed.leaf_count <= params.max_deferred_leaves;
        const uint32_t deferred_count = defers_leaves ? round.listed.leaf_count : 0;
        round.listed.leaf_count -= deferred_count;
        if (number == 0) {
            Shared<Word>::fixed().owes_frequent_values = false;
        }
        if (blockIdx.x == 0) {
            params.agenda(number + 1) = {};
            params.agenda(number + 1).listed.leaf_count = deferred_count;
            if (number == 0) {
                params.agenda(0) = {};
            }
        }
    }
    __syncthreads();
}

// Builds the byte model before the first plan, and anew for the outliers of frequent values, which
// are unlike the rest. A table takes the model's place in shared memory for one round.
template <typename Params>
__device__ void prepare_model(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    auto &fixed = Shared<Word>::fixed();
    if (round.number == 0 || round.planned.has_frequent_values) {
        const Segment<Word> all =
            round.number == 0 ? Segment<Word>{0, params.row_count * params.row_length, Place::input}
                              : Segment<Word>{0, params.control->outlier_count, Place::front};
        const bool has_byte_model = round.listed.segment_count > 0 &&
                                    all.size >= block_count() * min_modelled_keys_per_block<Word> &&
                                    build_byte_model(params, all);
        if (thread_index() == 0) {
            fixed.has_byte_model = has_byte_model;
        }
        __syncthreads();
        if (has_byte_model && blockIdx.x == 0) {
            ByteModel<Params>::copy(params.control->model, Shared<Word>::cells());
        }
    } else if (round.planned.has_table && fixed.has_byte_model) {
        ByteModel<Params>::copy(Shared<Word>::cells(), params.control->model);
    }
}

template <typename Params>
__device__ void sort_leaves(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    if (round.listed.leaf_count == 0) {
        return;
    }
    uint32_t *tickets = &params.agenda(round.number).leaf_tickets;
    // The grid has passed no barrier yet, so each block lists the rows that it will sort itself.
    if (round.number == 0) {
        const auto size = static_cast<uint16_t>(params.row_length);
        const size_t stride = size_t{block_count()} * blockDim.x;
        for (size_t row = blockIdx.x + size_t{block_count()} * thread_index();
             row < params.row_count; row += stride) {
            params.leaves[row] = {{}, row * size, row * size, size, 0, Place::input, Method::none};
        }
        tickets = nullptr;
    }
    __syncthreads();
    prepare_leaves<Word>();
    Queue<Word> queue(params.leaves, round.listed.leaf_count, tickets);
    for (auto share = Share<Word>::request(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        sort_leaf(params, queue, share);
    }
}

template <Sizing sizing, typename Params, typename Word>
__device__ void move_tiles(const Params &params, Queue<Word> queue) {
    for (auto share = Share<Word>::request(params, queue.current()); !queue.is_empty();
         queue.advance()) {
        split_tile<sizing>(params, queue, share);
    }
}

// Held tiles are dealt out in turn, so that no block gets two of one segment and waits for itself.
// Counted tiles come last, and go to whichever block is ready.
template <typename Params>
__device__ void move_segments(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    const Planned &planned = round.planned;
    prepare_splits<Word>();
    move_tiles<Sizing::held>(params, Queue<Word>(params.tiles, planned.held.tiles(), nullptr));
    if constexpr (!Params::has_indices) {
        if (planned.split_tiles < planned.counted.tiles()) {
            fill_segments(params, round);
        }
    }
    move_tiles<Sizing::counted>(params, Queue<Word>(params.tiles + planned.held.tiles(),
                                                    planned.split_tiles,
                                                    &params.agenda(round.number).tile_tickets));
    BulkCopies{params.has_bulk_copies}.await_writes();
}

// Reads what all the blocks have planned, and acts on a lone row's sample: tries the short cut for
// a sorted row, and loads the table if the row has one. Returns whether the short cut has finished
// the sort.
template <typename Params>
__device__ bool follow_plans(const Params &params) {
    using Word = typename Params::Word;
    auto &fixed = Shared<Word>::fixed();
    Agenda &agenda = params.agenda(fixed.round.number);
    if (thread_index() == 0) {
        fixed.round.planned = agenda.planned;
        fixed.owes_frequent_values |= fixed.round.planned.has_frequent_values;
    }
    __syncthreads();
    const Order order = fixed.round.planned.sampled_order;
    if (order != Order::unknown) {
        copy_in_order(params, order, agenda);
        sync_grid();
        if (!agenda.is_out_of_order) {
            return true;
        }
    }
    if (fixed.round.planned.has_table) {
        unrolled<cells_per_thread>([&](int k) {
            const int cell = k * thread_count() + thread_index();
            Shared<Word>::cells()[cell] = params.control->cells[cell];
        });
    }
    return false;
}

// Takes the place of schedule_segments after a split by estimated sizes.
template <typename Params>
__device__ void correct_estimate(const Params &params, const Round &round) {
    using Word = typename Params::Word;
    Word *front = params.buffer(Place::front);
    Word *back = params.buffer(Place::back);
    sync_grid();
    if (!find_true_starts(params)) {
        if (blockIdx.x == 0 && thread_index() == 0) {
            Segment<Word> row = *params.counted_segments;
            row.is_misjudged = true;
            list_range(params, round, row);
        }
        return;
    }
    for_own_corrections(params, [&](const auto &correction) { correction.evict(front, back); });
    sync_grid();
    for_own_corrections(params, [&](const auto &correction) { correction.fill_gaps(front, back); });
    if (blockIdx.x == block_count() - 1) { // It has the fewest buckets.
        __syncthreads();
        list_buckets(params, round, *params.counted_segments,
                     Shared<Word>::template arena<Counter>()[thread_index()]);
    }
}

// The steps of a round that come after its plan. The compiler would not inline so much by itself,
// and the parameters would then take registers.
template <typename Params>
__device__ __forceinline__ void divide_segments(const Params &params, const Round &round) {
    if constexpr (!Params::has_indices) {
        if (round.planned.has_frequent_values) {
            count_frequent_values(params);
            sync_grid();
            list_outliers(params, round);
        }
    }
    if (round.planned.counted.segments() > 0) {
        count_segments(params, round);
        sync_grid();
        scan_segments(params, round);
        sync_grid();
    }
    move_segments(params, round);
    if (round.planned.annex_size > 0) {
        correct_estimate(params, round);
    } else {
        schedule_segments(params, round);
    }
}

} // namespace gs::partition
