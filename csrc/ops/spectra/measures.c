// The steps from samples to a measure of their spectra, and to its average.
#include "csrc/ops/spectra/steps.h"
#include "csrc/runtime/base.h"
#include "kernels/fft/average.h"

// Returns how many of the batch's frames lie wholly within a source. The shorter of two sources is
// padded for their product, but its own power is that of its own frames.
static size_t whole_frame_count(const gs_spectra_steps *steps, gs_spectra_role source) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const gs_cut *cut = &problem->arrays[source].cut;
    const size_t length = gs_cut_length(problem, source);
    const size_t count = length < cut->length ? 0 : (length - cut->length) / cut->hop + 1;
    return count - gs_min(count, steps->batch->first_frame);
}

static gs_status measure(const gs_spectra_steps *steps, const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    if (!plan->measures) {
        return gs_transform_source(steps, GS_SAMPLES, to->data);
    }
    gs_spectrum_pairs from = {0};
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        char *spectra = steps->workspace + plan->offsets.spectra[source];
        GS_TRY(gs_transform_source(steps, source, spectra));
        from.spectra[source] =
            (gs_spectra){spectra, steps->batch->frame_count, plan->pitch,
                         problem->fronts[source].is_complex ? 0 : gs_last_length(problem)};
        from.powered_frames[source] = whole_frame_count(steps, source);
    }
    const bool in_decibels = problem->in_decibels && problem->average == GS_NO_AVERAGE;
    return gs_cuda(gs_is_cross(problem)
                       ? gs_launch_cross_measure(to, &from, problem->measure, plan->frames_per_sum,
                                                 steps->stream)
                       : gs_launch_measure(to, from.spectra, problem->measure, in_decibels,
                                           plan->frames_per_sum, steps->stream),
                   "measure spectra");
}

static gs_finish finish_of(const gs_spectra_steps *steps) {
    const gs_spectra_problem *problem = steps->plan->problem;
    const bool is_stream = problem->arrays[GS_SUMS].is_given;
    return (gs_finish){
        .earlier_sums = is_stream ? (const double *)steps->batch->shares[GS_SUMS].view.data : NULL,
        .is_coherence = problem->measure == GS_COHERENCE,
        .factor = problem->average_factor,
        .in_decibels = problem->in_decibels,
    };
}

// A lone piece with no more sums than the state has room for is finished as it is.
static gs_status add_to_mean(const gs_spectra_steps *steps, const gs_measures *powers,
                             const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    gs_measures sums = gs_partial_sums(steps->workspace + plan->offsets.state,
                                       powers->row_count * powers->bin_count);
    cudaError_t error = cudaSuccess;
    if (plan->piece_count == 1 && powers->frames_per_row <= sums.frames_per_row) {
        sums = *powers;
    } else {
        error = gs_launch_add_to_mean(sums.data, powers, steps->batch->piece == 0, steps->stream);
    }
    if (error == cudaSuccess && gs_writes_result(plan, steps->batch)) {
        const gs_finish finish = finish_of(steps);
        error = gs_launch_finish_mean(to, &sums, &finish, steps->stream);
    }
    return gs_cuda(error, "start a mean");
}

// A sweep is one of the median's passes, or all of them if it has a single piece.
static gs_status add_to_median(const gs_spectra_steps *steps, const gs_measures *powers,
                               const gs_measures *to) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_batch *batch = steps->batch;
    const gs_finish finish = finish_of(steps);
    char *state = steps->workspace + plan->offsets.state;
    cudaError_t error = cudaSuccess;
    if (batch->sweep == 0 && batch->piece == 0) {
        error = cudaMemsetAsync(state, 0, gs_median_state_bytes(to->row_count * to->bin_count),
                                steps->stream);
    }
    const size_t pass_count = gs_median_pass_count(to->is_double) / plan->sweep_count;
    for (size_t pass = batch->sweep; error == cudaSuccess && pass < batch->sweep + pass_count;
         pass++) {
        error = gs_launch_count_for_median(state, powers, pass, steps->stream);
        if (error == cudaSuccess && batch->piece + 1 == plan->piece_count) {
            error = gs_launch_end_median_pass(to, state, plan->problem->frame_count, pass, &finish,
                                              steps->stream);
        }
    }
    return gs_cuda(error, "start a median");
}

gs_status gs_measure_spectra(const gs_spectra_steps *steps, const gs_view *outcome) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_spectra_problem *problem = plan->problem;
    const size_t parts = gs_is_result_complex(problem) ? 2 : 1;
    const gs_measures result = {outcome->data, outcome->element_bytes == parts * sizeof(double),
                                steps->batch->row_count, outcome->shape[problem->row_ndim],
                                parts * gs_bins_per_line(problem)};
    if (problem->average == GS_NO_AVERAGE) {
        return measure(steps, &result);
    }
    const gs_measures powers = {steps->workspace + plan->offsets.measures, gs_is_double(problem),
                                steps->batch->row_count,
                                gs_ceil_div(steps->batch->frame_count, plan->frames_per_sum),
                                gs_numbers_per_bin(problem->measure) * gs_bins_per_line(problem)};
    GS_TRY(measure(steps, &powers));
    return (problem->average == GS_MEAN ? add_to_mean : add_to_median)(steps, &powers, &result);
}
