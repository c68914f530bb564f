// The part of cuFFT's binary interface that is used, which versions 11 and 12 share. Its header
// comes only with the library itself.
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

// Results.
enum {
    GS_CUFFT_SUCCESS = 0,
    GS_CUFFT_ALLOC_FAILED = 2,
    GS_CUFFT_INTERNAL_ERROR = 5,
    GS_CUFFT_INVALID_SIZE = 8,
    GS_CUFFT_NOT_SUPPORTED = 16,
};

// Directions.
enum { GS_CUFFT_FORWARD = -1, GS_CUFFT_INVERSE = 1 };

typedef int gs_cufft_get_version(int *version);
typedef int gs_cufft_create(int *plan);
typedef int gs_cufft_destroy(int plan);
typedef int gs_cufft_set_auto_allocation(int plan, int allocates);
// cufftXtGetSizeMany has this signature too.
typedef int gs_cufft_make_plan(int plan, int rank, long long *lengths, long long *input_embedding,
                               long long input_stride, long long input_distance,
                               cudaDataType input_type, long long *output_embedding,
                               long long output_stride, long long output_distance,
                               cudaDataType output_type, long long count, size_t *work_bytes,
                               cudaDataType execution_type);
typedef int gs_cufft_set_stream(int plan, cudaStream_t stream);
typedef int gs_cufft_set_work_area(int plan, void *work_area);
typedef int gs_cufft_execute(int plan, void *input, void *output, int direction);
