#include "kernels/tables/keys.h"

#include "kernels/tables/series.cuh"
#include "kernels/transform.cuh"

namespace gs {
namespace {

struct PlaceOfLabel {
    gs_table_key key;
    gs_alarm alarm;

    __device__ uint32_t operator()(size_t row) const {
        const int32_t rank = gs_label_rank(&key, row);
        if (rank == GS_NO_RANK) {
            raise_alarm(alarm);
        }
        return gs_label_place(&key, rank);
    }
};

struct FlagOfNull {
    gs_table_key key;

    __device__ uint8_t operator()(size_t row) const {
        const gs_series &series = key.series;
        if (!gs_is_valid(&series, row)) {
            const size_t bytes = series.item_bytes % word_bytes == 0 ? word_bytes : 1;
            const uint64_t missing = key.codec.kind == GS_KEY_TIME ? gs_sign_bit(8) : UINT64_MAX;
            const uint64_t filler = key.missing_is_null ? missing : 0;
            const size_t count = series.item_bytes / bytes;
            for (size_t i = 0; i < count; i++) {
                gs_store_word(series.values, row * count + i, bytes, filler);
            }
        }
        return gs_is_null_key(&key, row) != key.nulls_first;
    }
};

} // namespace
} // namespace gs

cudaError_t gs_launch_place_labels(uint32_t *places, const gs_table_key *key, gs_alarm alarm,
                                   cudaStream_t stream) {
    return gs::transform(places, key->series.length, gs::PlaceOfLabel{*key, alarm}, stream);
}

cudaError_t gs_launch_flag_nulls(uint8_t *flags, const gs_table_key *key, cudaStream_t stream) {
    return gs::transform(flags, key->series.length, gs::FlagOfNull{*key}, stream);
}
