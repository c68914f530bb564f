#include "csrc/ops/spectra/steps.h"

#include "csrc/engine/device_copy.h"
#include "kernels/fft/average.h"
#include "kernels/fft/fused.h"

// A window is small beside its samples, so it does without the pipeline.
gs_status gs_begin_spectra(const gs_spectra_steps *steps) {
    const gs_spectra_problem *problem = steps->plan->problem;
    if (!problem->front.window) {
        return GS_OK;
    }
    return gs_cuda(cudaMemcpyAsync(steps->workspace + steps->plan->offsets.window,
                                   problem->front.window, gs_window_bytes(problem),
                                   cudaMemcpyDefault, steps->stream),
                   "upload a window");
}

bool gs_writes_result(const gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    return plan->problem->average == GS_NO_AVERAGE ||
           (batch->piece + 1 == plan->piece_count && batch->sweep + 1 == plan->sweep_count);
}

static gs_status clear(void *data, size_t bytes, cudaStream_t stream) {
    return gs_cuda(cudaMemsetAsync(data, 0, bytes, stream), "clear memory");
}

// Packs the samples if it must, and tells where their frames are.
static gs_status find_frames(const gs_spectra_steps *steps, const gs_spectra_batch *batch,
                             gs_frames *frames) {
    const gs_spectra_plan *plan = steps->plan;
    gs_view samples = batch->samples;
    if (plan->packs) {
        samples = gs_padded_samples(plan, &batch->samples, steps->workspace + plan->offsets.packed);
        if (gs_view_size(&samples) > gs_view_size(&batch->samples)) {
            GS_TRY(clear(samples.data, gs_view_bytes(&samples), steps->stream));
        }
        gs_view corner = samples;
        for (int dim = 0; dim < corner.ndim; dim++) {
            corner.shape[dim] = batch->samples.shape[dim];
        }
        GS_TRY(gs_copy_view(&corner, &batch->samples, steps->stream));
    }
    *frames = gs_frames_of(plan, batch);
    frames->data = samples.data;
    (void)gs_are_plain_lines(&samples, &frames->row_stride_bytes);
    if (frames->front.window) {
        frames->front.window = steps->workspace + plan->offsets.window;
    }
    return GS_OK;
}

// Frames of one sample would go one by one, so they are joined into the longest frames there are.
static gs_status convert(const gs_spectra_steps *steps, gs_frames frames, char *to) {
    frames.length = frames.frames_per_row;
    frames.frames_per_row = 1;
    if (frames.row_stride_bytes ==
        (ptrdiff_t)(frames.length * gs_sample_bytes(steps->plan->problem))) {
        frames.length *= frames.row_count;
        frames.row_count = 1;
    }
    frames.padded_length = frames.length;
    return gs_cuda(gs_launch_framing(to, &frames, false, NULL, steps->stream),
                   "start a conversion");
}

static gs_status conjugate(const gs_spectra_steps *steps, char *data, size_t count) {
    const bool is_double = steps->plan->problem->front.is_double;
    return gs_cuda(gs_launch_conjugate(data, is_double, count, steps->stream),
                   "conjugate a spectrum");
}

// At an odd length, the inverse real transform is the real part of a complex one of the half
// spectrum, doubled but for bin 0.
static gs_status frame_half_spectra(const gs_spectra_steps *steps, gs_frames frames, char *to) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const bool is_odd = gs_last_length(problem) % 2 == 1;
    frames.front.scale *= is_odd ? 2 : 1;
    GS_TRY(
        gs_cuda(gs_launch_framing(to, &frames, true, NULL, steps->stream), "start a conversion"));
    if (problem->conjugates) {
        GS_TRY(conjugate(steps, to, frames.row_count * frames.padded_length));
    }

    const gs_half_spectra halves = {
        .data = to,
        .is_double = frames.front.is_double,
        .count = frames.row_count / steps->plan->box_lines,
        .height = problem->rank > 2 ? problem->lengths[0] : 1,
        .width = problem->rank > 1 ? problem->lengths[problem->rank - 2] : 1,
        .pitch = frames.padded_length,
    };
    cudaError_t error = gs_launch_make_hermitian(&halves, 0, is_odd ? 0.5 : 1, steps->stream);
    if (error == cudaSuccess && !is_odd) {
        error = gs_launch_make_hermitian(&halves, halves.pitch - 1, 1, steps->stream);
    }
    return gs_cuda(error, "prepare a spectrum");
}

static gs_status transform_with_cufft(const gs_spectra_steps *steps, const gs_frames *frames,
                                      char *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_transform transform = plan->problem->transform;
    const bool is_complex = plan->cufft.type == GS_COMPLEX_TO_COMPLEX;
    char *from = (char *)frames->data;
    if (plan->writes_frames) {
        from = is_complex ? to : steps->workspace + plan->offsets.frames;
    }
    if (transform == GS_INVERSE_REAL) {
        GS_TRY(frame_half_spectra(steps, *frames, from));
    } else if (plan->writes_frames) {
        char *scratch = steps->workspace + plan->offsets.scratch;
        GS_TRY(gs_cuda(gs_launch_framing(from, frames, is_complex, scratch, steps->stream),
                       "start a conversion"));
    }
    return gs_cufft_launch(&plan->cufft_plan, to, from,
                           transform == GS_INVERSE || transform == GS_INVERSE_REAL,
                           steps->workspace + plan->offsets.work_area, steps->stream);
}

// Leaves spectra at `to`, or powers if the fused kernel can.
static gs_status transform(const gs_spectra_steps *steps, const gs_spectra_batch *batch, char *to) {
    const gs_spectra_plan *plan = steps->plan;
    gs_frames frames;
    GS_TRY(find_frames(steps, batch, &frames));
    if (plan->uses_cufft) {
        return transform_with_cufft(steps, &frames, to);
    }
    if (!plan->is_fused) {
        return convert(steps, frames, to);
    }
    const gs_fused_result result = {
        .data = to,
        .is_one_sided = plan->problem->transform == GS_FORWARD_REAL,
        .is_inverse = plan->problem->transform == GS_INVERSE,
        .is_power = plan->problem->measure == GS_POWER,
        .frames_per_sum = plan->frames_per_sum,
    };
    return gs_cuda(gs_launch_fused(&result, &frames, steps->stream), "start a transform");
}

static gs_measures measures_at(const gs_spectra_plan *plan, const gs_spectra_batch *batch,
                               size_t frames_per_row, void *data) {
    return (gs_measures){data, plan->problem->front.is_double, batch->row_count, frames_per_row,
                         gs_bins_per_line(plan->problem)};
}

static gs_status measure(const gs_spectra_steps *steps, const gs_spectra_batch *batch,
                         const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    if (!plan->measures) {
        return transform(steps, batch, to->data);
    }
    char *spectra = steps->workspace + plan->offsets.spectra;
    GS_TRY(transform(steps, batch, spectra));
    const gs_spectra from = {spectra, batch->frame_count, plan->pitch,
                             problem->front.is_complex ? 0 : gs_last_length(problem)};
    return gs_cuda(
        gs_launch_measure(to, &from, problem->measure, plan->frames_per_sum, steps->stream),
        "measure spectra");
}

static gs_status add_to_mean(const gs_spectra_steps *steps, const gs_spectra_batch *batch,
                             const gs_measures *powers, const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    char *state = steps->workspace + plan->offsets.state;
    cudaError_t error = gs_launch_add_to_mean(state, powers, batch->piece == 0, steps->stream);
    if (error == cudaSuccess && gs_writes_result(plan, batch)) {
        error = gs_launch_finish_mean(to, state, plan->problem->average_factor, steps->stream);
    }
    return gs_cuda(error, "start a mean");
}

// A sweep is one of the median's passes, or all of them if it has a single piece.
static gs_status add_to_median(const gs_spectra_steps *steps, const gs_spectra_batch *batch,
                               const gs_measures *powers, const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    char *state = steps->workspace + plan->offsets.state;
    if (batch->sweep == 0 && batch->piece == 0) {
        GS_TRY(clear(state, gs_median_state_bytes(to->row_count * to->bin_count), steps->stream));
    }
    const size_t pass_count = gs_median_pass_count(to->is_double) / plan->sweep_count;
    cudaError_t error = cudaSuccess;
    for (size_t pass = batch->sweep; error == cudaSuccess && pass < batch->sweep + pass_count;
         pass++) {
        error = gs_launch_count_for_median(state, powers, pass, steps->stream);
        if (error == cudaSuccess && batch->piece + 1 == plan->piece_count) {
            error = gs_launch_end_median_pass(to, state, problem->frame_count, pass,
                                              problem->average_factor, steps->stream);
        }
    }
    return gs_cuda(error, "start a median");
}

// Where the last step leaves the batch's result.
static gs_view outcome_of(const gs_spectra_steps *steps, const gs_spectra_batch *batch) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_view *result = &batch->result;
    if (!plan->copies) {
        return *result;
    }
    if (plan->problem->measure != GS_COMPLEX) {
        const bool averages = plan->problem->average != GS_NO_AVERAGE;
        char *data =
            steps->workspace + (averages ? plan->offsets.averages : plan->offsets.measures);
        return gs_view_packed_like(result, data, result->element_bytes);
    }
    gs_view cells = *result;
    cells.shape[cells.ndim - 1] = plan->pitch;
    cells = gs_view_packed_like(&cells, steps->workspace + plan->offsets.spectra, plan->cell_bytes);
    cells.shape[cells.ndim - 1] = gs_bins_per_line(plan->problem);
    cells.element_bytes = result->element_bytes;
    return cells;
}

gs_status gs_launch_spectra(const gs_spectra_steps *steps, const gs_spectra_batch *batch) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    const gs_view outcome = outcome_of(steps, batch);
    if (problem->measure == GS_COMPLEX) {
        GS_TRY(transform(steps, batch, outcome.data));
        if (problem->conjugates && problem->transform == GS_FORWARD_REAL) {
            GS_TRY(conjugate(steps, outcome.data, batch->row_count * plan->pitch));
        }
    } else if (problem->average == GS_NO_AVERAGE) {
        const gs_measures measures = measures_at(plan, batch, batch->frame_count, outcome.data);
        GS_TRY(measure(steps, batch, &measures));
    } else {
        const gs_measures powers =
            measures_at(plan, batch, gs_ceil_div(batch->frame_count, plan->frames_per_sum),
                        steps->workspace + plan->offsets.measures);
        const gs_measures averages = measures_at(plan, batch, 1, outcome.data);
        GS_TRY(measure(steps, batch, &powers));
        GS_TRY((problem->average == GS_MEAN ? add_to_mean : add_to_median)(steps, batch, &powers,
                                                                           &averages));
    }
    const bool copies = plan->copies && gs_writes_result(plan, batch);
    return copies ? gs_copy_view(&batch->result, &outcome, steps->stream) : GS_OK;
}
