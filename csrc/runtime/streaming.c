#include "csrc/runtime/streaming.h"

#include <string.h>

#include "csrc/runtime/base.h"

#define LINE_BYTES GS_CACHE_LINE_BYTES
#define INDICES_PER_LINE (LINE_BYTES / sizeof(int64_t))

#if defined(__x86_64__)
#include <immintrin.h>

// A copy prefetches one page ahead, since the hardware's own prefetching stops at each page's end.
#define PREFETCH_LINES 64

static bool can_stream(void) {
    return __builtin_cpu_supports("avx2");
}

__attribute__((target("avx2"))) static void copy_lines(char *to, const char *from, size_t lines) {
    for (size_t line = 0; line < lines; line++) {
        if (line + PREFETCH_LINES < lines) {
            _mm_prefetch(from + (line + PREFETCH_LINES) * LINE_BYTES, _MM_HINT_T1);
        }
        for (size_t i = 2 * line; i < 2 * line + 2; i++) {
            _mm256_stream_si256((__m256i *)to + i, _mm256_loadu_si256((const __m256i_u *)from + i));
        }
    }
}

__attribute__((target("avx2"))) static void widen_lines(int64_t *to, const uint32_t *from,
                                                        size_t lines) {
    for (size_t i = 0; i < 2 * lines; i++) {
        const __m128i narrow = _mm_loadu_si128((const __m128i_u *)from + i);
        _mm256_stream_si256((__m256i *)to + i, _mm256_cvtepu32_epi64(narrow));
    }
}

void gs_stream_fence(void) {
    _mm_sfence();
}

// This is `cldemote (%rax)`, which processors without it read as a no-op. It is given in bytes
// because GCC 8 and its assembler do not know it.
void gs_stream_demote(const char *data, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += LINE_BYTES) {
        __asm__ volatile(".byte 0x0f, 0x1c, 0x00" : : "a"(data + offset) : "memory");
    }
}
#else
#define can_stream() false
#define copy_lines(to, from, lines) ((void)0)
#define widen_lines(to, from, lines) ((void)0)

void gs_stream_fence(void) {}

void gs_stream_demote(const char *data, size_t bytes) {
    (void)data;
    (void)bytes;
}
#endif

// Only whole cache lines are streamed: a partly written one costs more than it saves.
static size_t bytes_before_line(const void *address) {
    return -(uintptr_t)address % LINE_BYTES;
}

void gs_stream_copy(char *to, const char *from, size_t bytes) {
    const size_t head = gs_min(bytes, bytes_before_line(to));
    const size_t lines = can_stream() ? (bytes - head) / LINE_BYTES : 0;
    const size_t tail = head + lines * LINE_BYTES;
    memcpy(to, from, head);
    if (lines > 0) {
        copy_lines(to + head, from + head, lines);
    }
    memcpy(to + tail, from + tail, bytes - tail);
}

static void widen(int64_t *to, const uint32_t *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

void gs_stream_widen(int64_t *to, const uint32_t *from, size_t count) {
    const size_t head = gs_min(count, bytes_before_line(to) / sizeof *to);
    const size_t lines = can_stream() ? (count - head) / INDICES_PER_LINE : 0;
    const size_t tail = head + lines * INDICES_PER_LINE;
    widen(to, from, head);
    if (lines > 0) {
        widen_lines(to + head, from + head, lines);
    }
    widen(to + tail, from + tail, count - tail);
}
