// Loads a tile's words into a block's registers, and finds their buckets. Loading has two steps, so
// that one tile's loads are in flight while the previous tile is written out.
#pragma once

#include "kernels/sort/partition/byte_model.cuh"

namespace gs::partition {

constexpr int line_bytes = 128;

// Returns how many elements lie between `data` and the next multiple of `bytes`.
template <typename T>
__device__ int elements_to_boundary(const T *data, size_t bytes) {
    return static_cast<int>(-reinterpret_cast<size_t>(data) % bytes / sizeof(T));
}

template <typename Word>
constexpr int words_per_vector = sizeof(uint4) / sizeof(Word);

// A thread's positions in a tile. Each warp has a consecutive range of positions, and takes them 32
// at a time. The warp in which the tile ends fills up its range with padding, so that few steps
// have to test whether a word exists.
template <typename Word>
struct Stripe {
    static constexpr int count = words_per_thread<Word>;
    static constexpr int per_warp = warp_lanes * count;

    int left_for_warp; // The tile's words from this warp's first position on.

    static __device__ Stripe of_tile(int size) {
        return {size - warp_index() * per_warp};
    }

    static __device__ int first() {
        const int thread = thread_index();
        return thread / warp_lanes * per_warp + thread % warp_lanes;
    }

    __device__ bool is_active() const {
        return left_for_warp > 0;
    }

    // Visits words and padding alike. Word k lies 32 k positions after first().
    template <typename Visit>
    __device__ void for_each(Visit visit) const {
        if (is_active()) {
            unrolled<count>(visit);
        }
    }

    template <typename Visit>
    __device__ void for_each_real(Visit visit) const {
        if (left_for_warp >= per_warp) {
            for_each(visit);
        } else {
            const int left = left_for_warp - lane_index();
            for_each([&](int k) {
                if (k * warp_lanes < left) {
                    visit(k);
                }
            });
        }
    }

    // Returns a bit for each of this thread's words that is not padding.
    __device__ uint32_t real_bits() const {
        const int left = lesser(greater(left_for_warp - lane_index(), 0), per_warp);
        return (1U << ceil_div(left, warp_lanes)) - 1;
    }

    template <typename T>
    __device__ void set_padding(T (&values)[count], T value) const {
        if (left_for_warp < per_warp) {
            const int left = left_for_warp - lane_index();
            for_each([&](int k) { values[k] = k * warp_lanes < left ? values[k] : value; });
        }
    }
};

// A thread's words of a tile. `request` issues the loads and `accept` first uses them, so other
// work can come between the two.
template <typename Word>
struct Share : Stripe<Word> {
    Word words[Stripe<Word>::count];

    // In the input, a key waits in the upper half of a word that may carry a value.
    static constexpr int waiting_key_shift = sizeof(Word) == 16 ? 64 : 0;

    template <typename Params>
    static __device__ Share request(const Params &params, const Tile<Word> &tile,
                                    bool wants_values = true) {
        Share share{Stripe<Word>::of_tile(tile.size), {}};
        if constexpr (!Params::has_indices) {
            const Word *from = tile.place == Place::input ? params.keys : params.buffer(tile.place);
            share.load_in_any_order(from + tile.first, tile.size);
        } else if (tile.place == Place::input) {
            share.load_input(params, tile.first + share.first(), wants_values);
        } else {
            share.load_in_any_order(params.buffer(tile.place) + tile.first, tile.size);
        }
        return share;
    }

    template <typename Params>
    __device__ void load_input(const Params &params, size_t first, bool wants_values) {
        const auto *keys = params.keys + first;
        const auto key_at = [&](int k) {
            return Word{keys[ptrdiff_t{k} * warp_lanes]} << waiting_key_shift;
        };
        if (!Params::may_carry_values || !wants_values || params.value_bytes == 0 ||
            params.stages_values()) {
            this->for_each_real([&](int k) { words[k] = key_at(k); });
            return;
        }
        const int left = this->left_for_warp - lane_index();
        params.with_values([&](const auto *values) {
            values += first;
            unrolled<Stripe<Word>::count>([&](int k) {
                if (k * warp_lanes < left) {
                    words[k] = key_at(k) | values[ptrdiff_t{k} * warp_lanes];
                }
            });
        });
    }

    // Turns keys that were read from the input into words. A segment in the input is a whole row,
    // so a key's index is its offset in the segment.
    template <typename Params>
    __device__ void accept(const Params &params, const Tile<Word> &tile) {
        if (tile.place != Place::input) {
            return;
        }
        if (!Params::has_indices && gs_is_integer(params.codec.kind)) {
            const auto flip = static_cast<Word>(params.codec.flip_if_sign_clear);
            this->for_each([&](int k) { words[k] ^= flip; });
        } else {
            const size_t index = tile.first - tile.segment_first + this->first();
            this->for_each([&](int k) {
                const auto key = static_cast<typename Params::Key>(words[k] >> waiting_key_shift);
                const Word value = Params::may_carry_values ? static_cast<uint64_t>(words[k]) : 0;
                words[k] = params.word_of(key, index + size_t{warp_lanes} * k) | value;
            });
        }
    }

    // Starts at the first cache line boundary and wraps round to the words before it, so that all
    // warps but the last load aligned vectors.
    __device__ void load_in_any_order(const Word *from, int size) {
        constexpr int width = words_per_vector<Word>;
        if constexpr (width == 1) { // Every word is an aligned vector.
            const auto *vectors = reinterpret_cast<const uint4 *>(from) + this->first();
            this->for_each_real([&](int k) {
                const uint4 bits = __ldcg(vectors + ptrdiff_t{k} * warp_lanes);
                memcpy(words + k, &bits, sizeof bits);
            });
            return;
        }
        const int head = lesser(elements_to_boundary(from, line_bytes), size - 1);
        const int warp_first = head + size - this->left_for_warp;
        if (warp_first + this->per_warp <= size) {
            const auto *vectors = reinterpret_cast<const uint4 *>(from + warp_first) + lane_index();
            unrolled<Stripe<Word>::count / width>([&](int v) {
                const uint4 bits = __ldcg(vectors + ptrdiff_t{v} * warp_lanes);
                memcpy(words + v * width, &bits, sizeof bits);
            });
        } else {
            const int first = warp_first + lane_index();
            this->for_each([&](int k) {
                const int i = first + k * warp_lanes;
                words[k] = from[i < size ? i : lesser(i - size, head)];
            });
        }
    }
};

// Returns where finished keys go. The outliers of frequent values have yet to be merged into the
// result.
template <typename Params>
__device__ void *destination_of(const Params &params) {
    const bool will_merge =
        !Params::has_indices && Shared<typename Params::Word>::fixed().owes_frequent_values;
    return will_merge ? params.buffer(Place::back) : params.result;
}

// Describes the keys of `tile`'s segment from position `first` on, up to a whole tile or to `end`.
template <typename Word>
__device__ Tile<Word> part_of(const Tile<Word> &tile, size_t first, size_t end) {
    const auto size = static_cast<uint16_t>(lesser<size_t>(tile_capacity<Word>(), end - first));
    return {{}, first, tile.segment_first, size, 0, tile.place, Method::none};
}

// Finds the words' buckets, for the methods that split. The branches are outside the loops, so each
// is taken once for all the words.
template <typename Params, typename Word, int count>
__device__ void find_buckets(const LinearBuckets<Word> &linear_buckets, Method method,
                             const Word (&words)[count], uint32_t (&buckets)[count]) {
    if (method == Method::modelled) {
        const ByteModel<Params> model;
        unrolled<count>([&](int k) {
            buckets[k] = linear_buckets.offset_of_head(model.quantile_of(words[k]));
        });
    } else if (linear_buckets.is_coarse()) {
        unrolled<count>([&](int k) { buckets[k] = linear_buckets.coarse_offset(words[k]); });
    } else {
        unrolled<count>([&](int k) { buckets[k] = linear_buckets.fine_offset(words[k]); });
    }
    if (method == Method::table) {
        const Table table{Shared<Word>::cells(), linear_buckets.scale};
        unrolled<count>([&](int k) { buckets[k] = table.bucket_at(buckets[k]); });
    } else {
        unrolled<count>([&](int k) { buckets[k] = linear_buckets.bucket_at(buckets[k]); });
    }
}

} // namespace gs::partition
