#include "csrc/ops/spectra/plan.h"

#include "csrc/ops/device_array.h"
#include "kernels/fft/average.h"
#include "kernels/fft/fused.h"

// The more batches, the less of the first upload and of the last download is exposed.
#define PREFERRED_BATCH_COUNT 16
// Past 2^31 numbers in a batch, cuFFT refuses some lengths.
#define MAX_CUFFT_CELLS ((size_t)1 << 30)
// Runs of frames are made no longer than leaves this many sums, which fill the GPU several times.
#define MIN_SUM_COUNT ((size_t)6 << 20)
// A shorter run would write almost as much as it saves.
#define MIN_RUN_LENGTH 4

static void choose_transform(gs_spectra_plan *plan) {
    const gs_spectra_request *request = plan->request;
    const gs_transform transform = request->transform;
    const size_t length = gs_last_length(request);
    const bool has_kernel = transform == GS_FORWARD || transform == GS_FORWARD_REAL ||
                            (transform == GS_INVERSE && request->front.is_complex);
    plan->is_fused = has_kernel && request->rank == 1 && request->tuning.fuses &&
                     gs_can_fuse(&request->front, length);
    plan->uses_cufft = transform != GS_NO_TRANSFORM && !plan->is_fused;
    plan->measures =
        request->measure != GS_COMPLEX && !(plan->is_fused && request->measure == GS_POWER);

    plan->cufft = (gs_cufft_shape){.is_double = request->front.is_double, .rank = request->rank};
    plan->box_lines = 1;
    for (int axis = 0; axis < request->rank; axis++) {
        plan->cufft.lengths[axis] = request->lengths[axis];
        plan->box_lines *= axis + 1 < request->rank ? request->lengths[axis] : 1;
    }
    plan->padded_length = plan->pitch = length;
    plan->cell_bytes = 2 * gs_real_bytes(&request->front);
    if (transform == GS_NO_TRANSFORM) {
        plan->cell_bytes = gs_result_element_bytes(request);
    } else if (transform == GS_FORWARD_REAL && length % 2 == 0) {
        plan->cufft.type = GS_REAL_TO_COMPLEX;
        plan->pitch = length / 2 + 1;
    } else if (transform == GS_INVERSE_REAL && length % 2 == 0) {
        plan->cufft.type = GS_COMPLEX_TO_REAL;
        plan->padded_length = length / 2 + 1;
        plan->cell_bytes = gs_real_bytes(&request->front);
    }
}

size_t gs_spectra_batch_count(const gs_spectra_plan *plan) {
    return plan->rows.batch_count * plan->sweep_count * plan->piece_count;
}

static void move_back(gs_view *view, int dim, size_t count) {
    view->data -= (ptrdiff_t)count * view->strides[dim];
    view->shape[dim] += count;
}

// cuFFT always transforms a whole batch. A lane has the room for that, but the caller's arrays do
// not, so there a short batch starts early, and repeats a little of the one before.
gs_spectra_batch gs_spectra_batch_at(const gs_spectra_plan *plan, size_t index) {
    const gs_spectra_request *request = plan->request;
    const size_t box = index / plan->piece_count / plan->sweep_count;
    gs_spectra_batch batch = {
        .samples = gs_batch_view(&request->samples, &plan->rows, box),
        .result = gs_batch_view(&request->result, &plan->rows, box),
        .row_count = 1,
        .piece = index % plan->piece_count,
        .sweep = index / plan->piece_count % plan->sweep_count,
    };
    const bool averages = request->average != GS_NO_AVERAGE;
    size_t first_frame = batch.piece * plan->frames_per_piece;
    if (request->is_result_resident && !averages) {
        const int dim = plan->rows.cut_dim;
        const size_t missing = plan->rows.step - batch.samples.shape[dim];
        move_back(&batch.samples, dim, missing);
        move_back(&batch.result, dim, missing);
        first_frame = gs_min(first_frame, request->frame_count - plan->frames_per_piece);
    }
    batch.frame_count = gs_min(plan->frames_per_piece, request->frame_count - first_frame);
    gs_view_narrow(&batch.samples, batch.samples.ndim - 2, first_frame * request->hop,
                   gs_frames_span(request, batch.frame_count));
    if (!averages) {
        gs_view_narrow(&batch.result, gs_first_axis_dim(request), first_frame, batch.frame_count);
    }
    for (int dim = 0; dim < gs_first_axis_dim(request); dim++) {
        batch.row_count *= batch.samples.shape[dim];
    }
    return batch;
}

gs_spectra_batch gs_spectra_batch_in_lane(const gs_spectra_plan *plan,
                                          const gs_spectra_batch *batch, gs_lane lane) {
    gs_spectra_batch moved = *batch;
    if (!plan->request->are_samples_resident) {
        moved.samples = gs_view_packed_in_memory_order(&batch->samples, lane.input);
    }
    if (!plan->request->is_result_resident) {
        moved.result = gs_view_packed_in_memory_order(&batch->result, lane.output);
    }
    return moved;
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
    for (int axis = 0; axis + 1 < plan->request->rank; axis++) {
        padded.shape[gs_first_axis_dim(plan->request) + axis] = plan->request->lengths[axis];
    }
    return gs_view_packed_like(&padded, data, padded.element_bytes);
}

gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    return (gs_frames){
        .front = plan->request->front,
        .row_count = batch->row_count * plan->box_lines,
        .frames_per_row = batch->frame_count,
        .hop = plan->request->hop,
        .length = plan->request->frame_length,
        .padded_length = plan->padded_length,
    };
}

// Whether cuFFT can take the samples as they are, once they are packed.
static bool needs_no_front_end(const gs_spectra_plan *plan) {
    const gs_spectra_request *request = plan->request;
    const gs_front_end *front = &request->front;
    return (front->type == GS_FLOAT32 || front->type == GS_FLOAT64) && !front->window &&
           front->scale == 1 && front->offsets[0] == 0 && front->offsets[1] == 0 &&
           front->detrend == GS_KEEP_TREND && request->transform != GS_INVERSE_REAL &&
           front->is_complex == (plan->cufft.type == GS_COMPLEX_TO_COMPLEX) &&
           request->frame_count == 1 && request->frame_length == plan->padded_length &&
           (request->is_result_resident || !request->are_samples_resident);
}

// Whether every batch of `view` starts as well aligned as the first. Those in lanes always do.
static bool stays_aligned(const gs_spectra_request *request, const gs_view *view, size_t bytes) {
    const bool is_resident =
        view == &request->samples ? request->are_samples_resident : request->is_result_resident;
    bool is_aligned = true;
    for (int dim = 0; is_resident && dim <= gs_first_axis_dim(request); dim++) {
        const bool is_cut = dim < gs_first_axis_dim(request) || request->frame_count > 1;
        is_aligned &=
            !is_cut || view->shape[dim] == 1 || view->strides[dim] % (ptrdiff_t)bytes == 0;
    }
    return is_aligned;
}

// By the first batch. Later ones are no larger, and so no less regular.
static void choose_steps(gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    const gs_spectra_request *request = plan->request;
    const gs_view *samples = &batch->samples;
    const gs_view padded = gs_padded_samples(plan, samples, NULL);
    ptrdiff_t stride_bytes = 0;
    plan->packs = gs_view_size(&padded) != gs_view_size(samples) ||
                  !gs_are_plain_lines(samples, &stride_bytes) ||
                  !stays_aligned(request, &request->samples, samples->element_bytes);

    const size_t complex_bytes = 2 * gs_real_bytes(&request->front);
    const bool suits_cufft =
        plan->packs || (gs_is_plain_array(samples, complex_bytes) &&
                        stays_aligned(request, &request->samples, complex_bytes));
    plan->writes_frames = plan->uses_cufft && !(suits_cufft && needs_no_front_end(plan));

    const size_t element_bytes = request->result.element_bytes;
    const bool has_gaps =
        request->measure == GS_COMPLEX &&
        (plan->pitch != gs_bins_per_line(request) || plan->cell_bytes != element_bytes);
    plan->copies = has_gaps || !gs_is_plain_array(&batch->result, element_bytes) ||
                   !stays_aligned(request, &request->result, element_bytes);
}

static size_t state_bytes(gs_average average, size_t column_count) {
    if (average == GS_NO_AVERAGE) {
        return 0;
    }
    return average == GS_MEAN ? gs_mean_state_bytes(column_count)
                              : gs_median_state_bytes(column_count);
}

static void lay_out_steps(gs_spectra_plan *plan, const gs_spectra_batch *batch, size_t *bytes) {
    const gs_spectra_request *request = plan->request;
    const gs_frames frames = gs_frames_of(plan, batch);
    const gs_view padded = gs_padded_samples(plan, &batch->samples, NULL);
    const size_t real_bytes = gs_real_bytes(&request->front);
    const size_t line_count = frames.row_count * frames.frames_per_row;
    const size_t column_count = batch->row_count * gs_bins_per_line(request);
    const bool averages = request->average != GS_NO_AVERAGE;

    // A complex transform's frames are written where its spectra will be.
    const bool has_frames = plan->writes_frames && plan->cufft.type != GS_COMPLEX_TO_COMPLEX;
    const size_t line_bytes =
        plan->padded_length * real_bytes * (plan->cufft.type == GS_COMPLEX_TO_REAL ? 2 : 1);
    const bool has_spectra = request->measure == GS_COMPLEX ? plan->copies : plan->measures;
    const bool has_measures = request->measure != GS_COMPLEX && (plan->copies || averages);
    const size_t run_count = gs_ceil_div(batch->frame_count, plan->run_length);

    plan->offsets.window = gs_workspace_add(bytes, gs_window_bytes(request));
    plan->offsets.packed = gs_workspace_add(bytes, plan->packs ? gs_view_bytes(&padded) : 0);
    plan->offsets.scratch =
        gs_workspace_add(bytes, plan->is_fused ? 0 : gs_framing_scratch_bytes(&frames));
    plan->offsets.frames = gs_workspace_add(bytes, has_frames ? line_count * line_bytes : 0);
    plan->offsets.spectra =
        gs_workspace_add(bytes, has_spectra ? line_count * plan->pitch * plan->cell_bytes : 0);
    plan->offsets.measures =
        gs_workspace_add(bytes, has_measures ? run_count * column_count * real_bytes : 0);
    plan->offsets.state = gs_workspace_add(bytes, state_bytes(request->average, column_count));
    plan->offsets.averages =
        gs_workspace_add(bytes, averages && plan->copies ? column_count * real_bytes : 0);
    plan->offsets.work_area = gs_workspace_add(bytes, 1);
}

// Takes `min_rows` together before it takes more than one frame of each.
static void cut_batches(gs_spectra_plan *plan, size_t max_frames, size_t min_rows) {
    const gs_spectra_request *request = plan->request;
    max_frames = gs_min(max_frames, request->tuning.max_batch_frames);
    if (plan->uses_cufft) {
        const size_t cell_count = plan->box_lines * gs_last_length(request);
        max_frames = gs_min(max_frames, gs_max(MAX_CUFFT_CELLS / cell_count, 1));
    }
    const size_t longest_piece = gs_max(max_frames / min_rows, 1);
    plan->frames_per_piece =
        gs_ceil_div(request->frame_count, gs_ceil_div(request->frame_count, longest_piece));
    plan->piece_count = gs_ceil_div(request->frame_count, plan->frames_per_piece);
    const bool repeats = request->average == GS_MEDIAN && plan->piece_count > 1;
    plan->sweep_count = repeats ? gs_median_pass_count(request->front.is_double) : 1;

    gs_view rows = request->samples;
    rows.ndim = gs_first_axis_dim(request) + 1;
    plan->rows = gs_batch_rows(&rows, max_frames / plan->frames_per_piece);
    plan->cufft.count = plan->rows.rows_per_batch * plan->frames_per_piece;

    const size_t spare_frames = plan->cufft.count * gs_bins_per_line(request) / MIN_SUM_COUNT;
    const size_t longest_run =
        request->average == GS_MEAN
            ? gs_clamp(spare_frames, MIN_RUN_LENGTH, request->tuning.max_run_length)
            : 1;
    plan->run_length =
        gs_ceil_div(plan->frames_per_piece, gs_ceil_div(plan->frames_per_piece, longest_run));
}

static void lay_out(gs_spectra_plan *plan, size_t max_frames, size_t min_rows, size_t max_lanes) {
    cut_batches(plan, max_frames, min_rows);
    gs_spectra_batch batch = gs_spectra_batch_at(plan, 0);
    size_t bytes = 0;
    const gs_spectra_request *request = plan->request;
    if (!gs_is_resident(request)) {
        batch = gs_spectra_batch_in_lane(plan, &batch, (gs_lane){0});
        plan->lanes =
            gs_lay_out_lanes(&bytes, gs_min(max_lanes, gs_spectra_batch_count(plan)),
                             request->are_samples_resident ? 0 : gs_view_bytes(&batch.samples),
                             request->is_result_resident ? 0 : gs_view_bytes(&batch.result));
    }
    choose_steps(plan, &batch);
    lay_out_steps(plan, &batch, &bytes);
    if (plan->uses_cufft) {
        plan->workspace_bytes = bytes;
        plan->device_bytes = gs_workspace_footprint(bytes + gs_cufft_max_work_bytes(&plan->cufft)) +
                             gs_cufft_plan(&plan->cufft).bytes;
    } else {
        plan->workspace_bytes = plan->device_bytes = gs_workspace_footprint(bytes);
    }
}

static size_t row_count_of(const gs_spectra_request *request) {
    size_t count = 1;
    for (int dim = 0; dim < gs_first_axis_dim(request); dim++) {
        count *= request->samples.shape[dim];
    }
    return count;
}

// How many of the rows that lie between a line's samples, such as channels, belong in one batch.
static size_t rows_to_take_together(const gs_spectra_request *request) {
    const gs_view *samples = &request->samples;
    const int first = gs_first_axis_dim(request);
    size_t widest_step = 0;
    for (int dim = first; dim < first + request->rank; dim++) {
        widest_step =
            gs_max(widest_step, samples->shape[dim] > 1 ? gs_magnitude(samples->strides[dim]) : 0);
    }
    size_t count = 1;
    for (int dim = 0; dim < first; dim++) {
        const size_t step = gs_magnitude(samples->strides[dim]);
        count *= step > 0 && step < widest_step ? samples->shape[dim] : 1;
    }
    return gs_min(count, gs_max(request->tuning.min_run_bytes / gs_sample_bytes(request), 1));
}

static size_t preferred_batch_frames(const gs_spectra_request *request) {
    const gs_spectra_tuning *tuning = &request->tuning;
    const size_t frame_count = row_count_of(request) * request->frame_count;
    if (gs_is_resident(request)) {
        return frame_count;
    }
    const size_t bytes = gs_view_bytes(&request->samples) + gs_view_bytes(&request->result);
    const size_t batch_bytes =
        gs_clamp(bytes / PREFERRED_BATCH_COUNT, tuning->min_batch_bytes, tuning->max_batch_bytes);
    return batch_bytes / gs_ceil_div(bytes, frame_count);
}

// Halves the batches until they fit or have `min_frames`.
static void shrink(gs_spectra_plan *plan, size_t max_bytes, size_t min_frames, size_t min_rows) {
    for (size_t frames = plan->cufft.count;
         plan->device_bytes > max_bytes && frames > min_frames;) {
        frames = gs_max(gs_ceil_div(gs_min(frames, plan->cufft.count), 2), min_frames);
        lay_out(plan, frames, min_rows, GS_MAX_LANES);
    }
}

// Batches have at least `min_frames`, unless the budget forbids it.
static void lay_out_preferred(gs_spectra_plan *plan, size_t min_frames, size_t min_rows,
                              size_t budget_bytes) {
    const gs_spectra_request *request = plan->request;
    lay_out(plan, gs_max(preferred_batch_frames(request), min_frames), min_rows, GS_MAX_LANES);
    shrink(plan, gs_min(request->tuning.max_workspace_bytes, budget_bytes), min_frames, min_rows);
}

void gs_plan_spectra(gs_spectra_plan *plan, const gs_spectra_request *request,
                     size_t budget_bytes) {
    *plan = (gs_spectra_plan){.request = request};
    choose_transform(plan);
    const size_t min_rows = rows_to_take_together(request);

    // To fit, give up a median's single sweep first, then batch size, and overlap last.
    if (request->average == GS_MEDIAN) {
        lay_out_preferred(plan, min_rows * request->frame_count, min_rows, budget_bytes);
        if (plan->device_bytes <= gs_min(request->tuning.max_workspace_bytes, budget_bytes) &&
            plan->piece_count == 1) {
            return;
        }
    }
    lay_out_preferred(plan, min_rows, min_rows, budget_bytes);
    shrink(plan, budget_bytes, 1, min_rows);
    while (plan->device_bytes > budget_bytes && plan->lanes.count > 1) {
        lay_out(plan, 1, 1, plan->lanes.count - 1);
    }
}

gs_plan gs_describe_spectra_plan(const gs_spectra_plan *plan) {
    const char *transform = plan->is_fused ? "fused FFT" : "cuFFT";
    const char *algorithm = plan->request->transform == GS_NO_TRANSFORM ? "conversion" : transform;
    return (gs_plan){algorithm, plan->device_bytes, gs_spectra_batch_count(plan)};
}
