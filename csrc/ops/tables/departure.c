#include "csrc/ops/tables/departure.h"

#include "csrc/ops/tables/arrival.h"

static size_t bytes_of(const gs_operand *result) {
    return result->is_given ? gs_view_bytes(&result->view) : 0;
}

static size_t value_bytes(const gs_table_column *column, const gs_operand *values, size_t count,
                          size_t skipped_bits) {
    if (column->layout == GS_OFFSETS) {
        return (count + 1) * (values->item_bytes == 4 ? 4 : 8);
    }
    return column->layout == GS_BITS ? gs_bit_bytes(skipped_bits + count)
                                     : count * column->item_bytes;
}

bool gs_results_match(const gs_table_column *column, const gs_operand *inputs,
                      const gs_operand *results, size_t count, size_t skipped_bits) {
    const gs_operand *values = &results[GS_VALUES];
    const gs_operand *validity = &results[GS_VALIDITY];
    if (!values->is_given) {
        return !validity->is_given && !results[GS_TEXT].is_given;
    }
    return bytes_of(values) == value_bytes(column, values, count, skipped_bits) &&
           (!validity->is_given || (inputs[GS_VALIDITY].is_given &&
                                    bytes_of(validity) == gs_bit_bytes(skipped_bits + count))) &&
           (!results[GS_TEXT].is_given || column->layout == GS_OFFSETS);
}

gs_departure gs_lay_out_departure(const gs_table_column *column, const gs_operand *results,
                                  size_t count, size_t skipped_bits, size_t text_origin,
                                  gs_arena *arena) {
    gs_departure departure = {.operands = results,
                              .text_origin = text_origin,
                              .text_bytes = bytes_of(&results[GS_TEXT]),
                              .skipped_bits = skipped_bits};
    size_t bytes[GS_COLUMN_RESULTS] = {bytes_of(&results[GS_VALUES]),
                                       bytes_of(&results[GS_VALIDITY]), departure.text_bytes};
    if (column->layout == GS_OFFSETS) {
        departure.offset_bytes = results[GS_VALUES].item_bytes;
        if (results[GS_TEXT].is_given) {
            departure.offset_bytes = gs_min(
                departure.offset_bytes, gs_offset_bytes_for(text_origin + departure.text_bytes));
        }
        bytes[GS_VALUES] = (count + 1) * departure.offset_bytes;
        departure.scratch = gs_arena_take(arena, gs_text_take_scratch_bytes(count));
    }
    // An arena rounds each buffer up, which leaves the kernels room to write whole words.
    for (size_t i = 0; i < GS_COLUMN_RESULTS; i++) {
        departure.results[i] = bytes[i] > 0 ? gs_arena_take(arena, bytes[i]) : NULL;
    }
    return departure;
}

void gs_use_departure(const gs_batch *batch, const gs_departure *departure, gs_buffer *buffer) {
    for (size_t i = 0; i < GS_COLUMN_RESULTS; i++) {
        const gs_operand *result = &departure->operands[i];
        const bool are_offsets = i == GS_VALUES && departure->offset_bytes > 0;
        gs_use_whole(batch, result, departure->results[i],
                     are_offsets ? departure->offset_bytes : result->view.element_bytes, buffer);
    }
}

gs_status gs_count_rows(gs_batch *batch, const gs_table_column *column, const gs_operand *results,
                        size_t count) {
    const size_t item_count = count + (column->layout == GS_OFFSETS ? 1 : 0);
    GS_TRY(gs_batch_count(batch, &results[GS_VALIDITY], gs_bit_bytes(count)));
    return gs_batch_count(batch, &results[GS_VALUES],
                          column->layout == GS_BITS ? gs_bit_bytes(count) : item_count);
}

static gs_text_take text_take_of(const gs_departure *departure, const gs_series *series,
                                 gs_taken_rows rows) {
    return (gs_text_take){
        .from = *series,
        .rows = rows,
        .offsets = {departure->results[GS_VALUES], departure->offset_bytes},
        .origin = departure->text_origin,
        .text = departure->results[GS_TEXT],
        .text_bytes = departure->text_bytes,
        .scratch = departure->scratch,
    };
}

gs_status gs_count_text(gs_batch *batch, const gs_departure *departure, const gs_series *series,
                        gs_taken_rows rows) {
    const gs_operand *text = &departure->operands[GS_TEXT];
    if (!gs_is_uncounted(text)) {
        return GS_OK;
    }
    const gs_text_take take = text_take_of(departure, series, rows);
    const uint64_t *total = NULL;
    uint64_t bytes = 0;
    GS_TRY(gs_cuda(gs_launch_measure_text(&take, &total, batch->stream), "start measuring text"));
    GS_TRY(gs_batch_fetch(batch, &bytes, total, sizeof bytes));
    // Only damaged offsets give more, and the take then raises its alarm.
    return gs_batch_count(batch, text, gs_min(bytes, departure->text_bytes));
}

static gs_status take_bits(const gs_departure *departure, size_t result, const void *from,
                           gs_taken_rows rows, cudaStream_t stream) {
    return gs_cuda(gs_launch_take_bits(departure->results[result], from, rows,
                                       departure->skipped_bits, stream),
                   "start taking bits");
}

gs_status gs_take_rows(const gs_departure *departure, const gs_series *series, gs_taken_rows rows,
                       gs_alarm alarm, cudaStream_t stream) {
    if (departure->results[GS_VALIDITY]) {
        GS_TRY(take_bits(departure, GS_VALIDITY, series->validity, rows, stream));
    }
    if (series->layout == GS_BITS) {
        return take_bits(departure, GS_VALUES, series->values, rows, stream);
    }
    if (series->layout != GS_OFFSETS) {
        return gs_queue_gather(gs_plain_gather(departure->results[GS_VALUES], series->values,
                                               rows.order, rows.count, series->item_bytes),
                               stream);
    }
    gs_text_take take = text_take_of(departure, series, rows);
    take.alarm = alarm;
    return gs_cuda(gs_launch_take_text(&take, stream), "start taking text");
}
