// The enumeration sort puts each key in its place by counting the keys that come before it. That
// compares every pair of keys, but no block waits for another, so the whole card works on a row
// that any other sort would leave to one multiprocessor.
//
// A block places one chunk of keys, with a lane for each key. The block's warps divide the row's
// chunks among them, and compare those chunks with the block's own.
#include "kernels/sort/enumeration.h"

#include "kernels/launch.cuh"
#include "kernels/sort/rank.cuh"

namespace gs {
namespace {

constexpr unsigned chunk_keys = warp_lanes;
// Enough warps to hide the latency of the loads, with one block on a multiprocessor.
constexpr unsigned block_warps = 16;

template <typename Rank>
struct alignas(16) Chunk {
    Rank ranks[chunk_keys];

    template <typename Predicate>
    __device__ unsigned count_if(Predicate holds) const {
        unsigned count = 0;
#pragma unroll
        for (const Rank rank : ranks) {
            if (holds(rank)) {
                count++;
            }
        }
        return count;
    }
};

// Returns the lanes that have the same rank as this one.
template <typename Rank>
__device__ unsigned lanes_with(Rank rank) {
    if constexpr (sizeof(Rank) <= 8) {
        return __match_any_sync(all_lanes, rank);
    } else {
        return lanes_with(static_cast<uint64_t>(rank >> 64)) &
               lanes_with(static_cast<uint64_t>(rank));
    }
}

template <typename Key>
__global__ void __launch_bounds__(block_warps *chunk_keys)
    place_keys(const __grid_constant__ gs_sort_params params, unsigned chunks_per_row) {
    using Rank = WordFor<Key>;
    __shared__ Chunk<Rank> chunks[block_warps];
    __shared__ unsigned counts[block_warps][chunk_keys];
    const unsigned lane = threadIdx.x;
    const unsigned warp = threadIdx.y;
    const unsigned own_chunk = blockIdx.x % chunks_per_row;
    const size_t row_start = blockIdx.x / chunks_per_row * params.row_length;
    const auto has_key = [&](unsigned chunk) {
        return chunk * chunk_keys + lane < params.row_length;
    };
    const auto key_of = [&](unsigned chunk) {
        const Key *row = static_cast<const Key *>(params.keys) + row_start;
        return has_key(chunk) ? row[chunk * chunk_keys + lane] : Key{};
    };
    // Padding has the greatest rank and the last positions, so it comes before no key.
    const auto padded_rank = [&](Key key, unsigned chunk) {
        return has_key(chunk) ? rank_of(params.codec, key) : ~Rank{};
    };

    const Key own_key = key_of(own_chunk);
    Key next_key = key_of(warp);
    const Rank own_rank = padded_rank(own_key, own_chunk);
    unsigned count = 0;
    for (unsigned chunk = warp; chunk < chunks_per_row; chunk += block_warps) {
        chunks[warp].ranks[lane] = padded_rank(next_key, chunk);
        next_key = key_of(chunk + block_warps);
        __syncwarp();
        count += chunk < own_chunk
                     ? chunks[warp].count_if([&](Rank rank) { return rank <= own_rank; })
                     : chunks[warp].count_if([&](Rank rank) { return rank < own_rank; });
        __syncwarp();
    }
    counts[warp][lane] = count;
    __syncthreads();
    if (warp > 0) {
        return;
    }

    // Only the ties within the block's own chunk remain to be counted.
    size_t place = __popc(lanes_with(own_rank) & ((1U << lane) - 1));
    for (const auto &counted : counts) {
        place += counted[lane];
    }
    if (!has_key(own_chunk)) {
        return;
    }
    if (params.index_bytes > 0) {
        gs_store_index({params.result, params.index_bytes}, row_start + place,
                       own_chunk * chunk_keys + lane);
    } else {
        static_cast<Key *>(params.result)[row_start + place] = own_key;
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_enumeration_sort(const gs_sort_params *params, cudaStream_t stream) {
    const auto chunks_per_row =
        gs::ceil_div(static_cast<unsigned>(params->row_length), gs::chunk_keys);
    const auto blocks = static_cast<unsigned>(params->row_count) * chunks_per_row;
    return gs::with_word(params->codec.key_bytes, [&](auto key) {
        return gs::launch_kernel(gs::place_keys<decltype(key)>,
                                 {blocks, dim3(gs::chunk_keys, gs::block_warps)}, stream, *params,
                                 chunks_per_row);
    });
}
