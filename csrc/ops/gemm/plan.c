#include "csrc/ops/gemm/plan.h"

#include <stdint.h>

#include "kernels/gemm/split.h"

// The more panels, the less of the first upload and of the last download is exposed.
#define PREFERRED_PANEL_COUNT 16
// With fewer rows, a panel would leave the GPU idle or waiting for b.
#define MIN_STREAMED_ROWS 512
// Cutting k changes the order of the sums, and makes b cross the link again and again. So it is cut
// only once it is this many times as long as a panel's sides.
#define DEPTH_TO_SIDE 16
// A panel this shallow takes little room beside its result, so k is cut no further.
#define MIN_CUT_DEPTH 512

typedef struct {
    size_t m, n, k;
} counts;

static counts panel_counts(const gs_gemm_plan *plan) {
    const gs_view *operands = plan->problem->operands;
    return (counts){gs_ceil_div(gs_rows_of(&operands[GS_A]), plan->m),
                    gs_ceil_div(gs_rows_of(&operands[GS_B]), plan->n),
                    gs_max(gs_ceil_div(gs_columns_of(&operands[GS_A]), plan->k), 1)};
}

size_t gs_panel_count(const gs_gemm_plan *plan) {
    const counts count = panel_counts(plan);
    return plan->batches.count * count.n * count.m * count.k;
}

size_t gs_computed_panel_count(const gs_gemm_plan *plan) {
    const counts count = panel_counts(plan);
    return plan->mirrors ? plan->batches.count * (count.m * (count.m + 1) / 2) * count.k
                         : gs_panel_count(plan);
}

size_t gs_mirror_index(const gs_gemm_plan *plan, size_t index) {
    if (!plan->mirrors) {
        return index;
    }
    const counts count = panel_counts(plan);
    const size_t row = index / count.k % count.m;
    const size_t column = index / count.k / count.m % count.n;
    return index - (column * count.m + row) * count.k + (row * count.m + column) * count.k;
}

// Returns its length.
static size_t cut(gs_view *view, int from_end, size_t index, size_t step) {
    const int dim = view->ndim - from_end;
    gs_view_narrow(view, dim, index * step, gs_min(step, view->shape[dim] - index * step));
    return view->shape[dim];
}

void gs_find_panel(gs_panel *panel, const gs_gemm_plan *plan, size_t index) {
    const counts count = panel_counts(plan);
    const counts at = {index / count.k % count.m, index / count.k / count.m % count.n,
                       index % count.k};
    gs_view *views = panel->operands;
    for (int operand = 0; operand < GS_ROLE_COUNT; operand++) {
        gs_view *view = &views[operand];
        *view = gs_box_of(&plan->problem->operands[operand], &plan->batches,
                          index / count.k / count.m / count.n);
        if (operand == GS_B) {
            panel->n = cut(view, 2, at.n, plan->n);
        } else {
            panel->m = cut(view, 2, at.m, plan->m);
        }
        if (operand <= GS_B) {
            panel->k = cut(view, 1, at.k, plan->k);
        } else {
            (void)cut(view, 1, at.n, plan->n);
        }
        for (int dim = 0; operand != GS_RESULT && dim < view->ndim; dim++) {
            view->shape[dim] =
                view->strides[dim] == 0 ? gs_min(view->shape[dim], 1) : view->shape[dim];
        }
    }
    panel->index = index;
    panel->is_first = at.k == 0;
    panel->is_last = at.k + 1 == count.k;
}

static ptrdiff_t stride_in_floats(const gs_view *view, int dim) {
    return dim < 0 || dim >= GS_MAX_DIMS || view->shape[dim] == 1
               ? 0
               : view->strides[dim] / (ptrdiff_t)sizeof(float);
}

static gs_matrices matrices_of(const gs_view *view) {
    gs_matrices matrices = {(float *)view->data,
                            stride_in_floats(view, view->ndim - 2),
                            stride_in_floats(view, view->ndim - 1),
                            {0}};
    for (int dim = 0; dim < GS_BATCH_DIMS; dim++) {
        matrices.batch_strides[dim] = stride_in_floats(view, view->ndim - 2 - GS_BATCH_DIMS + dim);
    }
    return matrices;
}

// Later terms are added to the result itself.
static gs_matrices addends_of(const gs_gemm_plan *plan, const gs_panel *panel) {
    const bool reads_c = panel->is_first && plan->problem->beta != 0;
    return matrices_of(&panel->operands[reads_c ? GS_C : GS_RESULT]);
}

static void add_mirror(gs_product *product, const gs_gemm_plan *plan, size_t index) {
    gs_panel mirror;
    gs_find_panel(&mirror, plan, gs_mirror_index(plan, index));
    product->mirroring = mirror.index == index ? GS_ON_DIAGONAL : GS_OFF_DIAGONAL;
    product->mirror_c = addends_of(plan, &mirror);
    product->mirror_result = matrices_of(&mirror.operands[GS_RESULT]);
}

gs_product gs_product_of(const gs_gemm_plan *plan, const gs_panel *panel) {
    const gs_view *views = panel->operands;
    const gs_view *result = &views[GS_RESULT];
    gs_product product = {
        .m = panel->m,
        .n = panel->n,
        .k = panel->k,
        .a = matrices_of(&views[GS_A]),
        .b = matrices_of(&views[GS_B]),
        .c = addends_of(plan, panel),
        .result = matrices_of(result),
        .alpha = plan->problem->alpha,
        .beta = panel->is_first ? plan->problem->beta : 1,
    };
    for (int dim = 0; dim < GS_BATCH_DIMS; dim++) {
        const int own = result->ndim - 2 - GS_BATCH_DIMS + dim;
        product.batch_shape[dim] = own < 0 ? 1 : result->shape[own];
    }
    if (plan->mirrors) {
        add_mirror(&product, plan, panel->index);
    }
    return product;
}

static bool overlaps_result(const gs_gemm_problem *problem, gs_gemm_role role) {
    return !problem->sources[role]->is_on_host &&
           gs_views_may_overlap(&problem->operands[role], &problem->operands[GS_RESULT]);
}

bool gs_gemm_overwrites_input(const gs_gemm_problem *problem) {
    const gs_view *result = &problem->operands[GS_RESULT];
    const gs_view *c = &problem->operands[GS_C];
    if (problem->sources[GS_RESULT]->is_on_host || problem->sources[GS_RESULT]->is_new) {
        return false;
    }
    bool is_c = c->data == result->data;
    for (int dim = 0; dim < c->ndim; dim++) {
        is_c &= c->shape[dim] == 1 || c->strides[dim] == result->strides[dim];
    }
    const bool has_terms = gs_columns_of(&problem->operands[GS_A]) > 0;
    return (problem->beta != 0 && !is_c && overlaps_result(problem, GS_C)) ||
           (has_terms && (overlaps_result(problem, GS_A) || overlaps_result(problem, GS_B)));
}

static size_t buffer_count(const gs_gemm_plan *plan, gs_gemm_role operand) {
    const gs_gemm_problem *problem = plan->problem;
    const gs_view *view = &problem->operands[operand];
    if ((operand == GS_C && problem->beta == 0) || gs_view_size(view) == 0) {
        return 0;
    }
    if (!problem->sources[operand]->is_on_host) {
        return !gs_is_float32(problem->sources[operand]) ||
               !gs_view_is_aligned(view, sizeof(float)) ||
               (operand == GS_RESULT && gs_gemm_overwrites_input(problem));
    }
    const counts count = panel_counts(plan);
    size_t uses = gs_panel_count(plan) / (operand == GS_A ? 1 : count.k);
    if (operand == GS_B) { // Its next is only ever uploaded beside the current one.
        bool is_shared = true;
        for (int dim = 0; dim < gs_batch_ndim(problem); dim++) {
            is_shared &= view->shape[dim] == 1 || view->strides[dim] == 0;
        }
        uses = count.n * count.k == 1 && (is_shared || plan->batches.count == 1) ? 1 : 2;
    }
    return gs_min(uses, plan->buffer_count);
}

static void lay_out(gs_gemm_plan *plan, size_t max_count) {
    const gs_gemm_problem *problem = plan->problem;
    plan->batches =
        gs_cut_boxes(problem->operands[GS_RESULT].shape, gs_batch_ndim(problem), max_count);
    plan->method =
        gs_choose_gemm_method(problem, gs_min(plan->k, gs_columns_of(&problem->operands[GS_A])));

    // Mirror images are written where they lie, and not through buffers.
    plan->mirrors = gs_gemm_is_symmetric(problem) && buffer_count(plan, GS_C) == 0 &&
                    buffer_count(plan, GS_RESULT) == 0 &&
                    (plan->method.splits || plan->method.fma.kernel != GS_THIN);

    gs_panel panel;
    gs_find_panel(&panel, plan, 0);
    size_t bytes = 0;
    for (gs_gemm_role operand = 0; operand < GS_ROLE_COUNT; operand++) {
        plan->buffers[operand].count = buffer_count(plan, operand);
        for (size_t i = 0; i < plan->buffers[operand].count; i++) {
            plan->buffers[operand].each[i].offset =
                gs_workspace_add(&bytes, gs_view_bytes(&panel.operands[operand]));
        }
        if (plan->buffers[operand].count > 0 && !gs_is_float32(problem->sources[operand])) {
            plan->buffers[operand].widened_offset =
                gs_workspace_add(&bytes, gs_view_size(&panel.operands[operand]) * sizeof(float));
        }
    }
    const gs_product product = gs_product_of(plan, &panel);
    size_t scratch_bytes = gs_fma_scratch_bytes(&product, plan->method.fma);
    if (plan->method.splits) {
        const size_t count = gs_product_count(&product);
        const bool is_all_diagonal = plan->mirrors && panel_counts(plan).m == 1;
        plan->split_offsets[GS_A] =
            gs_workspace_add(&bytes, is_all_diagonal ? 0 : gs_split_bytes(count, panel.m, panel.k));
        plan->split_offsets[GS_B] =
            gs_workspace_add(&bytes, gs_split_bytes(count, panel.n, panel.k));
        scratch_bytes =
            count * gs_tiles_along(panel.m) * gs_tiles_along(panel.n) * sizeof(gs_patch_flags);
    }
    plan->scratch_offset = gs_workspace_add(&bytes, scratch_bytes);
    plan->workspace_bytes = bytes;
}

static size_t halved(size_t length, size_t multiple) {
    return gs_round_up(gs_ceil_div(length, 2), multiple);
}

// Sides stay whole tiles, which keeps the bits.
bool gs_shrink_gemm(gs_gemm_plan *plan) {
    const bool may_cut_result = !gs_gemm_overwrites_input(plan->problem);
    const bool can_cut_m = may_cut_result && plan->m > GS_TILE_SIDE;
    const bool can_cut_n = may_cut_result && plan->n > GS_TILE_SIDE;
    const bool is_deep = plan->k / DEPTH_TO_SIDE > gs_max(plan->m, plan->n);
    size_t count = plan->batches.rows_per_box;
    if (may_cut_result && count > 1) {
        count = gs_ceil_div(count, 2);
    } else if (plan->k > MIN_CUT_DEPTH && (is_deep || !(can_cut_m || can_cut_n))) {
        plan->k = halved(plan->k, GS_SLAB_DEPTH);
    } else if (can_cut_m && gs_gemm_is_symmetric(plan->problem)) {
        plan->m = plan->n = halved(plan->m, GS_TILE_SIDE);
    } else if (can_cut_m && (2 * plan->m >= plan->n || !can_cut_n)) {
        plan->m = halved(plan->m, GS_TILE_SIDE);
    } else if (can_cut_n) {
        plan->n = halved(plan->n, GS_TILE_SIDE);
    } else if (plan->buffer_count > 1) {
        plan->buffer_count--;
    } else {
        return false;
    }
    lay_out(plan, count);
    return true;
}

// Sets m so that transfers and products overlap, and returns how many of the batch go together.
static size_t choose_streamed_panels(gs_gemm_plan *plan, size_t count) {
    const gs_gemm_thresholds *tuning = &gs_gemm_tuning;
    const size_t row_bytes = (plan->k + plan->n) * sizeof(float);
    const size_t product_bytes = plan->m * row_bytes + plan->n * plan->k * sizeof(float);
    const size_t even_bytes = count * gs_ceil_div(product_bytes, PREFERRED_PANEL_COUNT);
    const size_t panel_bytes =
        gs_clamp(even_bytes, tuning->min_panel_bytes, tuning->max_panel_bytes);
    plan->m = gs_min(plan->m,
                     gs_round_up(gs_max(panel_bytes / row_bytes, MIN_STREAMED_ROWS), GS_TILE_SIDE));
    return gs_max(panel_bytes / product_bytes, 1);
}

static bool takes_too_long(const gs_gemm_plan *plan) {
    const double terms =
        (double)plan->batches.rows_per_box * (double)plan->m * (double)plan->n * (double)plan->k;
    return terms > (double)gs_gemm_tuning.max_panel_terms &&
           !gs_gemm_overwrites_input(plan->problem);
}

void gs_plan_gemm(gs_gemm_plan *plan, const gs_gemm_problem *problem) {
    const gs_view *result = &problem->operands[GS_RESULT];
    const gs_gemm_thresholds *tuning = &gs_gemm_tuning;
    const bool may_cut_result = !gs_gemm_overwrites_input(problem);
    const size_t max_side = may_cut_result ? tuning->max_panel_side : SIZE_MAX;
    *plan = (gs_gemm_plan){
        .problem = problem,
        .m = gs_min(gs_rows_of(result), max_side),
        .n = gs_min(gs_columns_of(result), max_side),
        .k = gs_max(gs_min(gs_columns_of(&problem->operands[GS_A]), tuning->max_panel_depth), 1),
        .buffer_count = GS_MAX_DEPTH,
    };
    size_t count = 1; // Of the products in the dimensions that a kernel can take at once.
    for (int dim = 0; dim < gs_batch_ndim(problem); dim++) {
        count *= dim + GS_BATCH_DIMS >= gs_batch_ndim(problem) ? result->shape[dim] : 1;
    }
    // b crosses the link only once, so there is nothing to overlap with it alone.
    const gs_operand *const *sources = problem->sources;
    if (may_cut_result && (sources[GS_A]->is_on_host || sources[GS_C]->is_on_host ||
                           sources[GS_RESULT]->is_on_host)) {
        count = gs_min(count, choose_streamed_panels(plan, count));
    }
    lay_out(plan, may_cut_result ? gs_min(count, tuning->max_panel_count) : count);
    while (takes_too_long(plan) && gs_shrink_gemm(plan)) {
    }
}
