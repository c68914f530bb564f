// Weighted quantiles, which NumPy defines by the method "inverted_cdf" alone: the first key, in
// sorted order, at which the running sum of the weights reaches a fraction of their total.
#pragma once

#include "kernels/select/quantiles.h"

GS_BEGIN_C

typedef struct {
    size_t row_count;
    size_t row_length;
    const void *sorted_keys;
    double *sums; // The running sums of the weights, in the keys' order. Omitted keys weigh 0.
} gs_weighted_rows;

GS_INLINE bool gs_reaches(const gs_quantiles *quantiles, size_t number, double sum, double total) {
    const double share = gs_round_to(sum / total, quantiles->fraction_bytes);
    return share > 0 && share >= quantiles->fractions[number];
}

// Computes and stores quantile `number` of row `row`.
GS_INLINE void gs_read_weighted_quantile(const gs_quantiles *quantiles,
                                         const gs_weighted_rows *rows, size_t row, size_t number) {
    const gs_codec *codec = &quantiles->codec;
    const size_t row_length = rows->row_length;
    const char *keys = (const char *)rows->sorted_keys + row * row_length * codec->key_bytes;
    const double *sums = rows->sums + row * row_length;
    const double total = sums[row_length - 1];
    const size_t length = gs_count_present(codec, keys, row_length);
    if ((total <= 0 || !isfinite(total)) && (length > 0 || !quantiles->omits_missing)) {
        gs_report_on_quantiles(quantiles, GS_WEIGHTS_HAVE_NO_TOTAL);
    }
    gs_spot spot = {0, false, 0, sizeof(double)};
    for (size_t end = row_length - 1; spot.place < end;) {
        const size_t middle = (spot.place + end) / 2;
        if (gs_reaches(quantiles, number, sums[middle], total)) {
            end = middle;
        } else {
            spot.place = middle + 1;
        }
    }
    const uint64_t key = gs_load_word(keys, spot.place, codec->key_bytes);
    const gs_neighbours found = {key, key, row_length - length};
    gs_store_quantile(quantiles, row * quantiles->count + number, row_length, spot, found);
}

typedef struct {
    gs_codec codec; // Of real numbers.
    const void *data;
    size_t row_stride; // In weights. It is 0 if all rows share theirs.
    gs_indices order;  // Each row's, as an argsort of its keys gives it.
} gs_weights;

// Fills `rows->sums`, and then reads the quantiles. `scratch` is that of the running sums.
cudaError_t gs_launch_weighted_quantiles(const gs_quantiles *quantiles,
                                         const gs_weighted_rows *rows, const gs_weights *weights,
                                         void *scratch, cudaStream_t stream);

GS_END_C
