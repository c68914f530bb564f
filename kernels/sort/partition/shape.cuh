// The partition sort's tuning, apart from the steps that use it.
#pragma once

#include "kernels/block.cuh"

namespace gs::partition {

// Two blocks hide each other's barriers, and at this size each thread has 80 registers. Cards with
// less shared memory get smaller blocks; everything a block holds is sized per thread.
constexpr int max_threads = 384;
constexpr int min_threads = 256;
constexpr int blocks_per_multiprocessor = 2;

// The most that fit in registers, and that leave the L1 cache enough room for loads in flight. Each
// is an odd number of 16-byte vectors, so that threads reading their own runs never share a bank.
template <typename Word>
constexpr int words_per_thread = 28;
template <>
constexpr int words_per_thread<uint64_t> = 18;
template <>
constexpr int words_per_thread<uint128_t> = 9;

// More would cost more to scan than they save in sorting. Again an odd number of vectors.
template <typename Word>
constexpr int bins_per_thread = sizeof(Word) == 8 ? 12 : 20;

// The next two suffice for all but a few in a hundred warps and leaves, with random keys.
// Rounds of exchanges between neighbours: as many as the fullest bin is likely to have words.
template <typename Word>
constexpr int neighbour_rounds = 8;
template <>
constexpr int neighbour_rounds<uint64_t> = 6;
template <>
constexpr int neighbour_rounds<uint128_t> = 4;
// How far a word can move across the seam between two threads' runs.
template <typename Word>
constexpr int seam_reach = lesser(sizeof(Word) == 4 ? 8 : 6, (words_per_thread<Word> - 1) / 2);

// For counting: enough for each lane to have its own, at a typical fan-out.
constexpr int counters_per_thread = 28;

// Enough cells for each binade of a float64 to have about one.
constexpr int cells_per_thread = 8;
// At a typical fan-out that is 25 samples for each bucket, which sizes them to within a fifth.
constexpr int table_samples_per_thread = 16;

// Fewer buckets are no faster, and skewed keys would need more rounds.
constexpr int min_fan_out = 128;
// Buckets for each leaf's worth of keys. Neighbours are joined in pairs that nearly fill a leaf,
// and only a bucket twice as crowded as the average needs another round.
constexpr float buckets_per_leaf = 2.15F;
// Where keys are known to be spread as evenly as random ones, a bucket can nearly fill a leaf.
constexpr float even_buckets_per_leaf = 1.1F;
// The fewest that are worth trying, to save a round.
constexpr float min_buckets_per_leaf = 1.3F;
// The share of the greatest fan-out that is planned for, which leaves room for uneven buckets.
constexpr float planned_fan_out_share = 0.7F;

// A sample misses a little of each end of its segment's range, which would crowd the outermost
// buckets. So each end moves out by the range over this.
constexpr int margin_divisor = 96;

// With fewer, a further block would only slow the barriers of the grid.
constexpr int min_keys_per_block = 2048;

// If more than one seam in so many is out of order, a second spread is cheaper than merging.
constexpr int seams_per_failure = 8;

// Vectors that a thread has in flight as it writes out a tile, beside the next tile's words.
constexpr int write_batch = 2;
// A leaf is written in so many parts, since the next leaf has most of the registers.
constexpr int leaf_write_parts = 3;

} // namespace gs::partition
