// A *fragment* is the words of one tile that go to one bucket. This file decides where in the
// bucket they are written.
//
// Memory is written in sectors of 32 bytes, and a sector that two fragments share has to be read
// first. With fragments of a few sectors, those reads add half again to the cost. So each fragment
// is cut into a *body* of whole sectors and a *tail* of the few words left. Bodies fill the bucket
// upwards from its first sector boundary, and tails fill it downwards from there. Both wrap round
// at the bucket's ends.
#pragma once

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// A bucket as a ring of words, numbered from its first sector boundary.
template <typename Word>
struct Ring {
    size_t first; // The bucket's first position in the buffer.
    size_t size;
    size_t head; // The words before the first sector boundary.

    static __device__ Ring of_bucket(const Word *buffer, size_t begin, size_t end) {
        const size_t head =
            elements_to_boundary(buffer + begin, words_per_sector<Word> * sizeof(Word));
        return {begin, end - begin, lesser(head, end - begin)};
    }

    // Returns whether the words numbered below `end` are contiguous, with no wrap among them.
    __device__ bool is_straight_to(size_t end) const {
        return head + end <= size;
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
    // bucket the sector belongs to.
    __device__ int size() const {
        return static_cast<int>(bits & 0xF);
    }
};

template <typename Word>
struct Fragment {
    static constexpr int per_sector = words_per_sector<Word>;
    // A bucket's cursor counts words of tails in this many low bits, and sectors of bodies above
    // them.
    static constexpr int tail_cursor_bits = 28;

    int size;
    int start;      // The fragment's position in the arena, which is at the start of a sector.
    Counter cursor; // The bucket's cursor as it was before this fragment's claim.
    Ring<Word> ring;

    __device__ int body_size() const {
        return size & -per_sector;
    }

    __device__ int tail_size() const {
        return size & (per_sector - 1);
    }

    __device__ void claim(Counter *bucket_cursor) {
        const Counter sectors = static_cast<unsigned>(size) / per_sector;
        cursor = atomicAdd(bucket_cursor, sectors << tail_cursor_bits | tail_size());
    }

    __device__ size_t body_number() const {
        return (cursor >> tail_cursor_bits) * per_sector;
    }

    __device__ size_t tail_end_number() const {
        return ring.size - (cursor & ((1U << tail_cursor_bits) - 1));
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

    __device__ Route body_route() const {
        return Route::of(ring.position_of(body_number()) + straight_body_size(),
                         start + straight_body_size(), 0);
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
