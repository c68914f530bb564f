#include "csrc/ops/sort/sorter.h"

#include "csrc/engine/rows.h"
#include "kernels/sort/counting.h"
#include "kernels/sort/enumeration.h"
#include "kernels/sort/merge.h"
#include "kernels/sort/network.h"
#include "kernels/sort/partition/launch.h"
#include "kernels/sort/radix.h"

// The radix sort launches its kernels anew for each row, and the merge sort once for all of them.
#define MANY_ROWS_FACTOR 8

// Bytes have a smaller table of counts to repay.
#define BYTE_COUNTING_DIVISOR 16
// For a lone row, the launches of the merge sort's passes cost more than the table does.
#define LONE_ROW_COUNTING_DIVISOR 4

// Up to this length, no other sort is much quicker than the network, for few rows or for many.
#define SHORT_ROW_LENGTH 256

gs_sort_thresholds gs_sort_tuning = {
    // In all rows together. Past this, comparing all pairs costs more than idle hardware saves.
    .enumeration_max_keys = 8192,
    // The size of a block is the only bound.
    .network_max_length = SIZE_MAX,
    // For 16-bit keys. A shorter row does not repay clearing and summing 65,536 counts.
    .counting_min_length = (size_t)1 << 16,
    // A block would be less than half full with a shorter row.
    .partition_min_length = 4097,
    // In all rows together. Fewer take the merge sort less time than one round of partitioning.
    .partition_min_keys = (size_t)1 << 14,
    // The radix sort takes a dozen launches, which a shorter row does not repay.
    .radix_min_length = (size_t)1 << 18,
    // Below this, hiding most of a sort behind its upload saves less than the merge costs.
    .split_min_bytes = 32 * GS_MIB,
    // A shorter row is sorted in the time that selection spends on its sample and its bins.
    .select_min_length = 4096,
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
    [GS_RADIX_SORT] = {"radix sort", true, gs_radix_scratch_bytes, gs_launch_radix_sort},
};

static bool suits_enumeration(const gs_sort_params *params) {
    return params->codec.kind != GS_KEY_COMPLEX && params->row_length > SHORT_ROW_LENGTH &&
           params->row_count * params->row_length <= gs_sort_tuning.enumeration_max_keys;
}

static bool suits_counting(const gs_sort_params *params) {
    const size_t row_divisor = params->row_count == 1 ? LONE_ROW_COUNTING_DIVISOR : 1;
    const size_t divisor = params->codec.key_bytes == 1 ? BYTE_COUNTING_DIVISOR : row_divisor;
    return params->codec.key_bytes <= 2 && params->index_bytes == 0 &&
           params->row_length >= gs_sort_tuning.counting_min_length / divisor;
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

static bool suits_radix(const gs_sort_params *params) {
    const size_t factor = params->row_count > 1 ? MANY_ROWS_FACTOR : 1;
    return params->codec.key_bytes <= 2 && params->index_bytes > 0 && !has_wide_positions(params) &&
           params->row_length >= gs_sort_tuning.radix_min_length * factor;
}

static gs_sort_algorithm choose_algorithm(const gs_sorter *sorter, size_t row_count,
                                          size_t row_length) {
    const gs_sort_params params = gs_sorter_params(sorter, row_count, row_length);
    if (suits_enumeration(&params)) {
        return GS_ENUMERATION_SORT;
    }
    if (suits_counting(&params)) {
        return GS_COUNTING_SORT;
    }
    if (suits_network(&params)) {
        return GS_NETWORK_SORT;
    }
    if (suits_partition(&params)) {
        return GS_PARTITION_SORT;
    }
    return suits_radix(&params) ? GS_RADIX_SORT : GS_MERGE_SORT;
}

gs_sorter gs_choose_sorter(gs_codec codec, bool is_stable, size_t row_count, size_t row_length) {
    gs_sorter sorter = {.codec = codec, .is_stable = is_stable && gs_codec_has_ties(&codec)};
    sorter.algorithm = choose_algorithm(&sorter, row_count, row_length);
    return sorter;
}

gs_sorter gs_choose_argsorter(gs_codec codec, size_t index_bytes, size_t row_count,
                              size_t row_length) {
    gs_sorter sorter = {.codec = codec, .index_bytes = index_bytes};
    sorter.algorithm = choose_algorithm(&sorter, row_count, row_length);
    return sorter;
}

const char *gs_sorter_name(const gs_sorter *sorter) {
    return algorithms[sorter->algorithm].name;
}

bool gs_sorter_needs_spare(const gs_sorter *sorter) {
    // A partition sort that has indices keeps its wider words in the scratch.
    return algorithms[sorter->algorithm].needs_spare && !gs_sorter_offers_keys(sorter);
}

bool gs_sorter_rereads_keys(const gs_sorter *sorter) {
    return sorter->algorithm == GS_PARTITION_SORT && sorter->is_stable;
}

bool gs_sorter_offers_keys(const gs_sorter *sorter) {
    return sorter->algorithm == GS_PARTITION_SORT && sorter->index_bytes > 0;
}

bool gs_sorter_economize(gs_sorter *sorter) {
    // Words as wide as the indices are kept in the result, which no other sort can better.
    const bool has_costly_words =
        gs_sorter_offers_keys(sorter) && sorter->index_bytes < 2 * sorter->codec.key_bytes;
    const bool changes = gs_sorter_rereads_keys(sorter) || has_costly_words;
    if (changes) {
        sorter->algorithm = GS_MERGE_SORT;
    }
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
