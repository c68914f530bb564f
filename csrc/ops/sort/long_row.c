// The head and the tail arrive in one array, and are sorted into a second. The merge then writes
// back into the first. The batches are the head, the tail, and each slice of the merge.
#include "csrc/ops/sort/long_row.h"

#include <stdlib.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/sort/sorter.h"
#include "kernels/sort/merge.h"

// The tail's upload should last as long as the head's sort, and a GPU sorts five or more times as
// fast as its link delivers. A tail that is too short costs much more than one that is too long.
#define TAIL_DIVISOR 6
// The merge sort, and any sort of complex128, is little faster than the link, and a tail cannot be
// longer than its head. A sort that rereads its keys is halved too, so that each half can borrow
// the other's room.
#define HALVES_DIVISOR 2

// Only the first slice's merge is waited for. Each later one is merged while those before it
// download, so the growth must stay under the ratio of the two speeds.
#define FIRST_SLICE_DIVISOR 64
#define SLICE_GROWTH 4

enum { KEYS, RESULT };
enum { HEAD, TAIL, FIRST_SLICE };

typedef struct {
    gs_sorter sorter;
    size_t length;
    size_t head_length;
    size_t sorted_offset; // The keys arrive at offset 0.
    size_t scratch_offset;
} long_row;

typedef struct {
    size_t first;
    size_t end;
} stretch;

static stretch stretch_of(const long_row *row, size_t batch) {
    if (batch < FIRST_SLICE) {
        return batch == HEAD ? (stretch){0, row->head_length}
                             : (stretch){row->head_length, row->length};
    }
    stretch slice = {0, gs_round_up(row->length / FIRST_SLICE_DIVISOR, GS_MERGE_TILE_KEYS)};
    for (size_t earlier = FIRST_SLICE; earlier < batch; earlier++) {
        slice = (stretch){slice.end, gs_min(slice.end * SLICE_GROWTH, row->length)};
    }
    return slice;
}

static gs_status prepare(gs_request *request, void **state) {
    long_row *row = *state = calloc(1, sizeof *row);
    if (!row) {
        return gs_fail_to_allocate();
    }
    for (int i = KEYS; i <= RESULT; i++) {
        request->operands[i].view = gs_view_in_memory_order(&request->operands[i].view);
    }
    const gs_sort_options *options = request->options;
    const gs_codec *keys = &request->operands[KEYS].codec;
    row->length = request->row_length;
    row->sorter = gs_choose_sorter(gs_make_codec(keys->kind, keys->key_bytes, options->descending),
                                   options->is_stable, 1, row->length);
    const bool is_halved = row->sorter.algorithm == GS_MERGE_SORT || keys->key_bytes == 16 ||
                           gs_sorter_rereads_keys(&row->sorter);
    row->head_length = row->length - row->length / (is_halved ? HALVES_DIVISOR : TAIL_DIVISOR);
    return GS_OK;
}

static void plan(void *state, gs_plan *plan) {
    long_row *row = state;
    const gs_sorter *sorter = &row->sorter;
    const gs_sort_params whole = gs_sorter_params(sorter, 1, row->length);
    const size_t sorted_length =
        gs_sorter_rereads_keys(sorter) ? 2 * row->head_length : row->length;
    *plan = (gs_plan){.algorithm = gs_sorter_name(sorter), .batch_count = FIRST_SLICE + 1};
    size_t *bytes = &plan->workspace_bytes;
    (void)gs_workspace_add(bytes, row->length * sorter->codec.key_bytes);
    row->sorted_offset = gs_workspace_add(bytes, sorted_length * sorter->codec.key_bytes);
    row->scratch_offset =
        gs_workspace_add(bytes, gs_max(gs_sorter_scratch_bytes(sorter, 1, row->head_length),
                                       gs_merge_scratch_bytes(&whole)));
    while (stretch_of(row, plan->batch_count - 1).end < row->length) {
        plan->batch_count++;
    }
    plan->has_unlike_batches = true;
}

static bool shrink(void *state, gs_plan *smaller) {
    long_row *row = state;
    const bool changes = gs_sorter_economize(&row->sorter);
    plan(row, smaller);
    return changes;
}

static void find(gs_batch *batch) {
    const int i = batch->number < FIRST_SLICE ? KEYS : RESULT;
    const gs_operand *operand = &batch->request->operands[i];
    const stretch keys = stretch_of(batch->state, batch->number);
    gs_view home = operand->view;
    gs_view_narrow(&home, 0, keys.first, keys.end - keys.first);
    const gs_view staged = gs_view_packed_like(
        &home, batch->workspace + keys.first * home.element_bytes, home.element_bytes);
    gs_use_staged(&batch->parts[i], &home, &staged);
    batch->parts[i].is_sorted =
        operand->is_sorted && gs_view_bytes(&operand->view) >= gs_row_tuning.pack_min_bytes;
}

static gs_status sort_part(const long_row *row, const gs_batch *batch) {
    const size_t key_bytes = row->sorter.codec.key_bytes;
    const stretch keys = stretch_of(row, batch->number);
    char *sorted = batch->workspace + row->sorted_offset;
    gs_sort_params params = gs_sorter_params(&row->sorter, 1, keys.end - keys.first);
    params.keys = params.spare = batch->workspace + keys.first * key_bytes;
    params.result = sorted + keys.first * key_bytes;
    params.scratch = batch->workspace + row->scratch_offset;
    if (gs_sorter_rereads_keys(&row->sorter)) {
        // The head's spare is where the sorted tail will go. The tail's is where the head arrived.
        params.spare = batch->number == HEAD ? sorted + keys.end * key_bytes : batch->workspace;
    }
    return gs_sorter_launch(&row->sorter, &params, batch->stream);
}

static gs_status launch(gs_batch *batch) {
    const long_row *row = batch->state;
    if (batch->number < FIRST_SLICE) {
        return sort_part(row, batch);
    }
    const stretch slice = stretch_of(row, batch->number);
    gs_sort_params merge = gs_sorter_params(&row->sorter, 1, row->length);
    merge.keys = batch->workspace + row->sorted_offset;
    merge.result = batch->workspace;
    merge.scratch = batch->workspace + row->scratch_offset;
    return gs_cuda(
        gs_launch_merge_slice(&merge, row->head_length, slice.first, slice.end, batch->stream),
        "start a merge");
}

static const gs_operation long_row_sort = {
    .name = "sort",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .has_cooperative_kernels = true,
};

static bool is_one_line_on_host(const gs_operand *operand, size_t length) {
    int order[GS_MAX_DIMS];
    return operand->is_on_host && gs_view_size(&operand->view) == length &&
           gs_view_memory_order(&operand->view, order) == 1;
}

const gs_operation *gs_long_row_sort_for(const gs_request *request) {
    const gs_sort_options *options = request->options;
    const gs_operand *keys = &request->operands[KEYS];
    const size_t length = request->row_length;
    // Bytes are counted in less time than their merge would take from the download.
    const bool suits = !options->wants_indices && length > GS_MERGE_TILE_KEYS &&
                       keys->item_bytes > 1 &&
                       length * keys->item_bytes >= gs_sort_tuning.split_min_bytes &&
                       is_one_line_on_host(keys, length) &&
                       is_one_line_on_host(&request->operands[RESULT], length);
    return suits ? &long_row_sort : NULL;
}
