// The two kernels for quantiles. One finds each quantile by a selection of its own, which is faster
// for a few quantiles of long rows. The other reads quantiles from rows that are already sorted.
#include "kernels/indexing.cuh"
#include "kernels/select/find.cuh"

namespace gs::select {
namespace {

template <typename Key>
__global__ void __launch_bounds__(threads, compiled_architecture.select_blocks)
    select_quantiles(const __grid_constant__ gs_selection selection,
                     const __grid_constant__ gs_quantiles quantiles, uint32_t team_size) {
    __shared__ SharedStorage<Key> storage;
    Team<Key> team(team_size, selection.scratch, storage);
    const uint32_t search = blockIdx.x / team_size;
    const uint32_t row = search / static_cast<uint32_t>(quantiles.count);
    const uint32_t number = search % static_cast<uint32_t>(quantiles.count);
    const float fraction =
        gs_is_median(&quantiles) ? 0.5F : static_cast<float>(quantiles.fractions[number]);

    size_t missing_count = 0;
    const auto spot = [&] {
        return gs_spot_of(&quantiles, number, selection.row_length - missing_count);
    };
    const Census<Key> census = find<Key, true>(selection, row, fraction, team, [&](size_t count) {
        missing_count = team.pass_count == 1 ? count : missing_count;
        return spot().place;
    });
    if (team.member == 0 && threadIdx.x == 0) {
        const gs_spot found = spot();
        const bool is_next_above = found.place + 1 == census.below + census.inside &&
                                   found.place + 1 < selection.row_length - missing_count;
        const Key next = is_next_above ? census.successor : census.least;
        gs_store_quantile(&quantiles, search, selection.row_length, found,
                          {gs_decode(&selection.codec, census.least, sizeof(Key)),
                           gs_decode(&selection.codec, next, sizeof(Key)), missing_count});
    }
}

__global__ void read_quantiles(const __grid_constant__ gs_quantiles quantiles, const void *rows,
                               size_t row_count, size_t row_length, Divisor per_row) {
    const auto [row, number] = per_row.divide(grid_thread());
    if (row < row_count) {
        gs_read_quantile(&quantiles, rows, row_length, row, number);
    }
}

} // namespace
} // namespace gs::select

cudaError_t gs_launch_select_quantiles(const gs_selection *selection, const gs_quantiles *quantiles,
                                       cudaStream_t stream) {
    using namespace gs::select;
    return launch_teams(selection->codec.key_bytes == 4 ? select_quantiles<uint32_t>
                                                        : select_quantiles<uint64_t>,
                        *selection, *quantiles, selection->row_count * quantiles->count, stream);
}

cudaError_t gs_launch_read_quantiles(const gs_quantiles *quantiles, const void *sorted_rows,
                                     size_t row_count, size_t row_length, cudaStream_t stream) {
    return gs::launch_threads(gs::select::read_quantiles, row_count * quantiles->count, stream,
                              *quantiles, sorted_rows, row_count, row_length,
                              gs::Divisor(quantiles->count));
}
