// The gather writes in order and reads from anywhere. Scattered reads waste part of each memory
// sector, but even so they outrun the link several times over.
#include "kernels/move/launch.h"

#include "kernels/common.cuh"

namespace {

template <typename Word>
struct ReadInOrder {
    const Word *from;
    gs::Indices order;
    size_t words_per_record;

    __device__ Word operator()(size_t i) const {
        if (words_per_record == 1) { // Spares the common case a 64-bit division.
            return from[order.load(i)];
        }
        return from[order.load(i / words_per_record) * words_per_record + i % words_per_record];
    }
};

} // namespace

cudaError_t gs_launch_gather(void *to, const void *from, void *order, size_t index_bytes,
                             size_t count, size_t record_bytes, cudaStream_t stream) {
    return gs::with_word(gs_widest_word_bytes(record_bytes), [&](auto word) {
        using Word = decltype(word);
        const size_t words_per_record = record_bytes / sizeof(Word);
        const ReadInOrder<Word> read{
            static_cast<const Word *>(from), {order, index_bytes}, words_per_record};
        return gs::transform(static_cast<Word *>(to), count * words_per_record, read, stream);
    });
}
