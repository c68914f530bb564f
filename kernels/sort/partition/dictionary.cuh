// A *dictionary* counts each value of a segment that has only a few thousand, however far apart
// they lie. The keys are then written from the counts, like those of an exact histogram, and never
// move.
//
// Blocks count in hash tables in shared memory, and add those to the segment's own. Values join as
// they are met, so the sample need not have seen them. If a table gets too full, the segment is
// left as it is, and the next round splits it.
#pragma once

#include <cuda/atomic>

#include "kernels/sort/partition/tile.cuh"

namespace gs::partition {

// The entries that fill the arena.
template <typename Word>
constexpr int entries_per_thread =
    Shared<Word>::arena_words_per_thread * sizeof(Word) / (sizeof(Word) + sizeof(uint32_t));

// Each lane visits the numbers of its own set bits. The warp stays together from one to the next.
template <typename Visit>
__device__ void for_each_bit(uint32_t bits, Visit visit) {
#pragma unroll 1
    for (; __any_sync(all_lanes, bits != 0); bits &= bits - 1) {
        if (bits != 0) {
            visit(__ffs(static_cast<int>(bits)) - 1);
        }
    }
}

// Returns items[index] by a tree of selections. To index the array would take it out of registers.
template <typename T, int count>
__device__ T pick(const T (&items)[count], int index) {
    if constexpr (count == 1) {
        return items[0];
    } else {
        T halved[(count + 1) / 2];
        unrolled<(count + 1) / 2>([&](int k) {
            const T even = items[2 * k];
            const T odd = items[lesser(2 * k + 1, count - 1)];
            halved[k] = even ^ ((even ^ odd) & -static_cast<T>(index & 1));
        });
        return pick(halved, index >> 1);
    }
}

// A hash table with linear probing. A zero marks an empty entry, so entry 0 is kept for the word
// zero, which hashes to it.
template <typename Word, typename Stored, typename Count>
struct HashTable {
    Stored *words;
    Count *counts;
    uint32_t capacity;

    // The last entries are no word's home, so that the quick probes never wrap round.
    __device__ uint32_t home_of(Word word) const {
        return hashed_index(word, capacity - (quick_probes - 1));
    }

    // An entry changes only once, from zero, so a stale read can only lead on to the atomic in
    // `add`.
    __device__ Stored read(uint32_t i) const {
        return static_cast<const volatile Stored *>(words)[i];
    }

    // Adds to a word's count. Returns false if there is no room for the word near its home.
    __device__ bool add(Word word, Count count) const {
        uint32_t i = home_of(word);
#pragma unroll 1
        for (int probes = 0; probes < max_probes; probes++) {
            Stored held = read(i);
            if (held == 0 && i > 0) {
                held = atomicCAS(&words[i], 0, word);
                held = held == 0 ? word : held;
            }
            if (held == word) {
                atomicAdd(&counts[i], count);
                return true;
            }
            i = i + 1 < capacity ? i + 1 : 1;
        }
        return false;
    }

    // Returns a bit for each of this thread's entries whose count passes the test. Bit k stands for
    // own_entry(k).
    template <typename Test>
    __device__ uint32_t select(Test test) const {
        static_assert(entries_per_thread<Word> <= 32);
        uint32_t bits = 0;
        unrolled<entries_per_thread<Word>>([&](int k) {
            const uint32_t i = own_entry(k);
            bits |= test(counts[lesser(i, capacity - 1)]) && i < capacity ? 1U << k : 0;
        });
        return bits;
    }

    static __device__ uint32_t own_entry(int k) {
        return k * thread_count() + thread_index();
    }

    // Visits the entries that this thread looks after, and whose counts are not zero.
    template <typename Visit>
    __device__ void for_each_counted(Visit visit) const {
        for_each_bit(select([](Count count) { return count > 0; }),
                     [&](int k) { visit(own_entry(k)); });
    }
};

// A block's table, which fills the arena.
template <typename Word>
struct BlockDictionary
    : HashTable<Word, std::conditional_t<sizeof(Word) == 8, Counter, Word>, uint32_t> {
    static __device__ int max_capacity() {
        return thread_count() * entries_per_thread<Word>;
    }

    static __device__ BlockDictionary of(uint32_t capacity) {
        auto *words =
            Shared<Word>::template arena<std::remove_pointer_t<decltype(BlockDictionary::words)>>();
        return {{words, reinterpret_cast<uint32_t *>(words + capacity), capacity}};
    }

    // Clears the table, with a barrier before and after.
    static __device__ BlockDictionary cleared(uint32_t capacity) {
        const BlockDictionary table = of(capacity);
        __syncthreads();
        for (uint32_t i = thread_index(); i < capacity; i += thread_count()) {
            table.words[i] = 0;
            table.counts[i] = 0;
        }
        __syncthreads();
        return table;
    }

    // Counts those of a thread's words that are in the table, at home or close to it. Returns a bit
    // for each other word. A conditional atomic would take a branch, so every word is counted
    // somewhere: the others in a counter that nobody reads, and the padding as zeros.
    __device__ uint32_t count_known(Share<Word> &share) const {
        constexpr int batch = Share<Word>::count / 2;
        if (!share.is_active()) {
            return 0;
        }
        if (share.left_for_warp < share.per_warp) {
            share.set_padding(share.words, Word{0});
            atomicAdd(this->counts, __popc(share.real_bits()) - Share<Word>::count);
        }
        const auto unread = static_cast<int>(&Shared<Word>::fixed().unread_count - this->counts);
        uint32_t missed = 0;
        unrolled<2>([&](int half) {
            const Word *own = share.words + half * batch;
            int places[batch];
            unrolled<batch>([&](int k) {
                auto place = static_cast<int>(this->home_of(own[k]));
                Word held = this->words[place];
                unrolled<quick_probes - 1>([&](int /*probe*/) {
                    if (held != own[k]) {
                        held = this->words[++place];
                    }
                });
                missed |= held == own[k] ? 0 : 1U << (half * batch + k);
                places[k] = held == own[k] ? place : unread;
            });
            unrolled<batch>([&](int k) { atomicAdd(&this->counts[places[k]], 1); });
        });
        return missed;
    }

    // Counts all a thread's words. Few need `add`, whose loop would otherwise hold up the whole
    // warp for every word.
    __device__ bool add_share(Share<Word> &share) const {
        bool has_room = true;
        for_each_bit(count_known(share),
                     [&](int k) { has_room = has_room && this->add(pick(share.words, k), 1); });
        return has_room;
    }
};

// A segment's table. Its counters open like those of an exact histogram, with a bucket for each
// entry and two for outliers, which stay empty. The overflow's flag and the table follow.
template <typename Word>
struct Dictionary : HashTable<Word, Counter, Counter> {
    static constexpr int counters_per_entry = 3;
    static constexpr int other_counters = 4;

    static __device__ int counter_count(int capacity) {
        return capacity * counters_per_entry + other_counters;
    }

    static __device__ int capacity_for(size_t segment_size) {
        const size_t room =
            (segment_size / GS_PARTITION_KEYS_PER_COUNTER - other_counters) / counters_per_entry;
        return static_cast<int>(lesser<size_t>(room, BlockDictionary<Word>::max_capacity()));
    }

    static __device__ Dictionary at(Counter *counters, uint32_t bucket_count) {
        const uint32_t capacity = bucket_count - 2;
        Counter *words = counters + capacity + other_counters;
        return {{words, words + capacity, capacity}};
    }

    __device__ cuda::atomic_ref<Counter, cuda::thread_scope_device> overflow() const {
        return cuda::atomic_ref<Counter, cuda::thread_scope_device>(this->words[-1]);
    }

    __device__ bool has_overflowed() const {
        return overflow().load(cuda::memory_order_relaxed) != 0;
    }
};

template <typename Params>
__device__ int frequent_capacity(const Params &params) {
    return lesser(static_cast<int>(gs_partition_max_frequent_values(params.row_length)),
                  BlockDictionary<typename Params::Word>::max_capacity());
}

// What a large sample says of a segment's values. A *single* is a value that it has seen just once.
struct Census {
    float unseen_share; // Of the keys. By Good and Turing, it is the singles' share of the sample.
    // The number of values is growing as this power of the number of keys. It is the singles' share
    // of the values.
    float growth;
    float value_count;
};

// Leaves the sample's values in a block's table of this capacity.
template <typename Params, typename Word>
__device__ Census take_census(const Params &params, const Segment<Word> &segment, int capacity) {
    const auto per_thread = static_cast<int>(
        lesser<size_t>(segment.size / keys_per_dictionary_sample + 1, large_samples_per_thread));
    const auto table = BlockDictionary<Word>::cleared(capacity);
    uint32_t refused = 0;
    for_large_sample(params, segment, per_thread, [&](Word word) {
        refused += table.add(word, 1) ? 0 : 1;
        __syncwarp();
    });
    __syncthreads();
    const auto count_entries = [&](uint32_t others, auto test) {
        return static_cast<float>(sum_over_block<Word>(others + __popc(table.select(test))));
    };
    const float values = count_entries(refused, [](uint32_t count) { return count > 0; });
    const float singles = count_entries(refused, [](uint32_t count) { return count == 1; });
    const auto sample_count = static_cast<float>(per_thread * thread_count());
    const float doubles = count_entries(0, [](uint32_t count) { return count == 2; });
    // A long tail has at least twice as many singles as doubles, and goes on growing. Where the
    // values are about equally likely, Chao's estimate is the closer one.
    const float value_count =
        singles < max_flat_singles * doubles
            ? values + singles * singles / (2 * doubles)
            : values * __powf(static_cast<float>(segment.size) / sample_count, singles / values);
    return {singles / sample_count, singles / values, value_count};
}

// Adds a span's keys to their segment's dictionary. The block hands its counts on
// after one tile, and then at growing intervals, so that an overflow costs only part of a pass.
template <typename Params, typename Word>
__device__ void count_values(const Params &params, const Span<Word> &span) {
    const Tile<Word> &tile = span.tile;
    const size_t &end = span.end;
    const auto shared =
        Dictionary<Word>::at(params.counters_at(tile.segment_first), tile.bucket_count);
    const auto own = BlockDictionary<Word>::cleared(shared.capacity);
    size_t first = tile.first;
    for (size_t interval = tile_capacity<Word>(); first < end; interval *= interval_growth) {
        const size_t stop = end - first > 2 * interval * interval_growth ? first + interval : end;
        bool has_room = true;
        for (; first < stop && __all_sync(all_lanes, has_room); first += tile_capacity<Word>()) {
            const Tile<Word> part = part_of(tile, first, end);
            auto share = Share<Word>::request(params, part);
            has_room = !shared.has_overflowed();
            share.accept(params, part);
            has_room &= own.add_share(share);
        }
        has_room = __syncthreads_and(has_room);
        own.for_each_counted([&](uint32_t i) {
            has_room = has_room && shared.add(own.words[i], own.counts[i]);
            own.counts[i] = 0;
        });
        if (!__syncthreads_and(has_room)) {
            shared.overflow().store(1, cuda::memory_order_relaxed);
            return;
        }
    }
}

// A bitonic network in the form whose comparators all point the same way, which needs no padding.
template <typename Word>
__device__ void sort_entries(Word *words, uint16_t *origins, int count) {
    for (int run = 2; run < 2 * count; run *= 2) {
        for (int distance = run / 2; distance > 0; distance /= 2) {
            for (int pair = thread_index(); pair < (count + distance) / 2; pair += thread_count()) {
                const int low = 2 * pair - (pair & (distance - 1));
                const int high = low ^ (2 * distance == run ? run - 1 : distance);
                if (high < count && words[high] < words[low]) {
                    const Word word = words[low];
                    const uint16_t origin = origins[low];
                    words[low] = words[high];
                    origins[low] = origins[high];
                    words[high] = word;
                    origins[high] = origin;
                }
            }
            __syncthreads();
        }
    }
}

// Makes the values into buckets: puts the table's words in order, and their counts in the same
// order in the buckets' counters.
template <typename Word>
__device__ void order_dictionary(Dictionary<Word> table, Counter *counters) {
    Word *words = Shared<Word>::arena();
    auto *origins = reinterpret_cast<uint16_t *>(words + table.capacity);
    uint32_t &count = Shared<Word>::fixed().value_count;
    if (thread_index() == 0) {
        count = 0;
    }
    __syncthreads();
    table.for_each_counted(
        [&](uint32_t i) { origins[atomicAdd(&count, 1)] = static_cast<uint16_t>(i); });
    __syncthreads();
    for (uint32_t i = thread_index(); i < count; i += thread_count()) {
        words[i] = static_cast<Word>(table.words[origins[i]]);
    }
    __syncthreads();
    sort_entries(words, origins, static_cast<int>(count));
    for (uint32_t i = thread_index(); i < count; i += thread_count()) {
        table.words[i] = words[i];
        counters[1 + i] = table.counts[origins[i]];
    }
    __syncthreads();
}

} // namespace gs::partition
