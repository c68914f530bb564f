// Sorts complex keys by way of 64-bit words.
//
// A complex64 fits in one word. A plain sort uses the key's code, from which the key comes back,
// and an argsort or a stable sort uses its rank. A complex128 takes two stable argsorts: by the low
// word of its rank, and then by the high word.
#include "kernels/sort/complex.h"

#include "kernels/move/launch.h"
#include "kernels/sort/rank.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

constexpr size_t part_bytes = sizeof(float);
// Of the 2^32 codes of a float32, the numbers have the first and the NaNs the rest.
constexpr uint64_t nan_count = 2 * ((uint64_t{1} << 23) - 1);
constexpr uint64_t number_count = (uint64_t{1} << 32) - nan_count;

// A complex64's code is its place among all 2^64 keys, in NumPy's order. Every word is then taken,
// so the parts' codes cannot simply lie side by side. They are digits in a mixed radix:
//
//     Keys        First code   Major digit   Minor digit
//     x + yj      0            x             y
//     x + NaNj    nan_imags    x             which NaN
//     NaN + any   nan_reals    imaginary     which NaN
//
// The two zeros tie as real parts, so their keys are interleaved by y.
constexpr uint64_t nan_imags = number_count * number_count;
constexpr uint64_t nan_reals = nan_imags + number_count * nan_count;
// The zeros have this code and the next, in the middle of the numbers.
constexpr uint64_t first_zero = number_count / 2 - 1;
constexpr uint64_t zero_reals = first_zero * number_count;

struct Encode {
    gs_codec codec;
    const uint64_t *keys;

    __device__ uint64_t operator()(size_t i) const {
        const uint64_t real = gs_encode(&codec, keys[i] & UINT32_MAX, part_bytes);
        const uint64_t imag = gs_encode(&codec, keys[i] >> 32, part_bytes);
        if (real >= number_count) {
            return nan_reals + imag * nan_count + (real - number_count);
        }
        if (imag >= number_count) {
            return nan_imags + real * nan_count + (imag - number_count);
        }
        return real - first_zero < 2 ? zero_reals + 2 * imag + (real - first_zero)
                                     : real * number_count + imag;
    }
};

__device__ uint64_t key_of(const gs_codec &codec, uint64_t real_code, uint64_t imag_code) {
    return gs_decode(&codec, imag_code, part_bytes) << 32 |
           gs_decode(&codec, real_code, part_bytes);
}

struct Decode {
    gs_codec codec;
    const uint64_t *codes;

    __device__ uint64_t operator()(size_t i) const {
        const uint64_t code = codes[i];
        if (code >= nan_reals) {
            const uint64_t offset = code - nan_reals;
            return key_of(codec, number_count + offset % nan_count, offset / nan_count);
        }
        if (code >= nan_imags) {
            const uint64_t offset = code - nan_imags;
            return key_of(codec, offset / nan_count, number_count + offset % nan_count);
        }
        if (const uint64_t offset = code - zero_reals; offset < 2 * number_count) {
            return key_of(codec, first_zero + offset % 2, offset / 2);
        }
        return key_of(codec, code / number_count, code % number_count);
    }
};

// Finds the keys of all rows in the order that an argsort has given each row.
struct Order {
    const uint32_t *indices;
    Divisor row_length;

    __device__ size_t source_of(size_t i) const {
        return i - row_length.divide(i).remainder + indices[i];
    }
};

struct Rank {
    gs_codec codec;
    const uint64_t *keys;

    __device__ uint64_t operator()(size_t i) const {
        return rank_of(codec, keys[i]);
    }
};

// Turns sorted ranks into keys. Only a key with a zero or a NaN in it has to be fetched.
struct Unrank {
    gs_codec codec;
    const uint64_t *ranks;
    const uint64_t *keys;
    Order order;

    __device__ uint64_t operator()(size_t i) const {
        const uint64_t high = ranks[i] >> 32;
        const uint64_t low = ranks[i] & UINT32_MAX;
        const bool is_shared = high >= number_count ||
                               gs_is_shared_rank(&codec, high, part_bytes) ||
                               gs_is_shared_rank(&codec, low, part_bytes);
        return is_shared ? keys[order.source_of(i)] : key_of(codec, high, low);
    }
};

// One word of each complex128's rank. With no order.indices, the keys are taken as they lie.
struct RankWord {
    gs_codec codec;
    const uint128_t *keys;
    Order order;
    bool is_high;

    __device__ uint64_t operator()(size_t i) const {
        const uint128_t rank = rank_of(codec, keys[order.indices ? order.source_of(i) : i]);
        return static_cast<uint64_t>(is_high ? rank >> 64 : rank);
    }
};

// The steps that the sorts below are made of, each over all rows.
struct Steps {
    const gs_sort_params &params;
    cudaStream_t stream;

    template <typename Produce>
    cudaError_t fill(void *words, const Produce &produce) const {
        return transform(static_cast<uint64_t *>(words), params.row_count * params.row_length,
                         produce, stream);
    }

    // Sorts the words themselves if order.data is null, and then overwrites them.
    cudaError_t sort(void *words, gs_indices order, void *sorted_words = nullptr) const {
        gs_sort_params sort = gs_complex_word_sort(&params, order.index_bytes);
        sort.keys = words;
        sort.spare = order.data ? nullptr : words;
        sort.result = order.data ? order.data : sorted_words;
        sort.sorted_keys = order.data ? sorted_words : nullptr;
        return gs_launch_partition_sort(&sort, stream);
    }

    cudaError_t gather(void *to, size_t to_bytes, const void *from, size_t from_bytes,
                       gs_indices order) const {
        gs_gather gather = gs_plain_gather(to, from, order, params.row_length, to_bytes);
        gather.row_count = params.row_count;
        gather.from_bytes = from_bytes;
        return gs_launch_gather(&gather, stream);
    }

    template <typename T>
    T *scratch_at(size_t offset) const {
        return reinterpret_cast<T *>(static_cast<char *>(params.scratch) + offset);
    }
};

cudaError_t sort_complex64(const gs_sort_params &params, cudaStream_t stream) {
    const Steps steps{params, stream};
    const auto *keys = static_cast<const uint64_t *>(params.keys);
    auto *result = static_cast<uint64_t *>(params.result);
    if (gs_complex_sorts_codes(&params)) {
        GS_CUDA_TRY(steps.fill(params.spare, Encode{params.codec, keys}));
        GS_CUDA_TRY(steps.sort(params.spare, {}, result));
        return steps.fill(result, Decode{params.codec, result});
    }
    GS_CUDA_TRY(steps.fill(params.spare, Rank{params.codec, keys}));
    if (params.index_bytes > 0) {
        return steps.sort(params.spare, {params.result, params.index_bytes});
    }
    auto *indices = steps.scratch_at<uint32_t>(gs_complex_layout_for(&params).order);
    GS_CUDA_TRY(steps.sort(params.spare, {indices, sizeof *indices}, result));
    return steps.fill(result,
                      Unrank{params.codec, result, keys, {indices, Divisor(params.row_length)}});
}

cudaError_t sort_complex128(const gs_sort_params &params, cudaStream_t stream) {
    const Steps steps{params, stream};
    const gs_complex_layout at = gs_complex_layout_for(&params);
    const auto *keys = static_cast<const uint128_t *>(params.keys);
    auto *indices = steps.scratch_at<uint32_t>(at.order);
    const gs_indices order{indices, sizeof *indices};
    const Order as_they_lie{nullptr, Divisor(params.row_length)};
    // A result of keys is written last, so until then it can hold the words.
    void *words = params.index_bytes > 0 ? steps.scratch_at<void>(at.array) : params.result;

    GS_CUDA_TRY(steps.fill(words, RankWord{params.codec, keys, as_they_lie, false}));
    GS_CUDA_TRY(steps.sort(words, order));
    if (params.index_bytes > 0) {
        const gs_indices result{params.result, params.index_bytes};
        const Order by_low{indices, as_they_lie.row_length};
        GS_CUDA_TRY(steps.fill(words, RankWord{params.codec, keys, by_low, true}));
        GS_CUDA_TRY(steps.sort(words, result));
        // In place, since each entry of the order is read only by the thread that replaces it.
        return steps.gather(result.data, result.index_bytes, indices, sizeof *indices, result);
    }
    // Moving the keys now saves a scattered read, which composing the two orders would take.
    auto *by_low = steps.scratch_at<uint128_t>(at.array);
    GS_CUDA_TRY(steps.gather(by_low, sizeof *keys, keys, sizeof *keys, order));
    GS_CUDA_TRY(steps.fill(words, RankWord{params.codec, by_low, as_they_lie, true}));
    GS_CUDA_TRY(steps.sort(words, order));
    return steps.gather(params.result, sizeof *keys, by_low, sizeof *keys, order);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_complex_sort(const gs_sort_params *params, cudaStream_t stream) {
    return params->codec.key_bytes == 8 ? gs::sort_complex64(*params, stream)
                                        : gs::sort_complex128(*params, stream);
}
