// Hands the tiles of a list to whichever block is ready, in order. Dealing them out in advance
// would leave the faster blocks idle, and let blocks drift apart until the L2 cache could no longer
// join their writes into whole lines.
#pragma once

#include <type_traits>

#include "kernels/sort/partition/shared.cuh"

namespace gs::partition {

// The last warp reads a tile's entry two turns before its own, and draws its ticket a turn
// before that. It waits for both while the block waits for keys in any case. All state but the turn
// is in shared memory, since a tile leaves no registers for it.
template <typename Word>
class Queue {
  public:
    // `tickets` starts at 0. Without it, block b takes tiles b, b + gridDim.x, and so on.
    // NOLINTNEXTLINE(readability-non-const-parameter): it is kept, and added to.
    __device__ Queue(const Tile<Word> *tiles, uint32_t count, uint32_t *tickets) {
        __syncthreads();
        if (thread_index() == 0) {
            state().tiles = tiles;
            state().tickets = tickets;
            state().count = count;
            state().ticket = blockIdx.x + depth * gridDim.x;
            state().ticket_offset = (tickets ? depth + 1 : 1) * gridDim.x;
        }
        if (warp_index() < depth && lane_index() < pieces_per_tile) {
            piece_of(warp_index()) =
                read_piece(tiles, count, blockIdx.x + warp_index() * gridDim.x);
        }
        __syncthreads();
    }

    // The vote tells the compiler that the answer is uniform, so that `turn` needs no register.
    __device__ bool is_empty() const {
        return __all_sync(all_lanes, current().size == 0);
    }

    __device__ const Tile<Word> &current() const {
        return state().entries[turn];
    }

    // It has no keys, if there is none.
    __device__ const Tile<Word> &next() const {
        return state().entries[(turn + 1) % ring_length];
    }

    // Each turn makes one lookup, with a barrier between its end and the use of that entry. Some
    // lanes read a piece of the entry each, and the next one draws the ticket.
    __device__ uint32_t begin_lookup() const {
        if (reader_lane() < pieces_per_tile) {
            return read_piece(state().tiles, state().count, state().ticket);
        }
        if (reader_lane() == pieces_per_tile) {
            return state().tickets ? atomicAdd(state().tickets, 1) : state().ticket;
        }
        return 0;
    }

    __device__ void end_lookup(uint32_t found) const {
        __syncwarp();
        if (reader_lane() < pieces_per_tile) {
            piece_of(turn + depth) = found;
        } else if (reader_lane() == pieces_per_tile) {
            state().ticket = found + state().ticket_offset;
        }
        __syncwarp();
    }

    __device__ void advance() {
        turn = (turn + 1) % ring_length;
    }

  private:
    // A tile's keys are requested during the turn before its own.
    static constexpr int depth = 2;
    static constexpr int pieces_per_tile = sizeof(Tile<Word>) / sizeof(uint32_t);
    static constexpr uint32_t ring_length = std::extent_v<decltype(QueueState<Word>::entries)>;

    static __device__ QueueState<Word> &state() {
        return Shared<Word>::fixed().queue;
    }

    // Huge outside the last warp.
    static __device__ unsigned reader_lane() {
        return thread_index() + warp_lanes - thread_count();
    }

    static __device__ uint32_t &piece_of(uint32_t turn) {
        return reinterpret_cast<uint32_t *>(&state().entries[turn % ring_length])[lane_index()];
    }

    static __device__ uint32_t read_piece(const Tile<Word> *tiles, uint32_t count,
                                          uint32_t ticket) {
        return ticket < count
                   ? __ldcg(reinterpret_cast<const uint32_t *>(tiles + ticket) + lane_index())
                   : 0;
    }

    uint32_t turn = 0;
};

} // namespace gs::partition
