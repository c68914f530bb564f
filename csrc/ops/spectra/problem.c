#include "csrc/ops/spectra/problem.h"

#include <stdint.h>

gs_spectra_thresholds gs_spectra_tuning = {
    // Of input and result together. A batch must take longer on the link than its launches take.
    .min_batch_bytes = 4 * GS_MIB,
    // The first upload and the last download overlap nothing, so batches stay short.
    .max_batch_bytes = 16 * GS_MIB,
    // Interleaved rows are copied in stretches as wide as their batch, and short stretches defeat
    // prefetching.
    .min_stretch_bytes = 2 * GS_KIB,
    // Launches this large leave no gaps worth closing.
    .max_workspace_bytes = 1024 * GS_MIB,
    // Memory is the only bound.
    .max_batch_frames = SIZE_MAX,
    // Powers are summed in single precision over so many frames at most, and from there in double.
    .max_frames_per_sum = 32,
    .fuses = true,
};

size_t gs_result_element_bytes(const gs_spectra_problem *problem) {
    const bool is_complex =
        problem->transform == GS_NO_TRANSFORM
            ? problem->front.is_complex
            : problem->transform != GS_INVERSE_REAL && problem->measure == GS_COMPLEX;
    return gs_real_bytes(&problem->front) * (is_complex ? 2 : 1);
}

static size_t bin_count(const gs_spectra_problem *problem, int axis) {
    const bool is_halved = problem->transform == GS_FORWARD_REAL && axis == problem->rank - 1;
    return is_halved ? problem->lengths[axis] / 2 + 1 : problem->lengths[axis];
}

static void append_dim(gs_view *to, const gs_view *from, int dim, size_t length) {
    to->shape[to->ndim] = length;
    to->strides[to->ndim++] = from->strides[dim];
}

static bool is_among(int dim, const int *axes, int count) {
    bool is_found = false;
    for (int axis = 0; axis < count; axis++) {
        is_found |= axes[axis] == dim;
    }
    return is_found;
}

static bool matches(const gs_spectra_problem *problem) {
    const int first = gs_first_axis_dim(problem);
    const size_t *shape = problem->result.shape + first;
    const size_t length = gs_last_length(problem);
    bool is_right =
        shape[0] == (problem->average == GS_NO_AVERAGE ? problem->frame_count : 1) &&
        problem->frame_length <= (problem->transform == GS_INVERSE_REAL ? length / 2 + 1 : length);
    for (int axis = 0; axis < problem->rank; axis++) {
        is_right = is_right && shape[1 + axis] == bin_count(problem, axis);
    }
    for (int dim = 0; dim < first; dim++) {
        is_right = is_right && problem->samples.shape[dim] == problem->result.shape[dim];
    }
    return is_right && gs_view_size(&problem->samples) > 0 && gs_view_size(&problem->result) > 0;
}

bool gs_arrange_spectra(gs_spectra_problem *problem, const int *axes) {
    const gs_view samples = problem->samples;
    const gs_view result = problem->result;
    const int extra = samples.ndim - 1;
    if (problem->rank < 1 || problem->rank > GS_MAX_RANK) {
        return false;
    }
    const int last = axes[problem->rank - 1];
    for (int axis = 0; axis < problem->rank; axis++) {
        if (axes[axis] >= extra || is_among(axes[axis], axes, axis)) {
            return false;
        }
    }
    if (result.ndim != samples.ndim || problem->frame_count == 0 || problem->frame_length == 0 ||
        gs_frames_span(problem, problem->frame_count) > samples.shape[last] ||
        samples.shape[extra] != gs_part_count(&problem->front) || gs_view_size(&result) == 0) {
        return false;
    }

    problem->samples.ndim = problem->result.ndim = 0;
    int order[GS_MAX_DIMS];
    const int long_dims = gs_view_memory_order(&samples, order);
    for (int i = 0; i < long_dims; i++) {
        if (order[i] != extra && !is_among(order[i], axes, problem->rank)) {
            append_dim(&problem->samples, &samples, order[i], samples.shape[order[i]]);
            append_dim(&problem->result, &result, order[i], result.shape[order[i]]);
        }
    }
    if (problem->samples.ndim == 0) {
        append_dim(&problem->samples, &samples, 0, 1);
        append_dim(&problem->result, &result, 0, 1);
    }

    const bool converts = problem->transform == GS_NO_TRANSFORM;
    const int frames_dim = converts ? last : extra;
    append_dim(&problem->result, &result, frames_dim, result.shape[frames_dim]);
    for (int axis = 0; axis < problem->rank; axis++) {
        const int dim = axes[axis];
        const size_t used = dim == last ? gs_frames_span(problem, problem->frame_count)
                                        : gs_min(samples.shape[dim], problem->lengths[axis]);
        append_dim(&problem->samples, &samples, dim, used);
        const int bins_dim = converts ? extra : dim;
        append_dim(&problem->result, &result, bins_dim, result.shape[bins_dim]);
    }
    append_dim(&problem->samples, &samples, extra, samples.shape[extra]);
    return matches(problem);
}
