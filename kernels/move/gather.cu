// The gather, which writes in order and reads from anywhere. Scattered reads waste part of each
// memory sector, but are still several times faster than PCIe. This file also rebases the positions
// that a gather reads.
#include "kernels/move/launch.h"

#include "kernels/transform.cuh"

namespace gs {
namespace {

// `To` and `From` differ only for indices, which are one word each.
template <typename To, typename From>
struct ReadInOrder {
    gs_gather gather;
    Divisor words_per_record;
    Divisor to_length;

    __device__ To operator()(size_t i) const {
        const auto [record, word] = words_per_record.divide(i);
        const auto [row, column] = to_length.divide(record);
        const size_t source = gs_gather_source(&gather, row, column);
        return static_cast<To>(
            static_cast<const From *>(gather.from)[source * words_per_record.value + word]);
    }
};

template <typename To, typename From>
cudaError_t gather_words(const gs_gather &gather, cudaStream_t stream) {
    const size_t words_per_record = gather.to_bytes / sizeof(To);
    const ReadInOrder<To, From> read{gather, Divisor(words_per_record), Divisor(gather.to_length)};
    return transform(static_cast<To *>(gather.to),
                     gather.row_count * gather.to_length * words_per_record, read, stream);
}

template <typename Index>
struct AddOrigin {
    const Index *positions;
    Index origin;

    __device__ Index operator()(size_t i) const {
        return positions[i] + origin;
    }
};

template <typename Index>
cudaError_t rebase(void *data, size_t count, size_t origin, cudaStream_t stream) {
    auto *positions = static_cast<Index *>(data);
    return transform(positions, count, AddOrigin<Index>{positions, static_cast<Index>(origin)},
                     stream);
}

} // namespace
} // namespace gs

cudaError_t gs_launch_rebase(gs_indices positions, size_t count, size_t origin,
                             cudaStream_t stream) {
    return positions.index_bytes == 4 ? gs::rebase<uint32_t>(positions.data, count, origin, stream)
                                      : gs::rebase<uint64_t>(positions.data, count, origin, stream);
}

cudaError_t gs_launch_gather(const gs_gather *gather, cudaStream_t stream) {
    if (gather->to_bytes != gather->from_bytes) {
        return gather->to_bytes == 8 ? gs::gather_words<uint64_t, uint32_t>(*gather, stream)
                                     : gs::gather_words<uint32_t, uint64_t>(*gather, stream);
    }
    const size_t boundaries = gather->to_bytes | reinterpret_cast<uintptr_t>(gather->to) |
                              reinterpret_cast<uintptr_t>(gather->from);
    return gs::with_word(gs_widest_word_bytes(boundaries), [&](auto word) {
        return gs::gather_words<decltype(word), decltype(word)>(*gather, stream);
    });
}
