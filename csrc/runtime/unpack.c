#include "csrc/runtime/unpack.h"

#include <string.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/streaming.h"

#define MAX_KEY_BYTES 8

// For each width of step, a byte shuffle that zero-extends a vector's steps to the width of a key.
typedef struct {
    size_t key_bytes;
    alignas(GS_VECTOR_BYTES) int8_t shuffles[MAX_KEY_BYTES + 1][GS_VECTOR_BYTES];
} widener;

static widener widener_for(size_t key_bytes) {
    widener made = {.key_bytes = key_bytes};
    memset(made.shuffles, -1, sizeof made.shuffles); // A negative index gives a zero.
    for (size_t width = 1; width <= key_bytes; width++) {
        int8_t source = 0;
        for (size_t key_start = 0; key_start < GS_VECTOR_BYTES; key_start += key_bytes) {
            for (size_t byte = 0; byte < width; byte++) {
                made.shuffles[width][key_start + byte] = source++;
            }
        }
    }
    return made;
}

#if defined(__x86_64__)
#include <immintrin.h>

#define VECTORS_PER_LINE (GS_CACHE_LINE_BYTES / GS_VECTOR_BYTES)

static bool can_shuffle(void) {
    return __builtin_cpu_supports("ssse3");
}

// Decodes one delta block. Memory bandwidth bounds this loop, so wider vectors would gain little,
// and malloc does not align to them. The hardware cannot foresee the jump to the `next` block, so
// the loop prefetches as much of `next` as it reads of this block.
__attribute__((target("ssse3"))) static void unpack_block(char *to, const gs_delta_block *block,
                                                          const gs_delta_block *next,
                                                          const widener *how) {
    const size_t keys_per_vector = GS_VECTOR_BYTES / how->key_bytes;
    const __m128i inversion = _mm_set1_epi64x((long long)gs_delta_inversion(block->format));
    __m128i *vector = (__m128i *)to;
    size_t position = 0;
    _mm_prefetch(&next->format, _MM_HINT_T1);
    _mm_prefetch(&next->bases[GS_DELTA_GROUPS - 1], _MM_HINT_T1);
    for (unsigned group = 0; group < GS_DELTA_GROUPS; group++) {
        const unsigned width = gs_group_width(block->format, group);
        const __m128i shuffle = _mm_load_si128((const __m128i *)how->shuffles[width]);
        __m128i sum = _mm_set1_epi64x((long long)block->bases[group]);
        for (size_t line = 0; line < GS_GROUP_BYTES / GS_CACHE_LINE_BYTES; line++) {
            _mm_prefetch(next->steps + position, _MM_HINT_T1);
            for (size_t i = 0; i < VECTORS_PER_LINE; i++, position += keys_per_vector * width) {
                const __m128i narrow =
                    _mm_loadu_si128((const __m128i_u *)(block->steps + position));
                sum = _mm_add_epi64(sum, _mm_shuffle_epi8(narrow, shuffle));
                _mm_stream_si128(vector++, _mm_xor_si128(sum, inversion));
            }
        }
    }
}
#else
#define can_shuffle() false
#define unpack_block(to, block, next, how) ((void)(block), (void)(next), (void)(how))
#endif

bool gs_can_unpack(const gs_view *result) {
    const gs_view flat = gs_view_collapsed(result);
    return can_shuffle() && flat.ndim == 1 && flat.strides[0] == (ptrdiff_t)flat.element_bytes &&
           flat.element_bytes <= MAX_KEY_BYTES && flat.swap_bytes == 0 &&
           (uintptr_t)flat.data % GS_VECTOR_BYTES == 0;
}

void gs_unpack(char *to, const gs_delta_block *blocks, size_t bytes, size_t key_bytes) {
    const widener how = widener_for(key_bytes);
    const gs_delta_block *block = blocks;
    for (; bytes >= GS_DELTA_KEY_BYTES; block++, to += GS_DELTA_KEY_BYTES) {
        bytes -= GS_DELTA_KEY_BYTES;
        unpack_block(to, block, bytes > 0 ? block + 1 : block, &how);
    }
    if (bytes > 0) {
        alignas(GS_VECTOR_BYTES) char padded[GS_DELTA_KEY_BYTES];
        unpack_block(padded, block, block, &how);
        memcpy(to, padded, bytes);
    }
    gs_stream_fence();
}

void gs_demote_delta_blocks(const gs_delta_block *blocks, size_t bytes, size_t key_bytes) {
    for (size_t i = 0; i < gs_ceil_div(bytes, GS_DELTA_KEY_BYTES); i++) {
        gs_stream_demote((const char *)&blocks[i],
                         gs_delta_used_bytes(blocks[i].format, key_bytes));
    }
}
