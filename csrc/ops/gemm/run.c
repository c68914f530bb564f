#include "csrc/ops/gemm/run.h"

#include <string.h>

#include "kernels/gemm/split.h"
#include "kernels/move/copy.h"

// A panel on its way through the buffers.
typedef struct {
    gs_panel home;
    gs_panel staged;
    bool is_new[GS_OPERAND_COUNT]; // If not, it is where the panel before had it.
    size_t buffers[GS_OPERAND_COUNT];
    gs_ticket upload;
} stage;

typedef struct {
    gs_gemm_task *task;
    gs_gemm_plan plan;
    char *workspace;
    gs_product last; // The latest that was split.
    gs_ticket last_uses[GS_OPERAND_COUNT][GS_MAX_LANES];
} gemm_job;

// If so, Ctrl-C waits: half of an update would leave neither the old c nor the new.
static bool is_in_place(const gs_gemm_request *request) {
    return !request->is_result_new && request->beta != 0;
}

static bool is_same(const gs_view *a, const gs_view *b) {
    return a->data == b->data && !memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape);
}

// `before` is NULL for the first.
static void assign_buffers(const gemm_job *job, stage *next, const stage *before, size_t index) {
    gs_find_panel(&next->home, &job->plan, index);
    next->staged = next->home;
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++) {
        const gs_view *view = &next->home.operands[operand];
        const size_t count = job->plan.buffers[operand].count;
        const bool is_input = operand <= GS_B;
        next->is_new[operand] =
            !before ||
            (is_input ? !is_same(view, &before->home.operands[operand]) : next->home.is_first);
        next->buffers[operand] =
            before && count > 0 ? (before->buffers[operand] + next->is_new[operand]) % count : 0;
        if (count > 0) {
            char *data =
                job->workspace + job->plan.buffers[operand].offsets[next->buffers[operand]];
            next->staged.operands[operand] = gs_view_packed_in_memory_order(view, data);
        }
    }
}

static bool must_bring(const gemm_job *job, const stage *next, gs_operand operand) {
    return next->is_new[operand] && job->plan.buffers[operand].count > 0;
}

// The product of the transposes, if that makes the tiles' stores contiguous.
static bool should_transpose(const gemm_job *job) {
    const gs_view *result = &job->task->request.operands[GS_RESULT];
    const ptrdiff_t *strides = result->strides + result->ndim - 2;
    return (job->plan.method.splits || job->plan.method.fma.kernel != GS_THIN) &&
           gs_magnitude(strides[0]) < gs_magnitude(strides[1]);
}

static gs_matrices transposed(gs_matrices matrices) {
    const ptrdiff_t row_stride = matrices.row_stride;
    matrices.row_stride = matrices.column_stride;
    matrices.column_stride = row_stride;
    return matrices;
}

static gs_status multiply(gemm_job *job, const stage *current, cudaStream_t stream) {
    const gs_gemm_plan *plan = &job->plan;
    const gs_product given = gs_product_of(plan, &current->staged);
    gs_product product = given;
    const bool transposes = should_transpose(job);
    if (transposes) {
        product.m = given.n;
        product.n = given.m;
        product.a = given.b;
        product.b = given.a;
        product.c = transposed(given.c);
        product.result = transposed(given.result);
        product.mirror_c = transposed(given.mirror_c);
        product.mirror_result = transposed(given.mirror_result);
    }
    if (!plan->method.splits) {
        void *scratch =
            plan->method.fma.slice_count > 1 ? job->workspace + plan->scratch_offset : NULL;
        return gs_cuda(gs_launch_fma_product(&product, plan->method.fma, scratch, stream),
                       "start a product");
    }

    void *flags = job->workspace + plan->scratch_offset;
    const bool is_a_b = given.mirroring == GS_ON_DIAGONAL;
    char *splits[] = {job->workspace + plan->split_offsets[is_a_b ? GS_B : GS_A],
                      job->workspace + plan->split_offsets[GS_B]};
    const bool has_b = !current->is_new[GS_B] && given.n == job->last.n && given.k == job->last.k &&
                       gs_product_count(&given) == gs_product_count(&job->last);
    job->last = given;
    cudaError_t error =
        gs_launch_split(splits[GS_A], has_b || is_a_b ? NULL : splits[GS_B], &given, stream);
    if (error == cudaSuccess) {
        error = gs_launch_split_product(&product, splits[transposes], splits[!transposes], flags,
                                        stream);
    }
    if (error == cudaSuccess) {
        error = gs_launch_fma_patches(&product, flags, stream);
    }
    return gs_cuda(error, "start a product");
}

// Uploads wait until the buffers that the panel takes over are free.
static gs_status start_uploads(gemm_job *job, gs_pipeline *pipeline, stage *next) {
    next->upload = 0;
    for (gs_operand operand = GS_RESULT; operand-- > 0;) {
        if (must_bring(job, next, operand)) {
            const gs_view host = gs_view_in_memory_order(&next->home.operands[operand]);
            GS_TRY(gs_pipeline_upload(pipeline, &host, next->staged.operands[operand].data,
                                      job->last_uses[operand][next->buffers[operand]],
                                      &next->upload));
        }
    }
    return GS_OK;
}

static gs_status finish(gemm_job *job, gs_pipeline *pipeline, const stage *current) {
    char *result = current->staged.operands[GS_RESULT].data;
    if (current->is_new[GS_RESULT]) {
        GS_TRY(gs_pipeline_await_download(pipeline,
                                          job->last_uses[GS_RESULT][current->buffers[GS_RESULT]]));
    }
    GS_TRY(gs_pipeline_await(pipeline, current->upload));
    GS_TRY(multiply(job, current, gs_pipeline_stream(pipeline)));
    const gs_view host = gs_view_in_memory_order(&current->home.operands[GS_RESULT]);
    gs_ticket done = 0;
    GS_TRY(current->home.is_last
               ? gs_pipeline_download(pipeline, &host, result, sizeof(float), &done)
               : gs_pipeline_mark(pipeline, result, &done));
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++) {
        job->last_uses[operand][current->buffers[operand]] = done;
    }
    return GS_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the job writes to it.
static gs_status queue_on_pipeline(void *argument, gs_pipeline *pipeline, char *workspace) {
    gemm_job *job = argument;
    const gs_gemm_request *request = &job->task->request;
    job->workspace = workspace;
    if (request->is_result_new) {
        gs_pipeline_expect(pipeline, &request->operands[GS_RESULT]);
    } else if (is_in_place(request)) {
        gs_pipeline_write_in_place(pipeline);
    }
    // With a lane to spare, the next panel's uploads are queued before this one's product.
    const size_t lead = job->plan.lane_count > 1 ? 1 : 0;
    const size_t count = gs_panel_count(&job->plan);
    stage stages[2];
    for (size_t index = 0, next = 0; index < count; index++) {
        gs_pipeline_count_batches(pipeline, index, count);
        for (; next <= index + lead && next < count; next++) {
            assign_buffers(job, &stages[next % 2], next > 0 ? &stages[(next - 1) % 2] : NULL, next);
            GS_TRY(start_uploads(job, pipeline, &stages[next % 2]));
        }
        GS_TRY(finish(job, pipeline, &stages[index % 2]));
    }
    return GS_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the job writes to it.
static gs_status queue_on_stream(void *argument, gs_call *call, char *workspace) {
    gemm_job *job = argument;
    gs_gemm_request *request = &job->task->request;
    cudaStream_t stream = job->task->streams[GS_A];
    job->workspace = workspace;
    if (request->is_result_new) {
        request->operands[GS_RESULT].data = call->results[0]->data;
    }
    for (gs_operand operand = GS_B; operand < GS_OPERAND_COUNT; operand++) {
        GS_TRY(gs_await_stream(job->task->streams[operand], stream));
    }
    double next_check = 0;
    stage stages[2];
    const stage *before = NULL;
    for (size_t index = 0; index < gs_panel_count(&job->plan); index++) {
        if (gs_mirror_index(&job->plan, index) < index) {
            continue;
        }
        stage *current = &stages[before == stages];
        if (index > 0 && !is_in_place(request)) {
            GS_TRY(gs_call_catch_up(call, stream, &next_check));
        }
        assign_buffers(job, current, before, index);
        before = current;
        const gs_view *home = current->home.operands;
        const gs_view *staged = current->staged.operands;
        for (gs_operand operand = 0; operand < GS_RESULT; operand++) {
            if (must_bring(job, current, operand)) {
                GS_TRY(gs_copy_view(&staged[operand], &home[operand], stream));
            }
        }
        GS_TRY(multiply(job, current, stream));
        if (current->home.is_last && job->plan.buffers[GS_RESULT].count > 0) {
            GS_TRY(gs_copy_view(&home[GS_RESULT], &staged[GS_RESULT], stream));
        }
    }
    return GS_OK;
}

gs_status gs_gemm_run(gs_gemm_task *task, size_t budget_bytes, gs_call *call) {
    gemm_job job = {.task = task};
    gs_plan_gemm(&job.plan, &task->request, budget_bytes);
    const char *name = "gpusort.matmul";
    const size_t bytes = job.plan.device_bytes;
    if (!task->request.is_resident) {
        return gs_call_run(call, &(gs_operation){name, bytes, queue_on_pipeline, &job, NULL});
    }
    return gs_call_run_resident(call, &(gs_resident_operation){name, bytes, task->streams[GS_A],
                                                               queue_on_stream, &job, NULL});
}
