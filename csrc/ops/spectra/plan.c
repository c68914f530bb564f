#include "csrc/ops/spectra/plan.h"

#include "csrc/engine/device_copy.h"
#include "kernels/fft/average.h"
#include "kernels/fft/fused.h"

// The more batches, the less of the first upload and of the last download is exposed.
#define PREFERRED_BATCH_COUNT 16
// Past 2^31 numbers in a batch, cuFFT refuses some lengths.
#define MAX_CUFFT_CELLS ((size_t)1 << 30)
// Frames are summed in groups, but only so far as leaves this many sums to fill the GPU.
#define MIN_SUM_COUNT ((size_t)6 << 20)
// A sum of fewer frames would write almost as much as it saves.
#define MIN_FRAMES_PER_SUM 4

static void choose_transform(gs_spectra_plan *plan) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_transform transform = problem->transform;
    const size_t length = gs_last_length(problem);
    const bool has_kernel = transform == GS_FORWARD || transform == GS_FORWARD_REAL ||
                            (transform == GS_INVERSE && problem->front.is_complex);
    plan->is_fused = has_kernel && problem->rank == 1 && gs_spectra_tuning.fuses &&
                     gs_can_fuse(&problem->front, length);
    plan->uses_cufft = transform != GS_NO_TRANSFORM && !plan->is_fused;
    plan->measures =
        problem->measure != GS_COMPLEX && !(plan->is_fused && problem->measure == GS_POWER);

    plan->cufft = (gs_cufft_shape){.is_double = problem->front.is_double, .rank = problem->rank};
    plan->box_lines = 1;
    for (int axis = 0; axis < problem->rank; axis++) {
        plan->cufft.lengths[axis] = problem->lengths[axis];
        plan->box_lines *= axis + 1 < problem->rank ? problem->lengths[axis] : 1;
    }
    plan->padded_length = plan->pitch = length;
    plan->cell_bytes = 2 * gs_real_bytes(&problem->front);
    if (transform == GS_NO_TRANSFORM) {
        plan->cell_bytes = gs_result_element_bytes(problem);
    } else if (transform == GS_FORWARD_REAL && length % 2 == 0) {
        plan->cufft.type = GS_REAL_TO_COMPLEX;
        plan->pitch = length / 2 + 1;
    } else if (transform == GS_INVERSE_REAL && length % 2 == 0) {
        plan->cufft.type = GS_COMPLEX_TO_REAL;
        plan->padded_length = length / 2 + 1;
        plan->cell_bytes = gs_real_bytes(&problem->front);
    }
}

size_t gs_spectra_batch_count(const gs_spectra_plan *plan) {
    return plan->rows.count * plan->sweep_count * plan->piece_count;
}

static void move_back(gs_view *view, int dim, size_t count) {
    view->data -= (ptrdiff_t)count * view->strides[dim];
    view->shape[dim] += count;
}

// cuFFT always transforms a whole batch. A buffer has the room for that, but the caller's arrays do
// not, so there a short batch starts early, and repeats a little of the one before.
gs_spectra_batch gs_spectra_batch_at(const gs_spectra_plan *plan, size_t index) {
    const gs_spectra_problem *problem = plan->problem;
    const size_t box = index / plan->piece_count / plan->sweep_count;
    gs_spectra_batch batch = {
        .samples = gs_box_of(&problem->samples, &plan->rows, box),
        .result = gs_box_of(&problem->result, &plan->rows, box),
        .row_count = 1,
        .piece = index % plan->piece_count,
        .sweep = index / plan->piece_count % plan->sweep_count,
    };
    const bool averages = problem->average != GS_NO_AVERAGE;
    size_t first_frame = batch.piece * plan->frames_per_piece;
    if (problem->is_result_resident && !averages) {
        const int dim = plan->rows.cut_dim;
        const size_t missing = plan->rows.step - batch.samples.shape[dim];
        move_back(&batch.samples, dim, missing);
        move_back(&batch.result, dim, missing);
        first_frame = gs_min(first_frame, problem->frame_count - plan->frames_per_piece);
    }
    batch.frame_count = gs_min(plan->frames_per_piece, problem->frame_count - first_frame);
    gs_view_narrow(&batch.samples, batch.samples.ndim - 2, first_frame * problem->hop,
                   gs_frames_span(problem, batch.frame_count));
    if (!averages) {
        gs_view_narrow(&batch.result, gs_first_axis_dim(problem), first_frame, batch.frame_count);
    }
    for (int dim = 0; dim < gs_first_axis_dim(problem); dim++) {
        batch.row_count *= batch.samples.shape[dim];
    }
    return batch;
}

bool gs_are_plain_lines(const gs_view *samples, ptrdiff_t *stride_bytes) {
    gs_view lines = *samples;
    lines.ndim -= 2;
    lines = gs_view_collapsed(&lines);
    gs_view line = *samples;
    for (int dim = 0; dim < line.ndim - 2; dim++) {
        line.shape[dim] = 1;
    }
    *stride_bytes = lines.shape[0] > 1 ? lines.strides[0] : (ptrdiff_t)gs_view_bytes(&line);
    return lines.ndim == 1 && gs_is_plain_array(&line, line.element_bytes) &&
           *stride_bytes % (ptrdiff_t)line.element_bytes == 0;
}

gs_view gs_padded_samples(const gs_spectra_plan *plan, const gs_view *samples, char *data) {
    gs_view padded = *samples;
    for (int axis = 0; axis + 1 < plan->problem->rank; axis++) {
        padded.shape[gs_first_axis_dim(plan->problem) + axis] = plan->problem->lengths[axis];
    }
    return gs_view_packed_like(&padded, data, padded.element_bytes);
}

gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    return (gs_frames){
        .front = plan->problem->front,
        .row_count = batch->row_count * plan->box_lines,
        .frames_per_row = batch->frame_count,
        .hop = plan->problem->hop,
        .length = plan->problem->frame_length,
        .padded_length = plan->padded_length,
    };
}

// Whether cuFFT can take the samples as they are, once they are packed.
static bool needs_no_front_end(const gs_spectra_plan *plan) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_front_end *front = &problem->front;
    return (front->type == GS_FLOAT32 || front->type == GS_FLOAT64) && !front->window &&
           front->scale == 1 && front->offsets[0] == 0 && front->offsets[1] == 0 &&
           front->detrend == GS_KEEP_TREND && problem->transform != GS_INVERSE_REAL &&
           front->is_complex == (plan->cufft.type == GS_COMPLEX_TO_COMPLEX) &&
           problem->frame_count == 1 && problem->frame_length == plan->padded_length &&
           (problem->is_result_resident || !problem->are_samples_resident);
}

// Whether every batch of `view` starts as well aligned as the first. Those in buffers always do.
static bool stays_aligned(const gs_spectra_problem *problem, const gs_view *view, size_t bytes) {
    const bool is_resident =
        view == &problem->samples ? problem->are_samples_resident : problem->is_result_resident;
    bool is_aligned = true;
    for (int dim = 0; is_resident && dim <= gs_first_axis_dim(problem); dim++) {
        const bool is_cut = dim < gs_first_axis_dim(problem) || problem->frame_count > 1;
        is_aligned &=
            !is_cut || view->shape[dim] == 1 || view->strides[dim] % (ptrdiff_t)bytes == 0;
    }
    return is_aligned;
}

// By the first batch. Later ones are no larger, and so no less regular.
static void choose_steps(gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_view *samples = &batch->samples;
    const gs_view padded = gs_padded_samples(plan, samples, NULL);
    ptrdiff_t stride_bytes = 0;
    plan->packs = gs_view_size(&padded) != gs_view_size(samples) ||
                  !gs_are_plain_lines(samples, &stride_bytes) ||
                  !stays_aligned(problem, &problem->samples, samples->element_bytes);

    const size_t complex_bytes = 2 * gs_real_bytes(&problem->front);
    const bool suits_cufft =
        plan->packs || (gs_is_plain_array(samples, complex_bytes) &&
                        stays_aligned(problem, &problem->samples, complex_bytes));
    plan->writes_frames = plan->uses_cufft && !(suits_cufft && needs_no_front_end(plan));

    const size_t element_bytes = problem->result.element_bytes;
    const bool has_gaps =
        problem->measure == GS_COMPLEX &&
        (plan->pitch != gs_bins_per_line(problem) || plan->cell_bytes != element_bytes);
    plan->copies = has_gaps || !gs_is_plain_array(&batch->result, element_bytes) ||
                   !stays_aligned(problem, &problem->result, element_bytes);
}

static size_t state_bytes(gs_average average, size_t column_count) {
    if (average == GS_NO_AVERAGE) {
        return 0;
    }
    return average == GS_MEAN ? gs_mean_state_bytes(column_count)
                              : gs_median_state_bytes(column_count);
}

static void lay_out_steps(gs_spectra_plan *plan, const gs_spectra_batch *batch, size_t *bytes) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_frames frames = gs_frames_of(plan, batch);
    const gs_view padded = gs_padded_samples(plan, &batch->samples, NULL);
    const size_t real_bytes = gs_real_bytes(&problem->front);
    const size_t line_count = frames.row_count * frames.frames_per_row;
    const size_t column_count = batch->row_count * gs_bins_per_line(problem);
    const bool averages = problem->average != GS_NO_AVERAGE;

    // A complex transform's frames are written where its spectra will be.
    const bool has_frames = plan->writes_frames && plan->cufft.type != GS_COMPLEX_TO_COMPLEX;
    const size_t line_bytes =
        plan->padded_length * real_bytes * (plan->cufft.type == GS_COMPLEX_TO_REAL ? 2 : 1);
    const bool has_spectra = problem->measure == GS_COMPLEX ? plan->copies : plan->measures;
    const bool has_measures = problem->measure != GS_COMPLEX && (plan->copies || averages);
    const size_t sum_count = gs_ceil_div(batch->frame_count, plan->frames_per_sum);

    plan->offsets.window = gs_workspace_add(bytes, gs_window_bytes(problem));
    plan->offsets.packed = gs_workspace_add(bytes, plan->packs ? gs_view_bytes(&padded) : 0);
    plan->offsets.scratch =
        gs_workspace_add(bytes, plan->is_fused ? 0 : gs_framing_scratch_bytes(&frames));
    plan->offsets.frames = gs_workspace_add(bytes, has_frames ? line_count * line_bytes : 0);
    plan->offsets.spectra =
        gs_workspace_add(bytes, has_spectra ? line_count * plan->pitch * plan->cell_bytes : 0);
    plan->offsets.measures =
        gs_workspace_add(bytes, has_measures ? sum_count * column_count * real_bytes : 0);
    plan->offsets.state = gs_workspace_add(bytes, state_bytes(problem->average, column_count));
    plan->offsets.averages =
        gs_workspace_add(bytes, averages && plan->copies ? column_count * real_bytes : 0);
    plan->offsets.work_area = gs_workspace_add(bytes, 1);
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
    plan->sweep_count = repeats ? gs_median_pass_count(problem->front.is_double) : 1;

    plan->rows = gs_cut_boxes(problem->samples.shape, gs_first_axis_dim(problem),
                              max_frames / plan->frames_per_piece);
    plan->cufft.count = plan->rows.rows_per_box * plan->frames_per_piece;

    const size_t spare_frames = plan->cufft.count * gs_bins_per_line(problem) / MIN_SUM_COUNT;
    const size_t longest_sum =
        problem->average == GS_MEAN
            ? gs_clamp(spare_frames, MIN_FRAMES_PER_SUM, gs_spectra_tuning.max_frames_per_sum)
            : 1;
    plan->frames_per_sum =
        gs_ceil_div(plan->frames_per_piece, gs_ceil_div(plan->frames_per_piece, longest_sum));
}

// Leaves `view` as it will lie in those buffers.
static void lay_out_buffers(gs_buffer *buffers, size_t count, gs_view *view, size_t *bytes) {
    for (size_t i = 0; i < count; i++) {
        buffers[i].offset = gs_workspace_add(bytes, gs_view_bytes(view));
    }
    *view = gs_view_packed_in_memory_order(view, NULL);
}

static void lay_out(gs_spectra_plan *plan, size_t max_frames, size_t max_depth) {
    const gs_spectra_problem *problem = plan->problem;
    cut_batches(plan, max_frames, plan->min_rows);
    plan->max_frames = gs_min(max_frames, plan->cufft.count);
    plan->depth = gs_is_resident(problem) ? 1 : gs_min(max_depth, gs_spectra_batch_count(plan));
    gs_spectra_batch batch = gs_spectra_batch_at(plan, 0);
    size_t bytes = 0;
    if (!problem->are_samples_resident) {
        lay_out_buffers(plan->sample_buffers, plan->depth, &batch.samples, &bytes);
    }
    if (!problem->is_result_resident) {
        lay_out_buffers(plan->result_buffers, plan->depth, &batch.result, &bytes);
    }
    choose_steps(plan, &batch);
    lay_out_steps(plan, &batch, &bytes);
    plan->workspace_bytes = bytes;
}

static size_t row_count_of(const gs_spectra_problem *problem) {
    size_t count = 1;
    for (int dim = 0; dim < gs_first_axis_dim(problem); dim++) {
        count *= problem->samples.shape[dim];
    }
    return count;
}

// How many of the rows that lie between a line's samples, such as channels, belong in one batch.
static size_t rows_to_take_together(const gs_spectra_problem *problem) {
    const gs_view *samples = &problem->samples;
    const int first = gs_first_axis_dim(problem);
    size_t widest_step = 0;
    for (int dim = first; dim < first + problem->rank; dim++) {
        widest_step =
            gs_max(widest_step, samples->shape[dim] > 1 ? gs_magnitude(samples->strides[dim]) : 0);
    }
    size_t count = 1;
    for (int dim = 0; dim < first; dim++) {
        const size_t step = gs_magnitude(samples->strides[dim]);
        count *= step > 0 && step < widest_step ? samples->shape[dim] : 1;
    }
    return gs_min(count, gs_max(gs_spectra_tuning.min_stretch_bytes / gs_sample_bytes(problem), 1));
}

static size_t preferred_batch_frames(const gs_spectra_problem *problem) {
    const gs_spectra_thresholds *tuning = &gs_spectra_tuning;
    const size_t frame_count = row_count_of(problem) * problem->frame_count;
    if (gs_is_resident(problem)) {
        return frame_count;
    }
    const size_t bytes = gs_view_bytes(&problem->samples) + gs_view_bytes(&problem->result);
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
    choose_transform(plan);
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
