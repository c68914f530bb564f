#include "csrc/ops/sort/sorter.h"

#include "csrc/engine/rows.h"
#include "kernels/sort/complex.h"
#include "kernels/sort/counting.h"
#include "kernels/sort/enumeration.h"
#include "kernels/sort/merge.h"
#include "kernels/sort/network.h"
#include "kernels/sort/partition/launch.h"
#include "kernels/sort/radix.h"

// Bytes have a smaller table of counts to repay, and take half the radix sort's passes.
#define BYTE_COUNTING_DIVISOR 64
#define BYTE_RADIX_FACTOR 2
// Where memory is short, shorter rows are counted too, since the tables are reused from row to row.
#define LEAN_COUNTING_DIVISOR 4

// A complex sort that gathers its keys, or sorts twice, needs longer rows to beat the merge sort.
#define GATHERING_LENGTH_DIVISOR 4
// It needs more keys than the partition sort alone does, to repay its other launches.
#define COMPLEX64_KEYS_DIVISOR 2
#define COMPLEX128_KEYS_DIVISOR 32

// Up to this length, no other sort is much quicker than the network, for few rows or for many.
#define SHORT_ROW_LENGTH 256

gs_sort_thresholds gs_sort_tuning = {
    // In all rows together. Past this, comparing all pairs costs more than idle hardware saves.
    .enumeration_max_keys = 8192,
    // The size of a block is the only bound.
    .network_max_length = SIZE_MAX,
    // For 16-bit keys. A shorter row does not repay clearing and summing 65,536 counts.
    .counting_min_length = (size_t)1 << 18,
    // In all rows together. Fewer take the radix sort's one launch less time than counting takes.
    .counting_min_keys = ((size_t)1 << 20) + 1,
    // A block would be less than half full with a shorter row.
    .partition_min_length = 4097,
    // In all rows together. Fewer take the merge sort less time than one round of partitioning.
    .partition_min_keys = (size_t)1 << 14,
    // For 16-bit keys. A shorter row would not fill a tile, and the network takes it.
    .radix_min_length = 8193,
    // The merge sort finishes a shorter row in two passes.
    .complex_min_length = 4 * GS_MERGE_TILE_KEYS + 1,
    // Fewer values are gathered mostly from the cache, which costs less than to carry them.
    .carry_min_bytes = 64 * GS_MIB,
    // Below this, hiding most of a sort behind its upload saves less than the merge costs.
    .split_min_bytes = 32 * GS_MIB,
    // A shorter row is sorted in the time that selection spends on its sample and its bins.
    .select_min_length = 4096,
    // For top_k of keys under 4 bytes, in all rows together. With fewer, the radix sort finishes
    // before a selection would.
    .select_min_narrow_keys = ((size_t)1 << 19) + 1,
    // A block that takes fewer of a row's keys saves less time than its barriers cost.
    .select_min_keys_per_block = 16384,
    // Fewer searches are over before an index could be built.
    .index_min_queries = (size_t)1 << 20,
    // The labels of a shorter row fit in the cache, in whatever order they are written.
    .bucket_min_length = (size_t)1 << 23,
    // Shared memory is the only bound.
    .max_few_groups = SIZE_MAX,
    // In the tiles that are ranked at once. Their ranks then stay in the cache from level to level.
    .max_rolling_keys = (size_t)1 << 22,
};

static size_t no_scratch(const gs_sort_params *params) {
    (void)params;
    return 0;
}

static const struct {
    const char *name;
    bool needs_spare;
    size_t (*scratch_bytes)(const gs_sort_params *params);
    cudaError_t (*launch)(const gs_sort_params *params, cudaStream_t stream);
} algorithms[] = {
    [GS_ENUMERATION_SORT] = {"enumeration sort", false, no_scratch, gs_launch_enumeration_sort},
    [GS_NETWORK_SORT] = {"network sort", false, no_scratch, gs_launch_network_sort},
    [GS_COUNTING_SORT] = {"counting sort", false, gs_counting_scratch_bytes,
                          gs_launch_counting_sort},
    [GS_PARTITION_SORT] = {"partition sort", true, gs_partition_scratch_bytes,
                           gs_launch_partition_sort},
    [GS_MERGE_SORT] = {"merge sort", true, gs_merge_scratch_bytes, gs_launch_merge_sort},
    [GS_RADIX_SORT] = {"radix sort", false, gs_radix_scratch_bytes, gs_launch_radix_sort},
    [GS_COMPLEX_SORT] = {"complex sort", true, gs_complex_scratch_bytes, gs_launch_complex_sort},
};

static bool suits_enumeration(const gs_sort_params *params) {
    return params->row_length > SHORT_ROW_LENGTH &&
           params->row_count * params->row_length <= gs_sort_tuning.enumeration_max_keys;
}

static bool can_count(const gs_sort_params *params, size_t min_length) {
    const size_t divisor = params->codec.key_bytes == 1 ? BYTE_COUNTING_DIVISOR : 1;
    return params->codec.key_bytes <= 2 && params->index_bytes == 0 &&
           params->row_length >= min_length / divisor;
}

static bool suits_counting(const gs_sort_params *params) {
    return can_count(params, gs_sort_tuning.counting_min_length) &&
           params->row_count * params->row_length >= gs_sort_tuning.counting_min_keys;
}

static bool suits_radix(const gs_sort_params *params) {
    const size_t factor = params->codec.key_bytes == 1 ? BYTE_RADIX_FACTOR : 1;
    return params->codec.key_bytes <= 2 && gs_index_bytes_for(params->row_length) == 4 &&
           params->row_length * factor >= gs_sort_tuning.radix_min_length;
}

// Wide items cost the network more than they do the merge sort, so padding decides between them.
// The merge sort pads a row to 9/8 of a power of two, and the network to 5/4, 3/2 or 2 times one.
static bool merge_beats_network(const gs_sort_params *params) {
    const size_t length = params->row_length;
    if (!gs_network_has_wide_items(params) || length <= SHORT_ROW_LENGTH) {
        return false;
    }
    size_t power = SHORT_ROW_LENGTH;
    while (2 * power < length) {
        power *= 2;
    }
    const bool is_widest =
        params->codec.key_bytes == 8 && (params->index_bytes > 0 || params->is_stable);
    return length <= power + power / 8 ||
           (is_widest && power > SHORT_ROW_LENGTH && length > power + power / 2);
}

static bool suits_network(const gs_sort_params *params) {
    return params->codec.kind != GS_KEY_COMPLEX &&
           params->row_length <=
               gs_min(gs_sort_tuning.network_max_length, gs_network_max_length(params)) &&
           !merge_beats_network(params);
}

static bool has_wide_positions(const gs_sort_params *params) {
    return params->index_bytes == 8 && gs_index_bytes_for(params->row_length) == 8;
}

static bool suits_partition(const gs_sort_params *params) {
    const size_t min_key_bytes = has_wide_positions(params) ? 8 : 4;
    return params->codec.kind != GS_KEY_COMPLEX && params->codec.key_bytes >= min_key_bytes &&
           params->row_length >= gs_sort_tuning.partition_min_length &&
           params->row_count * params->row_length >= gs_sort_tuning.partition_min_keys;
}

static bool suits_complex(const gs_sort_params *params) {
    const bool is_wide = params->codec.key_bytes == 16;
    const size_t length = params->row_length;
    const size_t length_divisor = is_wide || params->is_stable ? GATHERING_LENGTH_DIVISOR : 1;
    const size_t keys_divisor = is_wide ? COMPLEX128_KEYS_DIVISOR : COMPLEX64_KEYS_DIVISOR;
    return params->codec.kind == GS_KEY_COMPLEX &&
           (gs_complex_sorts_codes(params) || gs_index_bytes_for(length) == 4) &&
           length / length_divisor >= gs_sort_tuning.complex_min_length &&
           params->row_count * length / keys_divisor >= gs_sort_tuning.partition_min_keys;
}

static gs_sort_algorithm choose_quickest(const gs_sort_params *params) {
    if (suits_enumeration(params)) {
        return GS_ENUMERATION_SORT;
    }
    if (suits_counting(params)) {
        return GS_COUNTING_SORT;
    }
    if (suits_radix(params)) {
        return GS_RADIX_SORT;
    }
    if (suits_network(params)) {
        return GS_NETWORK_SORT;
    }
    if (suits_partition(params)) {
        return GS_PARTITION_SORT;
    }
    return suits_complex(params) ? GS_COMPLEX_SORT : GS_MERGE_SORT;
}

static gs_sort_algorithm choose_leanest(const gs_sort_params *params, gs_sort_algorithm quickest) {
    switch (quickest) {
    case GS_RADIX_SORT:
        if (suits_network(params)) {
            return GS_NETWORK_SORT;
        }
        if (can_count(params, gs_sort_tuning.counting_min_length / LEAN_COUNTING_DIVISOR) &&
            gs_counting_scratch_bytes(params) < gs_radix_scratch_bytes(params)) {
            return GS_COUNTING_SORT;
        }
        // The radix sort's second array of keys is in its scratch, whereas a spare may come free.
        return params->index_bytes > 0 ? quickest : GS_MERGE_SORT;
    case GS_PARTITION_SORT: {
        // Words as wide as the indices are kept in the result, which no other sort can better.
        const bool has_costly_words =
            params->index_bytes > 0 && params->index_bytes < 2 * params->codec.key_bytes;
        return params->is_stable || has_costly_words ? GS_MERGE_SORT : quickest;
    }
    case GS_COMPLEX_SORT:
        return GS_MERGE_SORT;
    default:
        return quickest;
    }
}

static gs_sorter with_algorithms(gs_sorter sorter, size_t row_count, size_t row_length) {
    const gs_sort_params params = gs_sorter_params(&sorter, row_count, row_length);
    sorter.algorithm = choose_quickest(&params);
    sorter.leanest = choose_leanest(&params, sorter.algorithm);
    return sorter;
}

gs_sorter gs_choose_sorter(gs_codec codec, bool is_stable, size_t row_count, size_t row_length) {
    const gs_sorter sorter = {.codec = codec, .is_stable = is_stable && gs_codec_has_ties(&codec)};
    return with_algorithms(sorter, row_count, row_length);
}

gs_sorter gs_choose_argsorter(gs_codec codec, size_t index_bytes, size_t row_count,
                              size_t row_length) {
    const gs_sorter sorter = {.codec = codec, .index_bytes = index_bytes};
    return with_algorithms(sorter, row_count, row_length);
}

const char *gs_sorter_name(const gs_sorter *sorter) {
    return algorithms[sorter->algorithm].name;
}

bool gs_sorter_needs_spare(const gs_sorter *sorter) {
    // Words that are wider or narrower than the keys are kept in the scratch.
    const bool has_own_words = sorter->algorithm == GS_COMPLEX_SORT ? sorter->codec.key_bytes == 16
                                                                    : gs_sorter_offers_keys(sorter);
    return algorithms[sorter->algorithm].needs_spare && !has_own_words;
}

bool gs_sorter_rereads_keys(const gs_sorter *sorter) {
    return sorter->algorithm != GS_MERGE_SORT && sorter->is_stable && gs_sorter_needs_spare(sorter);
}

bool gs_sorter_offers_keys(const gs_sorter *sorter) {
    return sorter->algorithm == GS_PARTITION_SORT && sorter->index_bytes > 0;
}

bool gs_sorter_economize(gs_sorter *sorter) {
    const bool changes = sorter->algorithm != sorter->leanest;
    sorter->algorithm = sorter->leanest;
    return changes;
}

gs_sort_params gs_sorter_params(const gs_sorter *sorter, size_t row_count, size_t row_length) {
    return (gs_sort_params){
        .codec = sorter->codec,
        .row_count = row_count,
        .row_length = row_length,
        .index_bytes = sorter->index_bytes,
        .is_stable = sorter->is_stable,
    };
}

size_t gs_sorter_scratch_bytes(const gs_sorter *sorter, size_t row_count, size_t row_length) {
    const gs_sort_params params = gs_sorter_params(sorter, row_count, row_length);
    return algorithms[sorter->algorithm].scratch_bytes(&params);
}

gs_status gs_sorter_launch(const gs_sorter *sorter, const gs_sort_params *params,
                           cudaStream_t stream) {
    return gs_cuda(algorithms[sorter->algorithm].launch(params, stream), "start a sort");
}
