#include "csrc/engine/excerpts.h"

static bool lies_within(size_t first, size_t length, size_t bound) {
    return first <= bound && length <= bound - first;
}

static bool is_valid(const gs_excerpts *excerpts, size_t number, size_t row_length) {
    const gs_delivery *delivery = &excerpts->deliveries[number];
    bool fits = delivery->length > 0 &&
                lies_within(delivery->skipped, delivery->length, excerpts->kept_length) &&
                lies_within(delivery->destination, delivery->length, excerpts->result_length);
    const gs_slice *slices = gs_slices_of(excerpts, number);
    size_t reach = 0;
    for (size_t i = 0; i < excerpts->slice_count; reach = slices[i++].reach) {
        fits &= lies_within(slices[i].first, slices[i].reach - reach, excerpts->input_length);
    }
    return fits && reach == row_length;
}

bool gs_excerpts_are_valid(const gs_excerpts *excerpts, size_t row_length) {
    bool are_valid = row_length > 0;
    for (size_t number = 0; are_valid && number < excerpts->count; number++) {
        are_valid = is_valid(excerpts, number, row_length);
    }
    return are_valid;
}
