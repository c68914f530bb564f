#include "csrc/ops/spectra/plan.h"

#include "csrc/ops/spectra/layout.h"
#include "csrc/runtime/base.h"
#include "kernels/fft/average.h"
#include "kernels/move/copy.h"

// The more batches, the less of the first upload and of the last download is exposed.
#define PREFERRED_BATCH_COUNT 16
// Past 2^31 numbers in a batch, cuFFT refuses some lengths.
#define MAX_CUFFT_CELLS ((size_t)1 << 30)
// Frames are summed in groups, but only so far as leaves this many sums to fill the GPU.
#define MIN_SUM_COUNT ((size_t)6 << 20)
// A sum of fewer frames would write almost as much as it saves.
#define MIN_FRAMES_PER_SUM 4

static size_t frames_per_batch(const gs_spectra_plan *plan) {
    return plan->rows.rows_per_box * plan->frames_per_piece;
}

// Takes `min_rows` together before it takes more than one frame of each.
static void cut_batches(gs_spectra_plan *plan, size_t max_frames, size_t min_rows) {
    const gs_spectra_problem *problem = plan->problem;
    max_frames = gs_min(max_frames, gs_spectra_tuning.max_batch_frames);
    if (plan->uses_cufft) {
        const size_t cell_count = plan->box_lines * gs_last_length(problem);
        max_frames = gs_min(max_frames, gs_max(MAX_CUFFT_CELLS / cell_count, 1));
    }
    const size_t longest_piece = gs_max(max_frames / min_rows, 1);
    plan->frames_per_piece =
        gs_ceil_div(problem->frame_count, gs_ceil_div(problem->frame_count, longest_piece));
    plan->piece_count = gs_ceil_div(problem->frame_count, plan->frames_per_piece);
    const bool repeats = problem->average == GS_MEDIAN && plan->piece_count > 1;
    plan->sweep_count = repeats ? gs_median_pass_count(gs_is_double(problem)) : 1;

    plan->rows = gs_cut_boxes(problem->arrays[GS_SAMPLES].view.shape, problem->row_ndim,
                              max_frames / plan->frames_per_piece);

    const size_t spare_frames = frames_per_batch(plan) * gs_bins_per_line(problem) / MIN_SUM_COUNT;
    const size_t longest_sum =
        problem->average == GS_MEAN
            ? gs_clamp(spare_frames, MIN_FRAMES_PER_SUM, gs_spectra_tuning.max_frames_per_sum)
            : 1;
    plan->frames_per_sum =
        gs_ceil_div(plan->frames_per_piece, gs_ceil_div(plan->frames_per_piece, longest_sum));
}

static void lay_out(gs_spectra_plan *plan, size_t max_frames, size_t max_depth) {
    const gs_spectra_problem *problem = plan->problem;
    cut_batches(plan, max_frames, plan->min_rows);
    plan->max_frames = gs_min(max_frames, frames_per_batch(plan));
    plan->depth = gs_is_resident(problem) ? 1 : gs_min(max_depth, gs_spectra_batch_count(plan));
    gs_lay_out_spectra(plan);
}

static size_t row_count_of(const gs_spectra_problem *problem) {
    size_t count = 1;
    for (int dim = 0; dim < problem->row_ndim; dim++) {
        count *= problem->arrays[GS_SAMPLES].view.shape[dim];
    }
    return count;
}

// How many of the rows that lie between a line's samples, such as channels, belong in one batch.
static size_t rows_to_take_together(const gs_spectra_problem *problem) {
    const gs_view *samples = &problem->arrays[GS_SAMPLES].view;
    const int first = problem->row_ndim;
    size_t widest_step = 0;
    for (int dim = first; dim < samples->ndim - 1; dim++) {
        widest_step =
            gs_max(widest_step, samples->shape[dim] > 1 ? gs_magnitude(samples->strides[dim]) : 0);
    }
    size_t count = 1;
    for (int dim = 0; dim < first; dim++) {
        const size_t step = gs_magnitude(samples->strides[dim]);
        count *= step > 0 && step < widest_step ? samples->shape[dim] : 1;
    }
    const size_t sample_bytes = samples->element_bytes * gs_part_count(problem->fronts);
    return gs_min(count, gs_max(gs_spectra_tuning.min_stretch_bytes / sample_bytes, 1));
}

static size_t preferred_batch_frames(const gs_spectra_problem *problem) {
    const gs_spectra_thresholds *tuning = &gs_spectra_tuning;
    const size_t frame_count = row_count_of(problem) * problem->frame_count;
    if (gs_is_resident(problem)) {
        return frame_count;
    }
    size_t bytes = gs_view_bytes(&problem->arrays[GS_OUTPUT].view);
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        bytes += gs_view_bytes(&problem->arrays[source].view);
    }
    const size_t batch_bytes =
        gs_clamp(bytes / PREFERRED_BATCH_COUNT, tuning->min_batch_bytes, tuning->max_batch_bytes);
    return batch_bytes / gs_ceil_div(bytes, frame_count);
}

static bool halve_batches(gs_spectra_plan *plan) {
    if (plan->max_frames <= plan->min_frames) {
        return false;
    }
    lay_out(plan, gs_max(gs_ceil_div(plan->max_frames, 2), plan->min_frames), GS_MAX_DEPTH);
    return true;
}

// cuFFT must start a plan to give the size of its work area, so it is asked only if that matters.
static bool is_needlessly_large(const gs_spectra_plan *plan) {
    const size_t max_bytes = gs_spectra_tuning.max_workspace_bytes;
    if (plan->workspace_bytes > max_bytes || !plan->uses_cufft) {
        return plan->workspace_bytes > max_bytes;
    }
    const gs_cached_plan cufft = gs_cufft_plan(&plan->cufft, plan->problem->device);
    return plan->workspace_bytes + cufft.work_bytes + cufft.bytes > max_bytes;
}

static void lay_out_preferred(gs_spectra_plan *plan, size_t min_frames) {
    plan->min_frames = min_frames;
    lay_out(plan, gs_max(preferred_batch_frames(plan->problem), min_frames), GS_MAX_DEPTH);
    while (is_needlessly_large(plan) && halve_batches(plan)) {
    }
}

static void lay_out_in_pieces(gs_spectra_plan *plan) {
    lay_out_preferred(plan, plan->min_rows);
    plan->min_frames = 1;
}

// A median takes a single sweep if each batch has all the frames of its rows.
void gs_plan_spectra(gs_spectra_plan *plan, const gs_spectra_problem *problem) {
    *plan = (gs_spectra_plan){.problem = problem, .min_rows = rows_to_take_together(problem)};
    gs_choose_transform(plan);
    if (problem->average == GS_MEDIAN) {
        lay_out_preferred(plan, plan->min_rows * problem->frame_count);
        if (!is_needlessly_large(plan) && plan->piece_count == 1) {
            return;
        }
    }
    lay_out_in_pieces(plan);
}

// It gives up a median's single sweep first, then batch size, and overlap last.
bool gs_shrink_spectra(gs_spectra_plan *plan) {
    if (halve_batches(plan)) {
        return true;
    }
    if (plan->min_frames > 1) {
        lay_out_in_pieces(plan);
    } else if (plan->depth > 1) {
        lay_out(plan, 1, plan->depth - 1);
    } else {
        return false;
    }
    return true;
}
