// A queue that hands the tiles of a list, in order, to whichever block is ready. Dealing the tiles
// out in advance would leave the faster blocks idle, and let blocks drift apart until the L2 cache
// could no longer join their writes into whole lines.
#pragma once

#include <type_traits>

#include "kernels/sort/partition/shared.cuh"

namespace gs::partition {

// A block works on one tile in each *turn*, and a *ticket* is a tile's index in the list. The
// block's last warp reads a tile's entry two turns ahead, and draws the ticket a turn before that.
// Both latencies pass while the block is waiting for keys anyway. All state but the turn is in
// shared memory, since a tile leaves no registers free.
template <typename Word>
class Queue {
  public:
    // `*tickets` must start at 0. If `tickets` is null, block b takes tiles b, b + gridDim.x, and
    // so on.
    // NOLINTNEXTLINE(readability-non-const-parameter): the queue keeps `tickets` and adds to it.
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

    // Returns the next turn's tile, whose size is 0 if no tiles are left.
    __device__ const Tile<Word> &next() const {
        return state().entries[(turn + 1) % ring_length];
    }

    // Each turn must call begin_lookup and end_lookup once, and a barrier must come before the
    // entry that they fetch is used. The last warp's first lanes each read one piece of the entry,
    // and the lane after those draws the next ticket.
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
    // Entries are read two turns ahead, because a tile's keys are requested one turn ahead.
    static constexpr int depth = 2;
    static constexpr int pieces_per_tile = sizeof(Tile<Word>) / sizeof(uint32_t);
    static constexpr uint32_t ring_length = std::extent_v<decltype(QueueState<Word>::entries)>;

    static __device__ QueueState<Word> &state() {
        return Shared<Word>::fixed().queue;
    }

    // Returns the lane's index in the last warp. In other warps, the result wraps round to a huge
    // number.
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
