// A *fragment* is the words of one tile that go to one bucket. This file decides where in the
// bucket they are written.
//
// Memory is written in sectors of 32 bytes, and a sector that two fragments share has to be read
// first. With fragments of a few sectors, those reads add half again to the cost. So each fragment
// is cut into a *body* of whole sectors and a *tail* of the few words left. Bodies fill the bucket
// upwards from its first sector boundary, and tails fill it downwards from there. Both wrap round
// at the bucket's ends.
#pragma once

#include <cuda/atomic>

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// A bucket as a ring of words, numbered from its first sector boundary.
template <typename Word>
struct Ring {
    size_t first; // The bucket's first position in the buffer.
    size_t size;
    size_t head;       // The words before the first sector boundary.
    bool wraps = true; // If not, `size` only says where the tails start, which may be anywhere.

    static __device__ Ring of_bucket(const Word *buffer, size_t begin, size_t end) {
        const size_t head =
            elements_to_boundary(buffer + begin, words_per_sector<Word> * sizeof(Word));
        return {begin, end - begin, lesser(head, end - begin)};
    }

    // Returns whether the words numbered below `end` are contiguous, with no wrap among them.
    __device__ bool is_straight_to(size_t end) const {
        return !wraps || head + end <= size;
    }

    // Returns the position in the buffer of a word that comes before the wrap.
    __device__ size_t position_of(size_t number) const {
        return first + head + number;
    }

    __device__ void write(Word *buffer, size_t number, const Word *words, int count) const {
#pragma unroll 1
        for (int i = 0; i < count; i++) {
            buffer[position_of(number + i) - (is_straight_to(number + i + 1) ? 0 : size)] =
                words[i];
        }
    }
};

// Says where a body or a tail ends in the arena and in the buffer, packed so that one load reads
// both.
struct alignas(8) Route {
    uint64_t bits;

    static __device__ Route of(size_t position, int arena_end, int size) {
        return {uint64_t{position} << 20 | static_cast<uint32_t>(arena_end << 4 | size)};
    }

    __device__ size_t end_position() const {
        return bits >> 20;
    }

    __device__ int arena_end() const {
        return static_cast<int>(bits >> 4 & 0xFFFF);
    }

    // Returns a tail's size. A body's route needs none, since each sector's first word tells which
    // bucket the sector belongs to. It has 1 here if the body goes to an annex.
    __device__ int size() const {
        return static_cast<int>(bits & 0xF);
    }
};

// A bucket's *cursor* sums the fragments that have claimed room in it. From the low bits up, it
// counts the words of tails, the sectors of bodies and, in a held segment, the fragments
// themselves.
template <typename Word>
struct Cursor {
    static constexpr int sector_shift = 28;
    // No memory holds a bucket of 2^26 sectors that is held, nor one of 2^36 that is counted.
    static constexpr int arrival_shift = 54;
    static_assert(GS_PARTITION_MAX_BLOCKS < 1 << (64 - arrival_shift));

    Counter bits;

    static __device__ Cursor of_fragment(unsigned size, bool is_held) {
        return {Counter{is_held} << arrival_shift |
                Counter{size / words_per_sector<Word>} << sector_shift |
                size % words_per_sector<Word>};
    }

    __device__ uint32_t arrivals() const {
        return static_cast<uint32_t>(bits >> arrival_shift);
    }

    __device__ Cursor without_arrivals() const {
        return {bits & ((Counter{1} << arrival_shift) - 1)};
    }

    __device__ size_t body_words() const {
        return (bits >> sector_shift) * words_per_sector<Word>;
    }

    __device__ uint32_t tail_words() const {
        return static_cast<uint32_t>(bits) & ((1U << sector_shift) - 1);
    }

    __device__ size_t words() const {
        return body_words() + tail_words();
    }
};

struct HeldBucket {
    uint32_t offset; // In the segment.
    uint32_t size;
};

// Waits until every tile of a held segment has claimed room in this thread's bucket, whose cursor
// then tells its size. One word holds both the arrivals and the size, so no fence is needed. The
// function contains a barrier, and another must come before the next block_exclusive_sum.
template <typename Word>
__device__ HeldBucket await_bucket(Counter *counters, int bucket_count, uint32_t tile_count) {
    Cursor<Word> cursor{};
    if (thread_index() < bucket_count) {
        const cuda::atomic_ref<Counter, cuda::thread_scope_device> bits(
            counters[bucket_count + 1 + thread_index()]);
        while ((cursor = {bits.load(cuda::memory_order_relaxed)}).arrivals() < tile_count) {
            __nanosleep(poll_nanoseconds);
        }
    }
    const auto size = static_cast<uint32_t>(cursor.without_arrivals().words());
    return {block_exclusive_sum(size, Shared<Word>::fixed().warp_sums), size};
}

template <typename Word>
struct Fragment {
    static constexpr int per_sector = words_per_sector<Word>;

    int size;
    int start;           // The fragment's position in the arena, which is at the start of a sector.
    Cursor<Word> cursor; // The bucket's cursor as it was before this fragment's claim.
    Ring<Word> ring;

    __device__ int body_size() const {
        return size & -per_sector;
    }

    __device__ int tail_size() const {
        return size & (per_sector - 1);
    }

    __device__ void claim(Counter *bucket_cursor, bool is_held) {
        cursor = {atomicAdd(bucket_cursor, Cursor<Word>::of_fragment(size, is_held).bits)};
    }

    __device__ size_t body_number() const {
        return cursor.body_words();
    }

    __device__ size_t tail_end_number() const {
        return ring.size - cursor.tail_words();
    }

    // Only a bucket's first tails, and at most the last sector of its last body, wrap round. The
    // *straight* sizes below leave those parts out, and write_wrapped_parts writes them.

    __device__ int straight_body_size() const {
        const bool wraps = body_size() > 0 && !ring.is_straight_to(body_number() + body_size());
        return body_size() - (wraps ? per_sector : 0);
    }

    __device__ int straight_tail_size() const {
        return ring.is_straight_to(tail_end_number()) ? tail_size() : 0;
    }

    __device__ Route body_route(bool is_late) const {
        return Route::of(ring.position_of(body_number()) + straight_body_size(),
                         start + straight_body_size(), is_late ? 1 : 0);
    }

    __device__ Route tail_route() const {
        return Route::of(ring.position_of(tail_end_number()), start + size, straight_tail_size());
    }

    __device__ void write_wrapped_parts(Word *buffer, const Word *arena) const {
        const int straight = straight_body_size();
        ring.write(buffer, body_number() + straight, arena + start + straight,
                   body_size() - straight);
        ring.write(buffer, tail_end_number() - tail_size(), arena + start + body_size(),
                   tail_size() - straight_tail_size());
    }
};

} // namespace gs::partition
