// The steps from a source's samples to its spectra.
#include "csrc/engine/device_copy.h"
#include "csrc/ops/spectra/steps.h"
#include "kernels/fft/fused.h"

// Returns how many samples of a stream's head the batch's frames cover.
static size_t covered_head_length(const gs_spectra_steps *steps) {
    const ptrdiff_t start = steps->batch->shares[GS_SAMPLES].start;
    return steps->plan->problem->arrays[GS_HEAD].is_given && start < 0 ? (size_t)-start : 0;
}

// Copies `from` into `to`, from entry `first` of dimension `dim` on, and from the start of the
// others.
static gs_status copy_into(gs_view to, int dim, size_t first, const gs_view *from,
                           cudaStream_t stream) {
    for (int other = 0; other < to.ndim; other++) {
        gs_view_narrow(&to, other, other == dim ? first : 0, from->shape[other]);
    }
    return gs_copy_view(&to, from, stream);
}

static gs_view last_entries(gs_view view, int dim, size_t count) {
    gs_view_narrow(&view, dim, view.shape[dim] - count, count);
    return view;
}

gs_status gs_pack_source(const gs_spectra_steps *steps, gs_spectra_role source, gs_view *lines) {
    const gs_spectra_plan *plan = steps->plan;
    const int dim = plan->problem->row_ndim;
    const gs_view *share = &steps->batch->shares[source].view;
    const size_t head_length = covered_head_length(steps);
    if (!plan->packs[source] && head_length == 0) {
        *lines = *share;
        return GS_OK;
    }
    *lines = gs_packed_source(plan->problem, share, head_length,
                              steps->workspace + plan->offsets.packed[source]);
    if (head_length > 0) {
        const gs_view head = last_entries(steps->batch->shares[GS_HEAD].view, dim, head_length);
        GS_TRY(copy_into(*lines, dim, 0, &head, steps->stream));
    } else if (gs_view_size(lines) > gs_view_size(share)) {
        GS_TRY(gs_cuda(cudaMemsetAsync(lines->data, 0, gs_view_bytes(lines), steps->stream),
                       "clear memory"));
    }
    return copy_into(*lines, dim, head_length, share, steps->stream);
}

// The tail starts where the next frame would.
static gs_status keep_tail(const gs_spectra_steps *steps, const gs_view *lines) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const gs_cut *cut = &problem->arrays[GS_SAMPLES].cut;
    if (!problem->arrays[GS_TAIL].is_given || !gs_writes_result(steps->plan, steps->batch) ||
        cut->length + cut->remainder <= cut->hop) {
        return GS_OK;
    }
    const gs_view tail =
        last_entries(*lines, problem->row_ndim, cut->length + cut->remainder - cut->hop);
    return copy_into(steps->batch->shares[GS_TAIL].view, problem->row_ndim, 0, &tail,
                     steps->stream);
}

gs_status gs_find_frames(const gs_spectra_steps *steps, gs_spectra_role source, gs_frames *frames) {
    gs_view lines;
    GS_TRY(gs_pack_source(steps, source, &lines));
    *frames = gs_frames_of(steps->plan, steps->batch, source);
    frames->data = lines.data;
    frames->row_length += covered_head_length(steps);
    frames->start += (ptrdiff_t)covered_head_length(steps);
    frames->front.window = gs_table_at(steps, source);
    (void)gs_are_plain_lines(steps->plan->problem, source, &lines, 1, &frames->row_stride_bytes);
    return keep_tail(steps, &lines);
}

// Frames of one sample would go one by one, so they are joined into the longest frames there are.
static gs_status convert(const gs_spectra_steps *steps, gs_frames frames, char *to) {
    const size_t sample_bytes = gs_part_count(&frames.front) * gs_raw_part_bytes(&frames.front);
    if (frames.row_stride_bytes == (ptrdiff_t)(frames.row_length * sample_bytes)) {
        frames.row_length *= frames.row_count;
        frames.row_count = 1;
    }
    frames.frames_per_row = 1;
    frames.length = frames.padded_length = frames.row_length;
    return gs_cuda(gs_launch_framing(to, &frames, false, NULL, steps->stream),
                   "start a conversion");
}

static gs_status conjugate(const gs_spectra_steps *steps, char *data, size_t count) {
    const bool is_double = gs_is_double(steps->plan->problem);
    return gs_cuda(gs_launch_conjugate(data, is_double, count, steps->stream),
                   "conjugate a spectrum");
}

// At an odd length, the inverse real transform is the real part of a complex one of the half
// spectrum, doubled but for bin 0.
static gs_status frame_half_spectra(const gs_spectra_steps *steps, gs_frames frames, char *to) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const size_t line_count = frames.row_count * frames.frames_per_row;
    const bool is_odd = gs_last_length(problem) % 2 == 1;
    frames.front.scale *= is_odd ? 2 : 1;
    GS_TRY(
        gs_cuda(gs_launch_framing(to, &frames, true, NULL, steps->stream), "start a conversion"));
    if (problem->conjugates) {
        GS_TRY(conjugate(steps, to, line_count * frames.padded_length));
    }

    const gs_half_spectra halves = {
        .data = to,
        .is_double = frames.front.is_double,
        .count = line_count / steps->plan->box_lines,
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

gs_status gs_transform_with_cufft(const gs_spectra_steps *steps, const gs_frames *frames,
                                  char *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_transform transform = plan->problem->transform;
    const bool is_in_place = plan->cufft.type == GS_COMPLEX_TO_COMPLEX;
    char *from = (char *)frames->data;
    if (plan->writes_frames) {
        from = is_in_place ? to : steps->workspace + plan->offsets.frames;
    }
    if (transform == GS_INVERSE_REAL) {
        GS_TRY(frame_half_spectra(steps, *frames, from));
    } else if (plan->writes_frames) {
        const bool as_complex = is_in_place && plan->cell_bytes > gs_real_bytes(&frames->front);
        char *scratch = steps->workspace + plan->offsets.scratch;
        GS_TRY(gs_cuda(gs_launch_framing(from, frames, as_complex, scratch, steps->stream),
                       "start a conversion"));
    }
    return gs_cufft_launch(&plan->cufft_plan, to, from,
                           transform == GS_INVERSE || transform == GS_INVERSE_REAL,
                           steps->workspace + plan->offsets.work_area, steps->stream);
}

static gs_status transform_fused(const gs_spectra_steps *steps, const gs_frames *frames, char *to) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const bool is_power = problem->measure == GS_POWER;
    const gs_fused_result result = {
        .data = to,
        .is_one_sided = problem->transform == GS_FORWARD_REAL,
        .is_inverse = problem->transform == GS_INVERSE,
        .is_power = is_power,
        .is_in_decibels = problem->in_decibels && problem->average == GS_NO_AVERAGE,
        .frames_per_sum = is_power ? steps->plan->frames_per_sum : 1,
    };
    return gs_cuda(gs_launch_fused(&result, frames, steps->stream), "start a transform");
}

gs_status gs_transform_source(const gs_spectra_steps *steps, gs_spectra_role source, char *to) {
    const gs_spectra_plan *plan = steps->plan;
    gs_frames frames;
    GS_TRY(gs_find_frames(steps, source, &frames));
    if (plan->problem->transform == GS_NO_TRANSFORM) {
        return convert(steps, frames, to);
    }
    GS_TRY((plan->is_fused ? transform_fused : gs_transform_with_cufft)(steps, &frames, to));
    const bool conjugates =
        plan->problem->conjugates && plan->problem->transform == GS_FORWARD_REAL;
    return conjugates ? conjugate(steps, to, steps->batch->row_count * plan->pitch) : GS_OK;
}
