// The steps whose result is a signal: overlap-add, filtering and resampling.
#include "csrc/ops/spectra/steps.h"
#include "csrc/runtime/base.h"
#include "kernels/fft/fused.h"
#include "kernels/fft/resample.h"

// Adds up the frames that cuFFT has left.
static gs_status add_frames(const gs_spectra_steps *steps, const gs_overlap *overlap,
                            const gs_signal *to) {
    const gs_spectra_plan *plan = steps->plan;
    return gs_cuda(gs_launch_overlap_add(to, steps->workspace + plan->offsets.spectra[GS_SAMPLES],
                                         plan->pitch,
                                         plan->cell_bytes / gs_real_bytes(plan->problem->fronts),
                                         overlap, steps->stream),
                   "add frames");
}

static gs_status overlap_add(const gs_spectra_steps *steps, const gs_frames *spectra,
                             const gs_signal *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    const gs_share *shares = steps->batch->shares;
    const size_t hop = problem->arrays[GS_OUTPUT].cut.hop;
    const size_t depth = problem->arrays[GS_SAMPLES].cut.length;
    const size_t spectrum_count = gs_cut_length(problem, GS_SAMPLES);
    // The batch's first hop starts with the last of the spectra that add to it.
    const size_t first_hop = (size_t)(shares[GS_SAMPLES].start + (ptrdiff_t)depth - 1);
    const gs_overlap overlap = {
        .frame_count = spectra->frames_per_row,
        .hop = hop,
        .length = problem->added_length,
        .start = first_hop * hop + (size_t)-shares[GS_OUTPUT].start,
        .weights = gs_table_at(steps, GS_WEIGHTS),
        .gains = gs_table_at(steps, GS_GAINS),
        .first_hop = shares[GS_SAMPLES].first,
        .omitted_hops = spectrum_count - gs_min(spectrum_count, depth),
    };
    if (plan->is_fused) {
        return gs_cuda(
            gs_launch_fused_inverse(to, spectra, gs_last_length(problem), &overlap, steps->stream),
            "start an inverse transform");
    }
    GS_TRY(gs_transform_with_cufft(steps, spectra,
                                   steps->workspace + plan->offsets.spectra[GS_SAMPLES]));
    return add_frames(steps, &overlap, to);
}

static gs_status filter(const gs_spectra_steps *steps, const gs_frames *frames,
                        const gs_signal *to) {
    const gs_spectra_plan *plan = steps->plan;
    gs_view lines;
    GS_TRY(gs_pack_source(steps, GS_PARTNER, &lines));
    gs_response response = {.data = lines.data};
    (void)gs_are_plain_lines(plan->problem, GS_PARTNER, &lines, 1, &response.row_stride_bytes);
    if (plan->is_fused) {
        return gs_cuda(gs_launch_fused_filter(to, frames, &response, steps->stream),
                       "start a filter");
    }
    char *spectra = steps->workspace + plan->offsets.spectra[GS_SAMPLES];
    GS_TRY(gs_transform_with_cufft(steps, frames, spectra));
    GS_TRY(gs_cuda(gs_launch_response(spectra, frames->frames_per_row, frames->length, &response,
                                      to, steps->stream),
                   "apply a response"));
    GS_TRY(gs_cufft_launch(&plan->cufft_plan, spectra, spectra, true,
                           steps->workspace + plan->offsets.work_area, steps->stream));
    const gs_overlap overlap = {.frame_count = frames->frames_per_row,
                                .hop = frames->hop,
                                .skip = frames->length - frames->hop,
                                .length = frames->hop};
    return add_frames(steps, &overlap, to);
}

static gs_status resample(const gs_spectra_steps *steps, const gs_frames *frames,
                          const gs_signal *to) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const size_t up = problem->arrays[GS_OUTPUT].cut.hop;
    const gs_polyphase polyphase = {
        .up = up,
        .down = frames->hop,
        .shift = problem->phase_shift,
        .tap_count = problem->tables[GS_WEIGHTS].bytes / gs_real_bytes(problem->fronts) / up,
        .taps = gs_table_at(steps, GS_WEIGHTS),
    };
    return gs_cuda(gs_launch_resampling(to, frames, &polyphase, steps->stream),
                   "start to resample");
}

gs_status gs_synthesise(const gs_spectra_steps *steps, const gs_view *outcome) {
    const gs_spectra_problem *problem = steps->plan->problem;
    gs_signal to = {
        .data = outcome->data,
        .is_double = gs_is_double(problem),
        .is_complex = gs_is_result_complex(problem),
        .row_count = steps->batch->row_count,
        .row_length = outcome->shape[problem->row_ndim],
    };
    (void)gs_are_plain_lines(problem, GS_OUTPUT, outcome, 1, &to.row_stride_bytes);
    gs_frames frames;
    GS_TRY(gs_find_frames(steps, GS_SAMPLES, &frames));
    if (problem->synthesis == GS_OVERLAP_ADD) {
        return overlap_add(steps, &frames, &to);
    }
    return (problem->synthesis == GS_FILTER ? filter : resample)(steps, &frames, &to);
}
