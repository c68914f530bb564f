// The stand-in's products. Its "split" is a copy, and it flags every third patch.
#include "tests/standin/standin.h"

#include <stdint.h>

#include "kernels/gemm/split.h"

typedef enum { EVERY_PATCH, FLAGGED_PATCHES, OTHER_PATCHES } patches;

typedef struct {
    gs_product product;
    patches wanted;
    gs_patch_flags *flags;
    float *splits[2];
} launch;

static float *at(const gs_product *product, const gs_matrices *matrices, size_t batch, size_t row,
                 size_t column) {
    ptrdiff_t offset =
        (ptrdiff_t)row * matrices->row_stride + (ptrdiff_t)column * matrices->column_stride;
    for (int dim = GS_BATCH_DIMS; dim-- > 0; batch /= product->batch_shape[dim]) {
        offset += (ptrdiff_t)(batch % product->batch_shape[dim]) * matrices->batch_strides[dim];
    }
    return matrices->data + offset;
}

static float sum_for(const launch *job, size_t batch, size_t row, size_t column) {
    const gs_product *p = &job->product;
    if (p->k == 0) {
        return 0;
    }
    const bool is_split = job->wanted == OTHER_PATCHES;
    const float *a =
        is_split ? job->splits[0] + (batch * p->m + row) * p->k : at(p, &p->a, batch, row, 0);
    const float *b =
        is_split ? job->splits[1] + (batch * p->n + column) * p->k : at(p, &p->b, batch, column, 0);
    double sum = 0;
    for (ptrdiff_t k = 0; k < (ptrdiff_t)p->k; k++) {
        sum += (double)a[is_split ? k : k * p->a.column_stride] *
               b[is_split ? k : k * p->b.column_stride];
    }
    return (float)sum;
}

static void store(const gs_product *p, const gs_matrices *result, const gs_matrices *c,
                  size_t batch, size_t row, size_t column, float sum) {
    const float addend = p->beta == 0 ? 0 : p->beta * *at(p, c, batch, row, column);
    *at(p, result, batch, row, column) = p->alpha * sum + addend;
}

static void run_product(const void *argument) {
    const launch *job = argument;
    const gs_product *p = &job->product;
    for (size_t i = 0; i < gs_product_count(p) * p->m * p->n; i++) {
        const size_t batch = i / p->n / p->m;
        const size_t down = i / p->n % p->m;
        const size_t across = i % p->n;
        const size_t tile =
            (batch * gs_tiles_along(p->m) + down / GS_TILE_SIDE) * gs_tiles_along(p->n) +
            across / GS_TILE_SIDE;
        if (job->wanted == OTHER_PATCHES) {
            job->flags[tile] = UINT64_C(0x4924924924924924) >> tile % 3;
        }
        const bool is_wanted =
            job->wanted == EVERY_PATCH ||
            gs_is_flagged(job->flags[tile], (int)(down % GS_TILE_SIDE),
                          (int)(across % GS_TILE_SIDE)) == (job->wanted == FLAGGED_PATCHES);
        if (!is_wanted || (p->mirroring == GS_ON_DIAGONAL && across > down)) {
            continue;
        }
        const float sum = sum_for(job, batch, down, across);
        store(p, &p->result, &p->c, batch, down, across, sum);
        if (p->mirroring == GS_OFF_DIAGONAL || (p->mirroring == GS_ON_DIAGONAL && across < down)) {
            store(p, &p->mirror_result, &p->mirror_c, batch, across, down, sum);
        }
    }
}

static void run_split(const void *argument) {
    const launch *job = argument;
    const gs_product *p = &job->product;
    for (int side = 0; side < 2; side++) {
        const size_t rows = side ? p->n : p->m;
        for (size_t i = 0; job->splits[side] && i < gs_product_count(p) * rows * p->k; i++) {
            job->splits[side][i] =
                *at(p, side ? &p->b : &p->a, i / p->k / rows, i / p->k % rows, i % p->k);
        }
    }
}

static cudaError_t start(cudaStream_t stream, void (*run)(const void *), launch job) {
    standin_require_device_memory(job.product.result.data, sizeof(float));
    return standin_enqueue(stream, run, &job, sizeof job);
}

cudaError_t gs_launch_fma_product(const gs_product *product, gs_fma_choice choice, void *scratch,
                                  cudaStream_t stream) {
    if (choice.slice_count > 1) {
        standin_require_device_memory(scratch, gs_fma_scratch_bytes(product, choice));
    }
    return start(stream, run_product, (launch){.product = *product});
}

cudaError_t gs_launch_fma_patches(const gs_product *product, const gs_patch_flags *flags,
                                  cudaStream_t stream) {
    return start(stream, run_product,
                 (launch){*product, FLAGGED_PATCHES, (gs_patch_flags *)flags, {0}});
}

bool gs_split_is_built(void) {
    return true;
}

cudaError_t gs_launch_split(void *split_a, void *split_b, const gs_product *product,
                            cudaStream_t stream) {
    return start(stream, run_split, (launch){.product = *product, .splits = {split_a, split_b}});
}

// NOLINTNEXTLINE(readability-non-const-parameter): the queued work writes to it.
cudaError_t gs_launch_split_product(const gs_product *product, const void *split_a,
                                    const void *split_b, gs_patch_flags *flags,
                                    cudaStream_t stream) {
    standin_require_device_memory(
        split_a, gs_split_bytes(gs_product_count(product), product->m, product->k));
    standin_require_device_memory(
        split_b, gs_split_bytes(gs_product_count(product), product->n, product->k));
    return start(stream, run_product,
                 (launch){*product, OTHER_PATCHES, flags, {(float *)split_a, (float *)split_b}});
}
