// The stand-in's launchers for the jobs. Where a kernel only maps a plain function over its
// elements, so does its launcher here; selection is qsort.
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/groups/labels.h"
#include "kernels/records/ties.h"
#include "kernels/records/words.h"
#include "kernels/search/conversion.h"
#include "kernels/search/search.h"
#include "kernels/select/launch.h"

#define ENQUEUE(run, type, ...) standin_enqueue(stream, run, &(type){__VA_ARGS__}, sizeof(type))

typedef struct {
    gs_selection selection;
    gs_select_split split;
    gs_quantiles quantiles;
} selection_launch;

static int compare_words(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t *sorted_ranks(const gs_selection *selection, size_t row) {
    uint64_t *ranks = standin_temporary(selection->row_length * sizeof *ranks);
    for (size_t i = 0; i < selection->row_length; i++) {
        ranks[i] =
            gs_rank_at(&selection->codec, selection->keys, row * selection->row_length + i).high;
    }
    qsort(ranks, selection->row_length, sizeof *ranks, compare_words);
    return ranks;
}

static void split_row(const gs_selection *selection, const gs_select_split *split, size_t row,
                      uint64_t pivot) {
    const size_t bytes = selection->codec.key_bytes;
    size_t place = row * split->length;
    for (int side = -1; side <= 1; side++) {
        for (size_t i = 0; i < selection->row_length && place < (row + 1) * split->length; i++) {
            const uint64_t key =
                gs_load_word(selection->keys, row * selection->row_length + i, bytes);
            const uint64_t rank = gs_rank(&selection->codec, key, bytes);
            if (compare_words(&rank, &pivot) != side) {
                continue;
            }
            if (split->keys) {
                gs_store_word(split->keys, place, bytes, key);
            }
            if (split->positions.data) {
                gs_store_index(split->positions, place, i);
            }
            place++;
        }
    }
}

static void run_split(const void *argument) {
    const selection_launch *launch = argument;
    for (size_t row = 0; row < launch->selection.row_count; row++) {
        uint64_t *ranks = sorted_ranks(&launch->selection, row);
        split_row(&launch->selection, &launch->split, row, ranks[launch->split.place]);
        free(ranks);
    }
}

cudaError_t gs_launch_select_split(const gs_selection *selection, const gs_select_split *split,
                                   cudaStream_t stream) {
    standin_require(selection->codec.kind != GS_KEY_COMPLEX && split->place < split->length,
                    "not a task for selection");
    return ENQUEUE(run_split, selection_launch, .selection = *selection, .split = *split);
}

static void run_select_quantiles(const void *argument) {
    const selection_launch *launch = argument;
    const size_t bytes = launch->selection.codec.key_bytes;
    gs_quantiles quantiles = launch->quantiles;
    for (size_t row = 0; row < launch->selection.row_count; row++) {
        uint64_t *keys = sorted_ranks(&launch->selection, row);
        for (size_t i = 0; i < launch->selection.row_length; i++) {
            gs_store_word(keys, i, bytes, gs_decode(&quantiles.codec, keys[i], bytes));
        }
        for (size_t number = 0; number < quantiles.count; number++) {
            gs_read_quantile(&quantiles, keys, launch->selection.row_length, 0, number);
        }
        quantiles.result = (char *)quantiles.result + quantiles.count * quantiles.result_bytes;
        free(keys);
    }
}

cudaError_t gs_launch_select_quantiles(const gs_selection *selection, const gs_quantiles *quantiles,
                                       cudaStream_t stream) {
    standin_require(selection->codec.key_bytes >= 4, "not a task for selection");
    return ENQUEUE(run_select_quantiles, selection_launch, .selection = *selection,
                   .quantiles = *quantiles);
}

static void run_read_quantiles(const void *argument) {
    const selection_launch *launch = argument;
    const size_t count = launch->quantiles.count;
    for (size_t i = 0; i < launch->selection.row_count * count; i++) {
        gs_read_quantile(&launch->quantiles, launch->selection.keys, launch->selection.row_length,
                         i / count, i % count);
    }
}

cudaError_t gs_launch_read_quantiles(const gs_quantiles *quantiles, const void *sorted_rows,
                                     size_t row_count, size_t row_length, cudaStream_t stream) {
    const gs_selection rows = {
        .row_count = row_count, .row_length = row_length, .keys = sorted_rows};
    return ENQUEUE(run_read_quantiles, selection_launch, .selection = rows,
                   .quantiles = *quantiles);
}

typedef struct {
    gs_records records;
    gs_spread *spreads;
    gs_heads heads;
    gs_verdict *verdict;
} records_launch;

static void run_survey(const void *argument) {
    const records_launch *launch = argument;
    const gs_records *records = &launch->records;
    for (size_t c = 0; c < records->column_count; c++) {
        const gs_column *column = &records->columns[c];
        launch->spreads[c] = (gs_spread){0};
        for (size_t i = 0; i < records->count; i++) {
            gs_spread_add(&launch->spreads[c],
                          gs_spread_of(gs_column_at(column, i), gs_column_at(column, 0)));
        }
    }
}

cudaError_t gs_launch_survey(const gs_records *records, gs_spread *spreads, cudaStream_t stream) {
    return ENQUEUE(run_survey, records_launch, .records = *records, .spreads = spreads);
}

static void run_make_words(const void *argument) {
    const gs_round *round = argument;
    for (size_t i = 0; i < round->records.count; i++) {
        const size_t record = gs_record_at(&round->records, i, i - i % round->records.row_length);
        uint64_t word = gs_word_opening(round, i);
        const gs_column *column = round->records.columns;
        for (unsigned skipped = round->skipped_bits, left = round->bit_count; left > 0;
             skipped = 0, column++) {
            const gs_piece piece = gs_piece_of(column, skipped, left);
            word |= gs_piece_bits(column, piece, gs_column_at(column, record));
            left = piece.up;
        }
        gs_store_word(round->words, i, round->word_bytes, word);
    }
}

cudaError_t gs_launch_make_words(const gs_round *round, cudaStream_t stream) {
    return standin_enqueue(stream, run_make_words, round, sizeof *round);
}

// Returns the order of the record before position i and the one there, and the column that decides.
static int compare_tie(const gs_records *records, size_t i, bool missing_tie, uint32_t *column) {
    const size_t row_start = i - i % records->row_length;
    for (*column = 0; *column < records->column_count; ++*column) {
        const int order =
            gs_compare_in(&records->columns[*column], gs_record_at(records, i - 1, row_start),
                          gs_record_at(records, i, row_start), missing_tie);
        if (order != 0) {
            return order;
        }
    }
    return 0;
}

static void run_check_ties(const void *argument) {
    const records_launch *launch = argument;
    gs_verdict verdict = {0};
    for (size_t i = 0; i < launch->heads.count; i++) {
        uint32_t column = 0;
        const int order =
            gs_is_head(&launch->heads, i) ? 0 : compare_tie(&launch->records, i, true, &column);
        if (order != 0 && ~column > verdict.not_first_difference) {
            verdict.not_first_difference = ~column;
        }
        verdict.is_unsorted |= order > 0;
    }
    *launch->verdict = verdict;
}

cudaError_t gs_launch_check_ties(const gs_heads *heads, const gs_records *records,
                                 gs_verdict *verdict, cudaStream_t stream) {
    return ENQUEUE(run_check_ties, records_launch, .records = *records, .heads = *heads,
                   .verdict = verdict);
}

typedef struct {
    gs_heads heads;
    gs_codec codec;
    const void *keys; // Or else the records.
    bool missing_tie;
    gs_records records;
} heads_launch;

static bool starts_group(const heads_launch *launch, size_t i) {
    uint32_t unused = 0;
    const gs_codec *codec = &launch->codec;
    if (i % launch->heads.row_length == 0) {
        return true;
    }
    return launch->keys
               ? gs_starts_group(codec, launch->missing_tie, gs_rank_at(codec, launch->keys, i - 1),
                                 gs_rank_at(codec, launch->keys, i))
               : gs_is_head(&launch->heads, i) || compare_tie(&launch->records, i, false, &unused);
}

static void run_mark_heads(const void *argument) {
    const heads_launch *launch = argument;
    const gs_heads *heads = &launch->heads;
    size_t total = 0;
    for (size_t first = 0; first < heads->count; first += 32) {
        uint64_t *before_tile = &heads->before_tile[first / GS_HEAD_TILE_KEYS];
        if (first % GS_HEAD_TILE_KEYS == 0) {
            *before_tile = total;
        }
        gs_head_word word = {0, (uint32_t)(total - *before_tile)};
        for (size_t i = first; i < first + 32 && i < heads->count; i++) {
            const bool is_head = starts_group(launch, i);
            word.bits |= (uint32_t)is_head << i % 32;
            total += is_head;
        }
        heads->words[first / 32] = word;
    }
    *gs_group_count(heads) = total;
}

cudaError_t gs_launch_mark_heads(const gs_heads *heads, const gs_codec *codec,
                                 const void *sorted_keys, bool missing_tie, cudaStream_t stream) {
    standin_require_device_memory(heads->words, gs_heads_bytes(heads->count));
    return ENQUEUE(run_mark_heads, heads_launch, .heads = *heads, .codec = *codec,
                   .keys = sorted_keys, .missing_tie = missing_tie);
}

cudaError_t gs_launch_divide_groups(const gs_heads *heads, const gs_records *records,
                                    cudaStream_t stream) {
    return ENQUEUE(run_mark_heads, heads_launch, .heads = *heads, .records = *records);
}

static void run_list_starts(const void *argument) {
    const gs_labelling *task = argument;
    gs_store_index(task->starts, *gs_group_count(&task->heads), task->heads.count);
    for (size_t i = task->heads.count; i-- > 0;) {
        gs_store_index(task->starts, gs_group_of(&task->heads, i), i);
    }
}

cudaError_t gs_launch_list_starts(const gs_heads *heads, gs_indices starts, cudaStream_t stream) {
    return ENQUEUE(run_list_starts, gs_labelling, .heads = *heads, .starts = starts);
}

static void run_count_members(const void *argument) {
    const gs_labelling *task = argument;
    for (size_t i = 0; i < task->heads.count; i++) {
        gs_store_index(task->labels, i,
                       gs_load_index(task->starts, i + 1) - gs_load_index(task->starts, i));
    }
}

cudaError_t gs_launch_count_members(gs_indices starts, gs_indices counts, size_t group_count,
                                    cudaStream_t stream) {
    return ENQUEUE(run_count_members, gs_labelling, .heads.count = group_count, .starts = starts,
                   .labels = counts);
}

static void run_label(const void *argument) {
    const gs_labelling *task = argument;
    if (task->scratch) {
        memset(task->scratch, STANDIN_SPOILED, gs_label_scratch_bytes(task->heads.count));
    }
    for (size_t i = 0; i < task->heads.count; i++) {
        const size_t row_start = i - i % task->heads.row_length;
        gs_store_label(task, row_start + gs_load_index(task->order, i),
                       gs_label_at(task, i, row_start));
    }
}

cudaError_t gs_launch_label(const gs_labelling *task, cudaStream_t stream) {
    return standin_enqueue(stream, run_label, task, sizeof *task);
}

typedef struct {
    gs_haystack haystack;
    gs_search search;
} search_launch;

static void run_index(const void *argument) {
    const gs_haystack *haystack = argument;
    for (size_t entry = 0; entry < gs_padded_level_length(haystack, 1); entry++) {
        gs_fill_index(haystack, entry, haystack->codec.key_bytes);
    }
}

cudaError_t gs_launch_index(const gs_haystack *haystack, cudaStream_t stream) {
    return standin_enqueue(stream, run_index, haystack, sizeof *haystack);
}

static void run_search(const void *argument) {
    const search_launch *launch = argument;
    const gs_haystack *haystack = &launch->haystack;
    const gs_search *search = &launch->search;
    for (size_t i = 0; i < search->count; i++) {
        gs_store_index(search->places, i,
                       haystack->column_count > 0
                           ? gs_find_record(haystack, search, i)
                           : gs_find_key(haystack, search, i, haystack->codec.key_bytes));
    }
}

cudaError_t gs_launch_search(const gs_haystack *haystack, const gs_search *search,
                             cudaStream_t stream) {
    return ENQUEUE(run_search, search_launch, *haystack, *search);
}

static void run_conversion(const void *argument) {
    const gs_conversion *task = argument;
    for (size_t i = 0; i < task->count; i++) {
        gs_convert(task, i);
    }
}

cudaError_t gs_launch_conversion(const gs_conversion *task, cudaStream_t stream) {
    return standin_enqueue(stream, run_conversion, task, sizeof *task);
}
