// The benchmarks' baseline, a direct call of CUB's radix sort. It has no key codec and no choice of
// algorithm, so nothing here can make CUB look slower than it is.
#include "kernels/sort/baseline.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/common.cuh"

cudaError_t gs_launch_plain_cub_sort(void *to, const void *from, size_t count, size_t word_bytes,
                                     void *scratch, size_t *scratch_bytes, cudaStream_t stream) {
    size_t &bytes = *scratch_bytes;
    return gs::with_word<8>(word_bytes, [&](auto word) {
        using Word = decltype(word);
        // On Hopper, CUB sorts 4-byte keys a sixth faster given a 64-bit count than given an int.
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, static_cast<const Word *>(from),
                                              static_cast<Word *>(to), count, 0, 8 * sizeof(Word),
                                              stream);
    });
}
