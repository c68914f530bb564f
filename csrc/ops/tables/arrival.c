#include "csrc/ops/tables/arrival.h"

static bool lies_ready_on_device(const gs_operand *input) {
    return input->is_given && !input->is_on_host &&
           gs_is_plain_array(&input->view, gs_widest_word_bytes(input->item_bytes));
}

gs_arrival gs_lay_out_arrival(const gs_table_column *column, const gs_operand *inputs,
                              bool needs_text, gs_arena *arena) {
    gs_arrival arrival = {.column = column, .text_bytes = gs_uploaded_bytes(&inputs[GS_TEXT])};
    for (size_t i = 0; i < GS_COLUMN_INPUTS; i++) {
        // Even no text has an address, since empty strings point there.
        if (lies_ready_on_device(&inputs[i])) {
            arrival.inputs[i] = inputs[i].view.data;
        } else if (i == GS_TEXT ? needs_text : inputs[i].is_given) {
            arrival.inputs[i] = gs_arena_take(arena, gs_uploaded_bytes(&inputs[i]));
        }
    }
    const size_t bit_bytes = gs_round_up(gs_bit_bytes(column->length), GS_BIT_WORD_BYTES);
    if (inputs[GS_VALIDITY].is_given) {
        arrival.validity = gs_arena_take(arena, bit_bytes);
    }
    if (column->layout == GS_BITS) {
        arrival.values.data = gs_arena_take(arena, bit_bytes);
    } else if (column->layout == GS_OFFSETS) {
        arrival.values.index_bytes = gs_offset_bytes_for(arrival.text_bytes);
        arrival.values.data =
            gs_arena_take(arena, (column->length + 1) * arrival.values.index_bytes);
    }
    return arrival;
}

void gs_use_arrival(const gs_batch *batch, const gs_arrival *arrival, gs_buffer *buffer) {
    const gs_request *request = batch->request;
    const gs_operand *inputs = gs_inputs_of(request, (size_t)(arrival->column - request->columns));
    for (size_t i = 0; i < GS_COLUMN_INPUTS; i++) {
        gs_use_whole(batch, &inputs[i], arrival->inputs[i], inputs[i].view.element_bytes, buffer);
    }
}

static gs_chunk_places places_of(const gs_arrival *arrival) {
    return (gs_chunk_places){(const gs_chunk_place *)arrival->inputs[GS_DIRECTORY],
                             arrival->column->chunk_count, arrival->column->length};
}

gs_series gs_series_of(const gs_arrival *arrival) {
    const gs_table_column *column = arrival->column;
    const gs_chunk_places chunks = places_of(arrival);
    return (gs_series){
        .layout = column->layout,
        .length = column->length,
        .item_bytes =
            column->layout == GS_OFFSETS ? arrival->values.index_bytes : column->item_bytes,
        .values = arrival->values.data ? arrival->values.data : arrival->inputs[GS_VALUES],
        .validity = arrival->validity,
        .text = arrival->inputs[GS_TEXT],
        .text_bytes = arrival->text_bytes,
        .text_starts =
            column->layout == GS_VIEWS ? (const uint64_t *)(chunks.places + chunks.count) : NULL,
    };
}

static cudaError_t join_values(const gs_arrival *arrival, gs_alarm alarm, cudaStream_t stream) {
    const gs_series series = gs_series_of(arrival);
    const gs_indices uploaded = {arrival->inputs[GS_VALUES], arrival->column->item_bytes};
    switch (series.layout) {
    case GS_BITS:
        return gs_launch_join_bits(series.values, uploaded.data, places_of(arrival), false, stream);
    case GS_OFFSETS:
        return gs_launch_join_offsets(arrival->values, uploaded, places_of(arrival), alarm, stream);
    case GS_VIEWS:
        return gs_launch_join_views(&series, places_of(arrival), alarm, stream);
    default:
        return cudaSuccess;
    }
}

gs_status gs_join_chunks(const gs_arrival *arrival, gs_alarm alarm, cudaStream_t stream) {
    if (arrival->validity) {
        GS_TRY(gs_cuda(gs_launch_join_bits(arrival->validity, arrival->inputs[GS_VALIDITY],
                                           places_of(arrival), true, stream),
                       "start joining chunks"));
    }
    return gs_cuda(join_values(arrival, alarm, stream), "start joining chunks");
}
