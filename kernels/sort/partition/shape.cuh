// The partition sort's tuning constants, each with what bounds it. They are kept apart from the
// steps that use them, so that tuning touches only this file.
#pragma once

#include "kernels/block.cuh"

namespace gs::partition {

// With two such blocks on a multiprocessor, each thread has 80 registers. Cards with less shared
// memory get smaller blocks; everything a block holds is sized per thread.
constexpr int max_threads = 384;
constexpr int min_threads = 256;

// The most words that fit in a thread's registers, and that leave the L1 cache enough room for
// loads in flight. Each count is an odd number of 16-byte vectors, so that threads reading their
// own strips never share a bank.
template <typename Word>
constexpr int words_per_thread = 28;
template <>
constexpr int words_per_thread<uint64_t> = 18;
template <>
constexpr int words_per_thread<uint128_t> = 9;

// More bins in a leaf would cost more to scan than they save in sorting. A thread's bins are also
// an odd number of vectors.
template <typename Word>
constexpr int bins_per_thread = sizeof(Word) == 4 ? 20 : 12;

// A leaf's strips get this many rounds of exchanges between neighbours, which is as many as the
// fullest bin is likely to have words. With random keys, that suffices for all but a few warps in a
// hundred.
template <typename Word>
constexpr int neighbour_rounds = 8;
template <>
constexpr int neighbour_rounds<uint64_t> = 6;
template <>
constexpr int neighbour_rounds<uint128_t> = 5;
// A word can move this far across the seam between two threads' strips. With random keys, that
// suffices for all but a few leaves in a hundred.
template <typename Word>
constexpr int seam_reach = lesser(sizeof(Word) == 4 ? 8 : 6, (words_per_thread<Word> - 1) / 2);

// At a typical fan-out, the counting step then has a replica of each counter for every lane.
constexpr int counters_per_thread = 28;

// A table then has about one cell for each binade of a float64.
constexpr int cells_per_thread = 8;
// At a typical fan-out this gives 25 samples for each bucket of a table, which sizes the buckets to
// within a fifth.
constexpr int large_samples_per_thread = 16;
// One block's scattered loads take most of a plan's time. A rough table makes do with this many for
// each thread, where its buckets are so short that the grid holds many at once.
constexpr int rough_samples_per_thread = 6;
constexpr float max_rough_leaves_per_bucket = 16;

// A table spreads this many of its buckets evenly over the range. So no bucket spans a wide gap,
// such as that between negative and positive floats, which would crowd the keys at both of its
// ends.
constexpr uint32_t buckets_for_gaps = 3;

// An estimate samples one key in this many. Of random keys, a few in a hundred then have to be
// moved.
constexpr int keys_per_estimate_sample = 16;
// With fewer tiles for each block, a count takes less time than the correction of an estimate.
constexpr unsigned min_estimated_tiles_per_block = 6;
// An annex loses a tile to late bodies, and needs room beyond that.
constexpr unsigned min_estimated_tiles_per_bucket = 3;

// With fewer keys for each block, building the byte model would cost more than it could save. It
// saves least on 4-byte words, which soon come within the reach of an exact histogram.
template <typename Word>
constexpr size_t min_modelled_keys_per_block = sizeof(Word) == 4 ? 32768 : 4096;
// Buckets and leaves absorb a smaller waste at less cost than the model's lookups have.
constexpr float min_wasted_bits = 3;
// A byte with fewer bits of entropy is as good as constant.
constexpr float min_byte_entropy = 0.25F;
// The next round can absorb a cell with this many buckets' worth of keys.
constexpr int max_buckets_per_cell = 3;
// A table whose crowded cells hold more than this share of the keys needs all the buckets that it
// can have.
constexpr float max_crowded_table_share = 0.5F;
// The model is worth its lookups in a first round if a table would leave this share of the keys for
// a further round. Of 4-byte words, that round is usually just a count of values.
template <typename Word>
constexpr float max_crowded_share = sizeof(Word) == 4 ? 0.7F : 0.35F;
// A small sample whose quartiles are this close to those of its range shows that no table is
// needed.
constexpr float max_quartile_error = 0.05F;
// A small sample is tried in this many buckets for each of its words. Of a uniform sample, 88% then
// opens a bucket, and a sample that reaches `even_spread` is nearly as good.
constexpr int trial_buckets_per_thread = 4;
constexpr float even_spread = 0.75F;
// The model must spread this much more of a sample than linear buckets do, which chance seldom
// would.
constexpr float min_model_gain = 0.04F;
// With more words than this for each quantile, a leaf's bins would be crowded.
constexpr int max_words_per_quantile = 8;

// A shorter segment has too few counters for a useful dictionary, and one split finishes it as
// soon.
constexpr size_t min_dictionary_keys = size_t{1} << 17;
// A small sample with more distinct words than this share comes from over 2,000 values.
constexpr float max_distinct_share = 0.9F;
// Linear probing seldom takes more than `max_probes` steps in a table this full.
constexpr float max_dictionary_load = 0.4F;
constexpr int max_probes = 32;
// Every word is looked for in this many entries without a branch. Each takes time, and with fewer
// the words that lie further from home take more.
constexpr int quick_probes = 3;
// A sample with fewer singles than this for each double has no long tail, with some room for
// chance.
constexpr float max_flat_singles = 1.5F;
// The sample for a dictionary has one word for each thread for every this many keys. Many short
// segments would otherwise read a good part of the memory.
constexpr size_t keys_per_dictionary_sample = size_t{1} << 17;
// An exact histogram is quicker than a dictionary, if it leaves no more than this share as
// outliers.
constexpr float max_histogram_outliers = 0.125F;
// Frequent values are counted apart if they leave no more than the first share of the keys, or the
// second if those have a long tail. A split brings a short tail within the reach of dictionaries.
constexpr float max_short_tail_share = 0.1F;
constexpr float max_long_tail_share = 0.35F;
constexpr float long_tail_growth = 0.5F;
// With fewer keys for each block, the further steps would cost more than the frequent values save.
constexpr size_t min_frequent_keys_per_block = size_t{1} << 15;
// A warp fills up to this many keys for each search among the streaks, which repays the search.
constexpr size_t max_fill_chunk_keys = size_t{1} << 16;
// A warp merges this much of the result for each search among the streaks.
constexpr size_t merge_chunk_bytes = 8192;
// An overflow is noticed before a block has counted this many times the keys that caused it.
constexpr int interval_growth = 8;

// Fewer buckets are no faster, and skewed keys would need more rounds.
constexpr int min_fan_out = 128;
// Chance never makes a small sample this many times as dense in one bucket as on average.
constexpr uint32_t min_crowding = 8;
// The buckets planned for each leaf's worth of keys. Neighbours are joined in pairs that nearly
// fill a leaf, and only a bucket twice as crowded as the average needs another round.
constexpr float buckets_per_leaf = 2.15F;
// Where keys are known to be spread as evenly as random ones, a bucket can nearly fill a leaf.
constexpr float even_buckets_per_leaf = 1.1F;
// The fewest buckets for each leaf's worth of keys that are worth trying in order to save a round.
constexpr float min_buckets_per_leaf = 1.3F;
// The share of the greatest fan-out that is planned for, which leaves room for uneven buckets.
constexpr float planned_fan_out_share = 0.7F;

// A segment is held only if the grid can hold this many at once, or it is the only one. Otherwise
// too many blocks would wait idle.
constexpr uint32_t min_held_segments = 2;
// The buckets of several rows have no table, so their sizes may vary too much to fill the grid
// well.
constexpr uint32_t min_uneven_held_segments = 4;
// A block waits this long between two looks at a held segment's cursors, which leaves them to the
// claims.
constexpr unsigned poll_nanoseconds = 200;
// The share of the grid that is planned to hold a whole number of segments at once. The rest is for
// segments that are longer than the average, by chance or by the error of a sample.
constexpr float even_held_share = 0.95F;
constexpr float sampled_held_share = 0.82F;
// To fill the grid so, the fan-out may fall to this share of what is wanted.
constexpr float min_aligned_share = 0.95F;

// A sample misses a little of each end of its segment's range, which would crowd the outermost
// buckets. So each end moves outwards by the range divided by this number.
constexpr int margin_divisor = 96;

// A crowd within the range divided by this number would mostly share one bucket. A looser one
// narrows the range only if it is nearly all of the sample.
constexpr int tight_crowd_divisor = 8 * min_fan_out;
constexpr float min_loose_crowd_share = 0.875F;

// With fewer keys for each block, a further block would only slow the grid's barriers.
constexpr int min_keys_per_block = 2048;

// If more than one seam in this many is out of order, a second spread is cheaper than merging.
constexpr int seams_per_failure = 8;

// The vectors that a thread has in flight as it writes out a tile. The next tile's words take most
// of its registers.
constexpr int write_batch = 2;
// A leaf is written in this many parts, since the next leaf's words take most of the registers.
constexpr int leaf_write_parts = 3;

} // namespace gs::partition
