// Packs keys into delta blocks, with a thread block for each delta block and a warp for each group.
// A delta block is assembled in shared memory, because PCIe is fast only for whole, aligned lines.
// PCIe limits the kernel's speed, so one instance of the kernel serves keys of every width.
#include "kernels/pack/deltas.h"

#include "kernels/launch.cuh"
#include "kernels/sort/codec.h"

namespace gs {
namespace {

constexpr unsigned pack_threads = GS_DELTA_GROUPS * warp_lanes;
constexpr unsigned word_bytes = sizeof(uint64_t);
constexpr unsigned vector_words = GS_VECTOR_BYTES / word_bytes;
constexpr unsigned group_words = GS_GROUP_BYTES / word_bytes;
constexpr unsigned words_per_lane = group_words / warp_lanes;
static_assert(offsetof(gs_delta_block, steps) == GS_DELTA_HEADER_BYTES);

// One delta block's keys, followed by zeros.
struct alignas(uint4) Keys {
    uint64_t words[GS_DELTA_GROUPS * group_words];

    // PCIe is idle until the first thread blocks have their keys, so a thread issues all its loads
    // at once.
    __device__ void load(const uint8_t *data, unsigned bytes) {
        if (bytes == GS_DELTA_KEY_BYTES) {
#pragma unroll
            for (unsigned k = 0; k < words_per_lane / vector_words; k++) {
                const unsigned i = k * pack_threads + threadIdx.x;
                reinterpret_cast<uint4 *>(words)[i] =
                    __ldg(reinterpret_cast<const uint4 *>(data) + i);
            }
        } else {
            for (unsigned i = threadIdx.x; i < GS_DELTA_KEY_BYTES; i += pack_threads) {
                reinterpret_cast<uint8_t *>(words)[i] = i < bytes ? __ldg(data + i) : 0;
            }
        }
        __syncthreads();
    }

    __device__ uint64_t key_at(unsigned offset, unsigned key_bytes) const {
        return words[offset / word_bytes] >> 8 * (offset % word_bytes) & gs_all_bits(key_bytes);
    }
};

__device__ uint64_t repeated(uint64_t key, unsigned key_bytes) {
    key &= gs_all_bits(key_bytes);
    for (unsigned filled = key_bytes; filled < word_bytes; filled *= 2) {
        key |= key << 8 * filled;
    }
    return key;
}

// One lane's share of a group: the steps of every 32nd word.
struct GroupShare {
    uint64_t base;
    uint64_t steps[words_per_lane];

    __device__ GroupShare(const uint64_t *words, uint64_t inversion, unsigned lane,
                          unsigned key_bytes)
        : base(repeated(words[0] ^ inversion, key_bytes)) {
#pragma unroll
        for (unsigned k = 0; k < words_per_lane; k++) {
            const unsigned i = k * warp_lanes + lane;
            const uint64_t previous = i < vector_words ? base : words[i - vector_words] ^ inversion;
            steps[k] = (words[i] ^ inversion) - previous;
        }
    }

    // Returns the bytes that the widest step of any key in the whole group needs.
    __device__ unsigned group_width(unsigned key_bytes) const {
        uint64_t bits = 0;
#pragma unroll
        for (const uint64_t step : steps) {
            bits |= step;
        }
#pragma unroll
        for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
            bits |= __shfl_xor_sync(all_lanes, bits, distance);
        }
        for (unsigned half = word_bytes / 2; half >= key_bytes; half /= 2) {
            bits = (bits | bits >> 8 * half) & gs_all_bits(half);
        }
        return ceil_div(64U - __clzll(static_cast<long long>(bits)), 8U);
    }

    __device__ void store(uint8_t *group_steps, unsigned lane, unsigned key_bytes,
                          unsigned width) const {
        const unsigned kept_per_word = word_bytes / key_bytes * width;
#pragma unroll
        for (unsigned k = 0; k < words_per_lane; k++) {
            unsigned position = (k * warp_lanes + lane) * kept_per_word;
#pragma unroll
            for (unsigned byte = 0; byte < word_bytes; byte++) {
                if ((byte & (key_bytes - 1)) < width) {
                    group_steps[position++] = static_cast<uint8_t>(steps[k] >> 8 * byte);
                }
            }
        }
    }
};

__global__ void __launch_bounds__(pack_threads)
    pack_delta_blocks(gs_delta_block *delta_blocks, const uint8_t *data, size_t total_bytes,
                      unsigned key_bytes) {
    __shared__ Keys keys;
    alignas(uint4) __shared__ gs_delta_block delta_block;
    __shared__ unsigned group_widths[GS_DELTA_GROUPS];
    const unsigned group = threadIdx.x / warp_lanes;
    const unsigned lane = threadIdx.x % warp_lanes;
    const size_t first = blockIdx.x * GS_DELTA_KEY_BYTES;
    const auto bytes = static_cast<unsigned>(lesser(total_bytes - first, GS_DELTA_KEY_BYTES));

    keys.load(data + first, bytes);
    const bool keys_fall = keys.key_at(bytes - key_bytes, key_bytes) < keys.key_at(0, key_bytes);
    uint64_t format = keys_fall ? GS_DELTA_INVERTED : 0;
    const GroupShare share(&keys.words[size_t{group} * group_words], gs_delta_inversion(format),
                           lane, key_bytes);
    const unsigned width = share.group_width(key_bytes);
    if (lane == 0) {
        delta_block.bases[group] = share.base;
        group_widths[group] = width;
    }
    __syncthreads();

#pragma unroll
    for (unsigned each = 0; each < GS_DELTA_GROUPS; each++) {
        format = gs_with_group_width(format, each, group_widths[each]);
    }
    if (threadIdx.x == 0) {
        delta_block.format = format;
    }
    share.store(delta_block.steps + gs_group_start(format, group, key_bytes), lane, key_bytes,
                width);
    __syncthreads();

    const size_t vector_count = gs_delta_used_bytes(format, key_bytes) / sizeof(uint4);
    for (size_t i = threadIdx.x; i < vector_count; i += pack_threads) {
        reinterpret_cast<uint4 *>(delta_blocks + blockIdx.x)[i] =
            reinterpret_cast<uint4 *>(&delta_block)[i];
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_pack_deltas(gs_delta_block *delta_blocks, const void *keys, size_t bytes,
                                  size_t key_bytes, cudaStream_t stream) {
    const auto blocks = static_cast<unsigned>(gs::ceil_div(bytes, GS_DELTA_KEY_BYTES));
    return gs::launch_kernel(gs::pack_delta_blocks, {blocks, gs::pack_threads}, stream,
                             delta_blocks, static_cast<const uint8_t *>(keys), bytes,
                             static_cast<unsigned>(key_bytes));
}
