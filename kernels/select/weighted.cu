// Weighted quantiles of rows whose keys have been sorted: the weights follow their keys, are
// summed, and are then searched once for each quantile.
#include "kernels/select/weighted.h"

#include "kernels/select/running_sums.h"
#include "kernels/transform.cuh"

namespace gs::select {
namespace {

struct SortedWeight {
    gs_quantiles quantiles;
    gs_weights weights;
    const void *sorted_keys;
    Divisor row_length;

    __device__ double operator()(size_t i) const {
        const size_t source =
            row_length.divide(i).quotient * weights.row_stride + gs_load_index(weights.order, i);
        const double weight = gs_real_value(
            &weights.codec, gs_load_word(weights.data, source, weights.codec.key_bytes));
        if (weight < 0) {
            gs_report_on_quantiles(&quantiles, GS_WEIGHT_IS_NEGATIVE);
        }
        const bool is_omitted =
            quantiles.omits_missing && gs_is_missing_at(&quantiles.codec, sorted_keys, i);
        return is_omitted || weight <= 0 ? 0 : weight;
    }
};

__global__ void read_weighted_quantiles(const __grid_constant__ gs_quantiles quantiles,
                                        const __grid_constant__ gs_weighted_rows rows,
                                        Divisor per_row) {
    const auto [row, number] = per_row.divide(grid_thread());
    if (row < rows.row_count) {
        gs_read_weighted_quantile(&quantiles, &rows, row, number);
    }
}

} // namespace
} // namespace gs::select

cudaError_t gs_launch_weighted_quantiles(const gs_quantiles *quantiles,
                                         const gs_weighted_rows *rows, const gs_weights *weights,
                                         void *scratch, cudaStream_t stream) {
    using namespace gs;
    const select::SortedWeight weight{*quantiles, *weights, rows->sorted_keys,
                                      Divisor(rows->row_length)};
    GS_CUDA_TRY(transform(rows->sums, rows->row_count * rows->row_length, weight, stream));
    const gs_running_sums sums{rows->sums, rows->row_count, rows->row_length, scratch};
    GS_CUDA_TRY(gs_launch_running_sums(&sums, stream));
    return launch_threads(select::read_weighted_quantiles, rows->row_count * quantiles->count,
                          stream, *quantiles, *rows, Divisor(quantiles->count));
}
