// matmul and sgemm. Each batch is a panel of the plan. An operand's panel moves only when it
// differs from the one before, and a result moves only once all its terms have been added.
#include <stdlib.h>
#include <string.h>

#include "csrc/ops/gemm/plan.h"
#include "csrc/ops/operations.h"
#include "kernels/gemm/split.h"
#include "kernels/search/conversion.h"

// A panel on its way through the buffers.
typedef struct {
    gs_panel panel;
    bool is_new[GS_ROLE_COUNT]; // If not, the operand is where the panel before had it.
    size_t buffers[GS_ROLE_COUNT];
} stage;

typedef struct {
    gs_gemm_problem problem;
    gs_gemm_plan plan;
    stage stages[2]; // By the parity of the batch.
    gs_product last; // The latest split product, whose halves of b the next may reuse.
} gemm_state;

static gs_status prepare(gs_request *request, void **state) {
    gemm_state *gemm = *state = malloc(sizeof *gemm);
    if (!gemm) {
        return gs_fail_to_allocate();
    }
    const gs_gemm_options *options = request->options;
    gs_gemm_problem *problem = &gemm->problem;
    problem->alpha = (float)options->alpha;
    problem->beta = (float)options->beta;
    problem->may_split = options->may_split;
    gemm->last = (gs_product){0};
    bool matches = request->input_count == GS_RESULT && request->result_count == 1;
    for (int role = 0; matches && role < GS_ROLE_COUNT; role++) {
        const gs_operand *source =
            &request->operands[role == GS_C && problem->beta == 0 ? GS_RESULT : role];
        problem->sources[role] = source;
        problem->operands[role] = source->view;
        matches = gs_is_float32(source) ||
                  (role != GS_RESULT && source->has_codec && source->item_bytes < sizeof(float));
    }
    if (matches && !gs_has_elements(problem->sources[GS_RESULT])) {
        return GS_OK;
    }
    if (!matches || !gs_arrange_gemm(problem)) {
        return gs_fail(GS_INVALID, "the operands of a product do not match");
    }
    if (gs_batch_ndim(problem) > GS_BATCH_DIMS && gs_gemm_overwrites_input(problem)) {
        return gs_fail(GS_INVALID,
                       "with a batch of so many axes, out must not share memory with an operand");
    }
    return gs_card_speeds_of(request->device, &problem->card);
}

// Ctrl-C waits for one panel at most.
static gs_plan summary_of(const gs_gemm_plan *plan) {
    return (gs_plan){.algorithm = gs_gemm_method_name(plan->method),
                     .workspace_bytes = plan->workspace_bytes,
                     .batch_count = gs_computed_panel_count(plan),
                     .batches_in_flight = 1};
}

static void plan(void *state, gs_plan *plan) {
    gemm_state *gemm = state;
    if (gs_has_elements(gemm->problem.sources[GS_RESULT])) {
        gs_plan_gemm(&gemm->plan, &gemm->problem);
        *plan = summary_of(&gemm->plan);
    }
}

static bool shrink(void *state, gs_plan *plan) {
    gemm_state *gemm = state;
    const bool has_shrunk = gs_shrink_gemm(&gemm->plan);
    *plan = summary_of(&gemm->plan);
    return has_shrunk;
}

static gs_part *part_for(const gs_batch *batch, gs_gemm_role role) {
    const gemm_state *gemm = batch->state;
    return &batch->parts[gemm->problem.sources[role] - batch->request->operands];
}

static bool is_same(const gs_view *a, const gs_view *b) {
    return a->data == b->data && !memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape);
}

static void find(gs_batch *batch) {
    gemm_state *gemm = batch->state;
    gs_gemm_plan *plan = &gemm->plan;
    stage *next = &gemm->stages[batch->number % 2];
    const bool is_first = batch->number == 0;
    const stage *before = &gemm->stages[(batch->number + 1) % 2];
    size_t index = is_first ? 0 : before->panel.index + 1;
    while (gs_mirror_index(plan, index) < index) {
        index++;
    }
    // A new result had no memory yet when the problem was arranged.
    gemm->problem.operands[GS_RESULT].data = gemm->problem.sources[GS_RESULT]->view.data;
    if (gemm->problem.beta == 0) {
        gemm->problem.operands[GS_C].data = gemm->problem.operands[GS_RESULT].data;
    }
    gs_find_panel(&next->panel, plan, index);

    for (gs_gemm_role role = 0; role < GS_ROLE_COUNT; role++) {
        const gs_view *view = &next->panel.operands[role];
        const size_t count = plan->buffers[role].count;
        next->is_new[role] =
            is_first ||
            (role <= GS_B ? !is_same(view, &before->panel.operands[role]) : next->panel.is_first);
        if (count > 0) {
            next->buffers[role] =
                is_first ? 0 : (before->buffers[role] + next->is_new[role]) % count;
            gs_part *part = part_for(batch, role);
            gs_use_buffer(batch, part, view, &plan->buffers[role].each[next->buffers[role]],
                          view->element_bytes);
            part->moves = role == GS_RESULT ? next->panel.is_last : next->is_new[role];
        }
    }
}

// The product of the transposes, if that makes the tiles' stores contiguous.
static bool should_transpose(const gs_gemm_plan *plan) {
    const gs_view *result = &plan->problem->operands[GS_RESULT];
    const ptrdiff_t *strides = result->strides + result->ndim - 2;
    return (plan->method.splits || plan->method.fma.kernel != GS_THIN) &&
           gs_magnitude(strides[0]) < gs_magnitude(strides[1]);
}

static gs_matrices transposed(gs_matrices matrices) {
    const ptrdiff_t row_stride = matrices.row_stride;
    matrices.row_stride = matrices.column_stride;
    matrices.column_stride = row_stride;
    return matrices;
}

static gs_status multiply(gemm_state *gemm, const gs_batch *batch, const gs_panel *staged,
                          bool is_b_new) {
    const gs_gemm_plan *plan = &gemm->plan;
    cudaStream_t stream = batch->stream;
    const gs_product given = gs_product_of(plan, staged);
    gs_product product = given;
    const bool transposes = should_transpose(plan);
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
            plan->method.fma.slice_count > 1 ? batch->workspace + plan->scratch_offset : NULL;
        return gs_cuda(gs_launch_fma_product(&product, plan->method.fma, scratch, stream),
                       "start a product");
    }

    void *flags = batch->workspace + plan->scratch_offset;
    const bool is_a_b = given.mirroring == GS_ON_DIAGONAL;
    char *splits[] = {batch->workspace + plan->split_offsets[is_a_b ? GS_B : GS_A],
                      batch->workspace + plan->split_offsets[GS_B]};
    const bool has_b = !is_b_new && given.n == gemm->last.n && given.k == gemm->last.k &&
                       gs_product_count(&given) == gs_product_count(&gemm->last);
    gemm->last = given;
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

// Leaves `view`, which is packed in some order, as float32 in the same order.
static gs_status widen(const gs_batch *batch, gs_gemm_role role, gs_view *view, bool is_new) {
    const gemm_state *gemm = batch->state;
    const gs_conversion conversion = {
        .to_codec = gs_make_codec(GS_KEY_FLOAT, sizeof(float), false),
        .from_codec = gemm->problem.sources[role]->codec,
        .to = batch->workspace + gemm->plan.buffers[role].widened_offset,
        .from = view->data,
        .count = gs_view_size(view),
    };
    view->element_bytes = sizeof(float);
    *view = gs_view_packed_in_memory_order(view, conversion.to);
    return is_new ? gs_cuda(gs_launch_conversion(&conversion, batch->stream), "start a conversion")
                  : GS_OK;
}

static gs_status launch(gs_batch *batch) {
    gemm_state *gemm = batch->state;
    const stage *current = &gemm->stages[batch->number % 2];
    gs_panel staged = current->panel;
    for (gs_gemm_role role = 0; role < GS_ROLE_COUNT; role++) {
        if (gemm->plan.buffers[role].count > 0) {
            staged.operands[role] = part_for(batch, role)->staged;
            GS_TRY(gs_is_float32(gemm->problem.sources[role])
                       ? GS_OK
                       : widen(batch, role, &staged.operands[role], current->is_new[role]));
        }
    }
    return multiply(gemm, batch, &staged, current->is_new[GS_B]);
}

static const gs_option option_list[] = {
    GS_OPTION(gs_gemm_options, alpha, GS_REAL),
    GS_OPTION(gs_gemm_options, beta, GS_REAL),
    GS_OPTION(gs_gemm_options, may_split, GS_FLAG),
    {0},
};

const gs_operation gs_gemm_operation = {
    .name = "gemm",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .options = option_list,
    .options_bytes = sizeof(gs_gemm_options),
};
