// Packs keys into parcels, a block to a parcel and a warp to a group. The parcel is put together in
// shared memory, because the link is fast only for whole, aligned lines.
#include "kernels/pack/parcel.h"

#include "kernels/common.cuh"

namespace gs {
namespace {

constexpr unsigned warp_lanes = 32;
constexpr unsigned parcel_threads = GS_PARCEL_GROUPS * warp_lanes;
static_assert(offsetof(gs_parcel, offsets) == GS_PARCEL_HEADER_BYTES);

// One lane's share of a group: every 32nd key.
template <typename Word>
struct GroupShare {
    static constexpr unsigned key_count = GS_GROUP_BYTES / sizeof(Word) / warp_lanes;
    Word keys[key_count];
    Word least;    // Of the whole group,
    Word greatest; // once `find_bounds` has run.

    __device__ void load(const Word *row, size_t first, size_t row_length) {
#pragma unroll
        for (size_t k = 0; k < key_count; k++) {
            keys[k] = row[lesser(first + k * warp_lanes, row_length - 1)];
        }
    }

    __device__ void find_bounds() {
        least = greatest = keys[0];
#pragma unroll
        for (const Word key : keys) {
            include(key, key);
        }
#pragma unroll
        for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
            include(static_cast<Word>(__shfl_xor_sync(~0U, least, distance)),
                    static_cast<Word>(__shfl_xor_sync(~0U, greatest, distance)));
        }
    }

    __device__ unsigned offset_bytes() const {
        return ceil_div(64U - __clzll(static_cast<long long>(greatest - least)), 8U);
    }

    __device__ void store_offsets(uint8_t *group_offsets, unsigned lane) const {
        const unsigned width = offset_bytes();
        for (unsigned byte = 0; byte < width; byte++) {
#pragma unroll
            for (unsigned k = 0; k < key_count; k++) {
                group_offsets[(k * warp_lanes + lane) * width + byte] =
                    static_cast<uint8_t>((keys[k] - least) >> 8 * byte);
            }
        }
    }

  private:
    __device__ void include(Word low, Word high) {
        least = lesser(least, low);
        greatest = greatest < high ? high : greatest;
    }
};

template <typename Word>
__global__ void __launch_bounds__(parcel_threads)
    pack_parcels(gs_parcel *parcels, const Word *keys, size_t count) {
    alignas(uint4) __shared__ gs_parcel parcel;
    __shared__ unsigned group_widths[GS_PARCEL_GROUPS];
    constexpr size_t group_keys = GS_GROUP_BYTES / sizeof(Word);
    constexpr uint64_t one_in_each_key = UINT64_MAX / static_cast<Word>(UINT64_MAX);
    const unsigned group = threadIdx.x / warp_lanes;
    const unsigned lane = threadIdx.x % warp_lanes;

    GroupShare<Word> share;
    share.load(keys, (size_t{blockIdx.x} * GS_PARCEL_GROUPS + group) * group_keys + lane, count);
    share.find_bounds();
    if (lane == 0) {
        parcel.bases[group] = share.least * one_in_each_key;
        group_widths[group] = share.offset_bytes();
    }
    __syncthreads();

    uint64_t widths = 0;
#pragma unroll
    for (unsigned each = 0; each < GS_PARCEL_GROUPS; each++) {
        widths = gs_with_group_width(widths, each, group_widths[each]);
    }
    if (threadIdx.x == 0) {
        parcel.widths = widths;
    }
    share.store_offsets(parcel.offsets + gs_group_start(widths, group, sizeof(Word)), lane);
    __syncthreads();

    const size_t vector_count = gs_parcel_used_bytes(widths, sizeof(Word)) / sizeof(uint4);
    for (size_t i = threadIdx.x; i < vector_count; i += parcel_threads) {
        reinterpret_cast<uint4 *>(parcels + blockIdx.x)[i] = reinterpret_cast<uint4 *>(&parcel)[i];
    }
}

} // namespace
} // namespace gs

cudaError_t gs_launch_pack_parcels(gs_parcel *parcels, const void *keys, size_t count,
                                   size_t key_bytes, cudaStream_t stream) {
    const auto blocks = static_cast<unsigned>(gs::ceil_div(count * key_bytes, GS_PARCEL_KEY_BYTES));
    return gs::with_word<8>(key_bytes, [&](auto word) {
        gs::pack_parcels<<<blocks, gs::parcel_threads, 0, stream>>>(
            parcels, static_cast<const decltype(word) *>(keys), count);
        return cudaGetLastError();
    });
}
