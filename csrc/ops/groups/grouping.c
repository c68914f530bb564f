#include "csrc/ops/groups/grouping.h"

#include "csrc/ops/sort/fields.h"

// Returns the arena as it was before the sort's scratch.
static gs_arena lay_out_plain(gs_grouping *grouping, const gs_rows *rows, gs_arena *arena,
                              bool wants_order) {
    const size_t count = rows->max_batch_rows * rows->row_length;
    const gs_codec codec = rows->fields->codec;
    grouping->heads_memory = gs_arena_take(arena, gs_heads_bytes(count));
    grouping->sorted_keys = gs_arena_take(arena, count * codec.key_bytes);
    if (wants_order) {
        grouping->order.index_bytes = gs_index_bytes_for(rows->row_length);
        grouping->order.data = gs_arena_take(arena, count * grouping->order.index_bytes);
    }
    const gs_arena afterwards = *arena;
    grouping->key_sort =
        gs_lay_out_key_sort(rows, arena, codec, rows->row_length, grouping->order.index_bytes);
    return afterwards;
}

gs_grouping gs_lay_out_grouping(const gs_rows *rows, gs_arena *arena, size_t max_group_count,
                                bool wants_order) {
    const size_t count = rows->max_batch_rows * rows->row_length;
    gs_grouping grouping = {.is_plain = gs_has_plain_keys(rows)};
    gs_arena afterwards = {0};
    if (grouping.is_plain) {
        afterwards = lay_out_plain(&grouping, rows, arena, wants_order);
    } else {
        grouping.record_sort = gs_lay_out_record_sort(rows, arena);
        afterwards = grouping.record_sort.afterwards;
    }
    grouping.starts.index_bytes = gs_index_bytes_for(count + 1);
    grouping.starts.data =
        gs_arena_take(&afterwards, (max_group_count + 1) * grouping.starts.index_bytes);
    if (wants_order && !rows->is_frugal && rows->row_length >= gs_sort_tuning.bucket_min_length &&
        count <= GS_MAX_BUCKETED_LABELS) {
        grouping.label_scratch = gs_arena_take(&afterwards, gs_label_scratch_bytes(count));
    }
    arena->bytes = gs_max(arena->bytes, afterwards.bytes);
    return grouping;
}

const char *gs_grouping_name(const gs_grouping *grouping) {
    return grouping->is_plain ? gs_sorter_name(&grouping->key_sort.sorter) : "record sort";
}

gs_status gs_find_groups(gs_grouping *grouping, gs_row_batch *batch, bool missing_tie) {
    if (!grouping->is_plain) {
        return gs_sort_records(&grouping->record_sort, batch, &grouping->order, &grouping->heads,
                               false);
    }
    const gs_key_sort *sort = &grouping->key_sort;
    GS_TRY(grouping->order.data
               ? gs_sort_keys(sort, batch, batch->inputs[0], grouping->order.data,
                              grouping->sorted_keys)
               : gs_sort_keys(sort, batch, batch->inputs[0], grouping->sorted_keys, NULL));
    grouping->heads =
        gs_heads_in(grouping->heads_memory, batch->row_count * sort->row_length, sort->row_length);
    return gs_cuda(gs_launch_mark_heads(&grouping->heads, &sort->sorter.codec,
                                        grouping->sorted_keys, missing_tie, batch->stream),
                   "start finding groups");
}

gs_status gs_list_starts(const gs_grouping *grouping, const gs_row_batch *batch) {
    return gs_cuda(gs_launch_list_starts(&grouping->heads, grouping->starts, batch->stream),
                   "start listing groups");
}

gs_status gs_label_keys(const gs_grouping *grouping, const gs_row_batch *batch,
                        gs_labelling labelling) {
    labelling.heads = grouping->heads;
    labelling.starts = grouping->starts;
    labelling.order = grouping->order;
    labelling.scratch = grouping->label_scratch;
    return gs_cuda(gs_launch_label(&labelling, batch->stream), "start labelling");
}
