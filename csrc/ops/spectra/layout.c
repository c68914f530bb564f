#include "csrc/ops/spectra/layout.h"

#include "csrc/engine/device_copy.h"
#include "csrc/ops/spectra/batch.h"
#include "csrc/runtime/base.h"
#include "kernels/fft/average.h"
#include "kernels/fft/fused.h"

static bool can_fuse_overlap_add(const gs_spectra_problem *problem) {
    const size_t length = gs_last_length(problem);
    const bool is_complex = gs_is_result_complex(problem);
    return problem->fronts->type == GS_FLOAT32 && problem->fronts->is_complex &&
           !gs_is_double(problem) &&
           problem->frame_length == (is_complex ? length : length / 2 + 1) &&
           problem->arrays[GS_OUTPUT].cut.hop <= problem->added_length &&
           gs_is_fused_length(is_complex ? 2 * length : length, GS_FUSED_MAX_ADDED_PAIRS);
}

static bool can_fuse(const gs_spectra_problem *problem) {
    if (problem->synthesis == GS_OVERLAP_ADD) {
        return can_fuse_overlap_add(problem);
    }
    const gs_transform transform = problem->transform;
    const bool is_complex = problem->fronts->is_complex;
    bool has_kernel =
        problem->rank == 1 && (transform == GS_FORWARD || transform == GS_FORWARD_REAL ||
                               (transform == GS_INVERSE && is_complex));
    if (problem->synthesis == GS_FILTER) {
        has_kernel = is_complex == gs_is_result_complex(problem);
    }
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        has_kernel &= gs_can_fuse(&problem->fronts[source], gs_last_length(problem),
                                  gs_has_edges(problem, source));
    }
    return has_kernel;
}

void gs_choose_transform(gs_spectra_plan *plan) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_transform transform = problem->transform;
    const size_t length = gs_last_length(problem);
    plan->is_fused = gs_spectra_tuning.fuses && can_fuse(problem);
    plan->uses_cufft = transform != GS_NO_TRANSFORM && !plan->is_fused;
    plan->measures =
        problem->measure != GS_COMPLEX && !(plan->is_fused && problem->measure == GS_POWER);

    plan->cufft = (gs_cufft_shape){.is_double = gs_is_double(problem), .rank = problem->rank};
    plan->box_lines = 1;
    for (int axis = 0; axis < problem->rank; axis++) {
        plan->cufft.lengths[axis] = problem->lengths[axis];
        plan->box_lines *= axis + 1 < problem->rank ? problem->lengths[axis] : 1;
    }
    plan->padded_length = plan->pitch = length;
    plan->cell_bytes = 2 * gs_real_bytes(problem->fronts);
    if (transform == GS_NO_TRANSFORM) {
        plan->cell_bytes = gs_result_element_bytes(problem);
    } else if (transform == GS_FORWARD_REAL && problem->synthesis == GS_FILTER) {
        plan->cufft.lengths[0] = length / 2; // See gs_launch_response.
        plan->cell_bytes = gs_real_bytes(problem->fronts);
    } else if (transform == GS_FORWARD_REAL && length % 2 == 0) {
        plan->cufft.type = GS_REAL_TO_COMPLEX;
        plan->pitch = length / 2 + 1;
    } else if (transform == GS_INVERSE_REAL && length % 2 == 0) {
        plan->cufft.type = GS_COMPLEX_TO_REAL;
        plan->padded_length = length / 2 + 1;
        plan->cell_bytes = gs_real_bytes(problem->fronts);
    }
}

// Whether cuFFT can take the samples as they are, once they are packed.
static bool needs_no_front_end(const gs_spectra_plan *plan) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_front_end *front = problem->fronts;
    return front->type == (front->is_double ? GS_FLOAT64 : GS_FLOAT32) && !front->window &&
           front->scale == 1 && front->offsets[0] == 0 && front->offsets[1] == 0 &&
           front->detrend == GS_KEEP_TREND && problem->transform != GS_INVERSE_REAL &&
           problem->synthesis == GS_NO_SYNTHESIS &&
           front->is_complex == (plan->cufft.type == GS_COMPLEX_TO_COMPLEX) &&
           problem->frame_count == 1 && problem->frame_length == plan->padded_length &&
           !gs_has_edges(problem, GS_SAMPLES) &&
           (problem->arrays[GS_OUTPUT].is_resident || !problem->arrays[GS_SAMPLES].is_resident);
}

// Whether every share of an array starts as well aligned as the first. Those in buffers always do.
static bool stays_aligned(const gs_spectra_problem *problem, gs_spectra_role role, size_t bytes) {
    const gs_spectra_array *array = &problem->arrays[role];
    bool is_aligned = true;
    for (int dim = 0; array->is_resident && dim <= problem->row_ndim; dim++) {
        const bool is_cut = dim < problem->row_ndim || problem->frame_count > 1;
        is_aligned &= !is_cut || array->view.shape[dim] == 1 ||
                      array->view.strides[dim] % (ptrdiff_t)bytes == 0;
    }
    return is_aligned;
}

static bool stays_plain(const gs_spectra_problem *problem, const gs_spectra_batch *model,
                        gs_spectra_role role, size_t word_bytes) {
    ptrdiff_t stride_bytes = 0;
    return gs_are_plain_lines(problem, role, &model->shares[role].view, word_bytes,
                              &stride_bytes) &&
           stays_aligned(problem, role, word_bytes);
}

// Spectra and responses are read as whole complex numbers, and samples part by part.
static bool must_pack(const gs_spectra_plan *plan, const gs_spectra_batch *model,
                      gs_spectra_role source) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_view *share = &model->shares[source].view;
    const gs_view packed = gs_packed_source(problem, share, 0, NULL);
    const bool is_spectra =
        problem->synthesis == (source == GS_SAMPLES ? GS_OVERLAP_ADD : GS_FILTER);
    const size_t word_parts = is_spectra ? gs_part_count(&problem->fronts[source]) : 1;
    return gs_view_size(&packed) != gs_view_size(share) ||
           !stays_plain(problem, model, source, word_parts * share->element_bytes);
}

static bool must_copy(const gs_spectra_plan *plan, const gs_spectra_batch *model) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_view *result = &model->shares[GS_OUTPUT].view;
    if (problem->synthesis != GS_NO_SYNTHESIS) {
        return !stays_plain(problem, model, GS_OUTPUT, result->element_bytes);
    }
    const bool has_gaps =
        problem->measure == GS_COMPLEX &&
        (plan->pitch != gs_bins_per_line(problem) || plan->cell_bytes != result->element_bytes);
    return has_gaps || !gs_is_plain_array(result, result->element_bytes) ||
           !stays_aligned(problem, GS_OUTPUT, result->element_bytes);
}

static void choose_steps(gs_spectra_plan *plan, const gs_spectra_batch *model) {
    const gs_spectra_problem *problem = plan->problem;
    for (gs_spectra_role source = 0; source < GS_SOURCE_COUNT; source++) {
        plan->packs[source] = problem->arrays[source].is_given && must_pack(plan, model, source);
    }
    const size_t complex_bytes = 2 * gs_real_bytes(problem->fronts);
    const bool suits_cufft = plan->packs[GS_SAMPLES] ||
                             (gs_is_plain_array(&model->shares[GS_SAMPLES].view, complex_bytes) &&
                              stays_aligned(problem, GS_SAMPLES, complex_bytes));
    plan->writes_frames = plan->uses_cufft && !(suits_cufft && needs_no_front_end(plan));
    plan->copies = must_copy(plan, model);
}

// Leaves `view` as it will lie in those buffers.
static void add_buffers(gs_spectra_plan *plan, gs_spectra_role role, gs_view *view) {
    for (size_t i = 0; i < plan->depth; i++) {
        plan->buffers[role][i].offset =
            gs_workspace_add(&plan->workspace_bytes, gs_view_bytes(view));
    }
    *view = gs_view_packed_in_memory_order(view, NULL);
}

static void lay_out_buffers(gs_spectra_plan *plan, gs_spectra_batch *model) {
    const gs_spectra_problem *problem = plan->problem;
    plan->joins_sources = gs_are_interleaved(problem);
    if (plan->joins_sources) {
        gs_view joint = gs_joint_sources(problem, model);
        add_buffers(plan, GS_SAMPLES, &joint);
        gs_split_sources(problem, &joint, model);
    }
    for (gs_spectra_role role = plan->joins_sources ? GS_SOURCE_COUNT : 0; role < GS_ARRAY_COUNT;
         role++) {
        if (problem->arrays[role].is_given && !problem->arrays[role].is_resident) {
            add_buffers(plan, role, &model->shares[role].view);
        }
    }
}

static void lay_out_transforms(gs_spectra_plan *plan, const gs_spectra_batch *model) {
    const gs_spectra_problem *problem = plan->problem;
    size_t *bytes = &plan->workspace_bytes;
    const size_t head_length = gs_cut_length(problem, GS_HEAD);
    for (gs_spectra_role source = 0; source < GS_SOURCE_COUNT && problem->arrays[source].is_given;
         source++) {
        const gs_view packed =
            gs_packed_source(problem, &model->shares[source].view, head_length, NULL);
        const bool packs = plan->packs[source] || head_length > 0;
        plan->offsets.packed[source] = gs_workspace_add(bytes, packs ? gs_view_bytes(&packed) : 0);
    }

    bool has_spectra = problem->measure == GS_COMPLEX ? plan->copies : plan->measures;
    if (problem->synthesis != GS_NO_SYNTHESIS) {
        has_spectra = plan->uses_cufft;
    }
    size_t scratch_bytes = 0;
    size_t line_count = 0;
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        const gs_frames frames = gs_frames_of(plan, model, source);
        line_count = frames.row_count * frames.frames_per_row;
        scratch_bytes =
            gs_max(scratch_bytes, plan->is_fused ? 0 : gs_framing_scratch_bytes(&frames));
        plan->offsets.spectra[source] =
            gs_workspace_add(bytes, has_spectra ? line_count * plan->pitch * plan->cell_bytes : 0);
    }
    plan->cufft.count = line_count / plan->box_lines;
    plan->offsets.scratch = gs_workspace_add(bytes, scratch_bytes);

    // A complex transform's frames are written where its spectra will be.
    const bool has_frames = plan->writes_frames && plan->cufft.type != GS_COMPLEX_TO_COMPLEX;
    const size_t line_bytes = plan->padded_length * gs_real_bytes(problem->fronts) *
                              (plan->cufft.type == GS_COMPLEX_TO_REAL ? 2 : 1);
    plan->offsets.frames = gs_workspace_add(bytes, has_frames ? line_count * line_bytes : 0);
}

static void lay_out_averages(gs_spectra_plan *plan, const gs_spectra_batch *model) {
    const gs_spectra_problem *problem = plan->problem;
    size_t *bytes = &plan->workspace_bytes;
    const size_t column_count =
        model->row_count * gs_bins_per_line(problem) * gs_numbers_per_bin(problem->measure);
    const size_t sum_count = gs_ceil_div(model->frame_count, plan->frames_per_sum);
    plan->offsets.measures =
        gs_workspace_add(bytes, sum_count * column_count * gs_real_bytes(problem->fronts));
    plan->offsets.state =
        gs_workspace_add(bytes, problem->average == GS_MEAN ? gs_mean_state_bytes(column_count)
                                                            : gs_median_state_bytes(column_count));
}

void gs_lay_out_spectra(gs_spectra_plan *plan) {
    const gs_spectra_problem *problem = plan->problem;
    size_t *bytes = &plan->workspace_bytes;
    *bytes = 0;
    gs_spectra_batch model;
    gs_model_spectra_batch(plan, &model);
    lay_out_buffers(plan, &model);
    choose_steps(plan, &model);
    for (int table = 0; table < GS_TABLE_COUNT; table++) {
        plan->offsets.tables[table] = gs_workspace_add(bytes, problem->tables[table].bytes);
    }
    lay_out_transforms(plan, &model);
    if (problem->average != GS_NO_AVERAGE) {
        lay_out_averages(plan, &model);
    }
    // Complex spectra are copied from where the transform leaves them.
    const bool has_outcome =
        plan->copies && (problem->measure != GS_COMPLEX || problem->synthesis != GS_NO_SYNTHESIS);
    plan->offsets.outcome =
        gs_workspace_add(bytes, has_outcome ? gs_view_bytes(&model.shares[GS_OUTPUT].view) : 0);
    plan->offsets.work_area = gs_workspace_add(bytes, 1);
}
