// The stand-in's products. Its "split" is a copy, and it flags every third strip.
#include "tests/standin/standin.h"

#include <stdint.h>

#include "kernels/gemm/split.h"

typedef enum { EVERY_STRIP, FLAGGED_STRIPS, OTHER_STRIPS } strips;

typedef struct {
    gs_product product;
    strips wanted;
    uint8_t *flags;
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
    const bool is_split = job->wanted == OTHER_STRIPS;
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

static void run_product(const void *argument) {
    const launch *job = argument;
    const gs_product *p = &job->product;
    for (size_t i = 0; i < gs_product_count(p) * p->m * p->n; i++) {
        const size_t batch = i / p->n / p->m;
        const size_t row = i / p->n % p->m;
        const size_t column = i % p->n;
        const size_t tile =
            (batch * gs_tiles_along(p->m) + row / GS_TILE_SIDE) * gs_tiles_along(p->n) +
            column / GS_TILE_SIDE;
        const size_t strip = tile * sizeof(gs_strip_flags) + row % GS_TILE_SIDE / GS_STRIP_ROWS;
        if (job->wanted == OTHER_STRIPS) {
            job->flags[strip] = strip % 3 == 2;
        }
        if (job->wanted == EVERY_STRIP || job->flags[strip] == (job->wanted == FLAGGED_STRIPS)) {
            const float addend = p->beta == 0 ? 0 : p->beta * *at(p, &p->c, batch, row, column);
            *at(p, &p->result, batch, row, column) =
                p->alpha * sum_for(job, batch, row, column) + addend;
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

cudaError_t gs_launch_fma_strips(const gs_product *product, const gs_strip_flags *flags,
                                 cudaStream_t stream) {
    return start(stream, run_product, (launch){*product, FLAGGED_STRIPS, (uint8_t *)flags, {0}});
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
                                    const void *split_b, gs_strip_flags *flags,
                                    cudaStream_t stream) {
    standin_require_device_memory(
        split_a, gs_split_bytes(gs_product_count(product), product->m, product->k));
    standin_require_device_memory(
        split_b, gs_split_bytes(gs_product_count(product), product->n, product->k));
    return start(
        stream, run_product,
        (launch){*product, OTHER_STRIPS, (uint8_t *)flags, {(float *)split_a, (float *)split_b}});
}
