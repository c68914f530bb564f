// The one operation behind gpusort.fft and gpusort.signal. This file tells the engine of the plan's
// batches.
#include <stdlib.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/spectra/host_times.h"
#include "csrc/ops/spectra/reading.h"
#include "csrc/ops/spectra/steps.h"
#include "kernels/fft/times.h"

// So many of the largest batches take some milliseconds, which repay a gap between them.
#define BATCHES_IN_FLIGHT 8

enum { FREQUENCIES = GS_ARRAY_COUNT, TIMES, OPERAND_COUNT };

typedef struct {
    gs_spectra_problem problem;
    gs_spectra_plan plan;
    gs_spectra_batch batches[2]; // By the parity of their numbers.
    gs_host_times times;
} spectra_state;

static bool do_coordinates_match(const gs_request *request) {
    const gs_spectra_options *options = request->options;
    const gs_operand *frequencies = &request->operands[FREQUENCIES];
    const gs_operand *times = &request->operands[TIMES];
    const size_t least_time_bytes = times->is_on_host ? sizeof(double) : sizeof(float);
    return (!frequencies->is_given ||
            (gs_is_new_on_device(frequencies) &&
             gs_view_bytes(&frequencies->view) == options->frequencies.bytes)) &&
           (!times->is_given || (times->is_new && times->item_bytes >= least_time_bytes &&
                                 options->clock.bytes == sizeof(gs_clock)));
}

static gs_status prepare(gs_request *request, void **state) {
    spectra_state *spectra = *state = malloc(sizeof *spectra);
    if (!spectra) {
        return gs_fail_to_allocate();
    }
    if (request->input_count + request->result_count != OPERAND_COUNT ||
        !gs_read_spectra(&spectra->problem, request) || !do_coordinates_match(request)) {
        return gs_fail(GS_INVALID, "the recipe does not match the samples or the result");
    }
    gs_operand *operands = request->operands;
    operands[TIMES].is_chore = operands[TIMES].is_on_host;
    if (gs_is_resident(&spectra->problem) && !operands[GS_OUTPUT].is_new &&
        gs_views_may_overlap(&operands[GS_OUTPUT].view, &operands[GS_SAMPLES].view)) {
        return gs_fail(GS_INVALID, "out must not share memory with the samples");
    }
    return GS_OK;
}

static const char *algorithm_of(const gs_spectra_plan *plan) {
    if (plan->problem->transform == GS_NO_TRANSFORM) {
        return plan->problem->synthesis == GS_RESAMPLE ? "polyphase filter" : "conversion";
    }
    return plan->is_fused ? "fused FFT" : "cuFFT";
}

static gs_plan summary_of(gs_spectra_plan *plan) {
    if (plan->uses_cufft) {
        plan->cufft_plan = gs_cufft_plan(&plan->cufft, plan->problem->device);
    }
    return (gs_plan){
        .algorithm = algorithm_of(plan),
        .workspace_bytes = plan->workspace_bytes,
        .cached_plan = plan->uses_cufft ? &plan->cufft_plan : NULL,
        .batch_count = gs_spectra_batch_count(plan),
        .batches_in_flight = BATCHES_IN_FLIGHT,
    };
}

static void plan(void *state, gs_plan *plan) {
    spectra_state *spectra = state;
    gs_plan_spectra(&spectra->plan, &spectra->problem);
    *plan = summary_of(&spectra->plan);
}

static bool shrink(void *state, gs_plan *plan) {
    spectra_state *spectra = state;
    const bool has_shrunk = gs_shrink_spectra(&spectra->plan);
    *plan = summary_of(&spectra->plan);
    return has_shrunk;
}

// Leaves `view` where the kernels will find it.
static void stage(const gs_batch *batch, gs_spectra_role role, gs_view *view) {
    gs_spectra_plan *plan = &((spectra_state *)batch->state)->plan;
    gs_part *part = &batch->parts[role];
    gs_use_buffer(batch, part, view, &plan->buffers[role][batch->number % plan->depth],
                  view->element_bytes);
    *view = part->staged;
}

static void find(gs_batch *batch) {
    spectra_state *spectra = batch->state;
    gs_spectra_problem *problem = &spectra->problem;
    const gs_operand *operands = batch->request->operands;
    // New results had no memory yet when the problem was read.
    for (gs_spectra_role role = GS_OUTPUT; role < GS_ARRAY_COUNT; role++) {
        problem->arrays[role].view.data = operands[role].view.data;
    }
    gs_spectra_batch *next = &spectra->batches[batch->number % 2];
    gs_find_spectra_batch(&spectra->plan, batch->number, next);
    if (spectra->plan.joins_sources) {
        gs_view joint = gs_joint_sources(problem, next);
        stage(batch, GS_SAMPLES, &joint);
        gs_split_sources(problem, &joint, next);
    }
    for (gs_spectra_role role = spectra->plan.joins_sources ? GS_SOURCE_COUNT : 0;
         role < GS_ARRAY_COUNT; role++) {
        if (operands[role].is_on_host) {
            stage(batch, role, &next->shares[role].view);
        }
    }
    batch->parts[GS_OUTPUT].is_used &= gs_writes_result(&spectra->plan, next);
}

// Tables are small beside their samples, so they do without the pipeline.
static gs_status send_tables(const gs_batch *batch, const gs_spectra_plan *plan) {
    for (int i = 0; i < GS_TABLE_COUNT; i++) {
        const gs_table *table = &plan->problem->tables[i];
        if (table->data) {
            GS_TRY(gs_batch_send(batch, batch->workspace + plan->offsets.tables[i], table->data,
                                 table->bytes));
        }
    }
    return GS_OK;
}

static gs_status write_times(const gs_batch *batch) {
    spectra_state *spectra = batch->state;
    const gs_spectra_options *options = batch->request->options;
    const gs_operand *times = &batch->request->operands[TIMES];
    const gs_clock *clock = options->clock.data;
    if (!gs_has_elements(times)) {
        return GS_OK;
    }
    const size_t count = gs_view_size(&times->view);
    if (times->is_on_host) {
        spectra->times = (gs_host_times){(double *)times->view.data, count, *clock};
        gs_batch_delegate(batch, gs_chore_of_times(&spectra->times));
        return GS_OK;
    }
    return gs_cuda(gs_launch_times(times->view.data, times->item_bytes == sizeof(double), count,
                                   clock, batch->stream),
                   "compute times");
}

static gs_status write_coordinates(const gs_batch *batch) {
    const gs_table *values = &((const gs_spectra_options *)batch->request->options)->frequencies;
    const gs_operand *frequencies = &batch->request->operands[FREQUENCIES];
    if (frequencies->is_given) {
        GS_TRY(gs_batch_send(batch, frequencies->view.data, values->data, values->bytes));
    }
    return write_times(batch);
}

// The coordinates come after the first batch's kernels, which hide the time of queueing them.
static gs_status launch(gs_batch *batch) {
    const spectra_state *spectra = batch->state;
    const gs_spectra_plan *plan = &spectra->plan;
    GS_TRY(batch->number == 0 ? send_tables(batch, plan) : GS_OK);
    GS_TRY(gs_launch_spectra(&(gs_spectra_steps){plan, &spectra->batches[batch->number % 2],
                                                 batch->workspace, batch->stream}));
    return batch->number == 0 ? write_coordinates(batch) : GS_OK;
}

static const char *const transforms[] = {
    [GS_NO_TRANSFORM] = "none",         [GS_FORWARD] = "forward",
    [GS_FORWARD_REAL] = "forward_real", [GS_INVERSE] = "inverse",
    [GS_INVERSE_REAL] = "inverse_real", NULL,
};
static const char *const detrends[] = {
    [GS_KEEP_TREND] = "none", [GS_REMOVE_MEAN] = "constant", [GS_REMOVE_LINE] = "linear", NULL};
static const char *const measures[] = {
    [GS_COMPLEX] = "complex",     [GS_POWER] = "power",
    [GS_MAGNITUDE] = "magnitude", [GS_ANGLE] = "angle",
    [GS_PHASE] = "phase",         [GS_CROSS] = "cross",
    [GS_COHERENCE] = "coherence", NULL,
};
static const char *const averages[] = {
    [GS_NO_AVERAGE] = "none", [GS_MEAN] = "mean", [GS_MEDIAN] = "median", NULL};
static const char *const extensions[] = {
    [GS_ZEROS] = "zeros",
    [GS_CONSTANT] = "constant",
    [GS_EVEN_MIRROR] = "even",
    [GS_ODD_MIRROR] = "odd",
    NULL,
};
static const char *const syntheses[] = {
    [GS_NO_SYNTHESIS] = "none",
    [GS_OVERLAP_ADD] = "overlap_add",
    [GS_FILTER] = "filter",
    [GS_RESAMPLE] = "resample",
    NULL,
};

static const gs_option option_list[] = {
    GS_CHOICE_OPTION(gs_spectra_options, transform, transforms),
    GS_OPTION(gs_spectra_options, axes, GS_SIZES),
    GS_OPTION(gs_spectra_options, lengths, GS_SIZES),
    GS_OPTION(gs_spectra_options, frame_length, GS_SIZE),
    GS_OPTION(gs_spectra_options, is_double, GS_FLAG),
    GS_OPTION(gs_spectra_options, has_pairs, GS_FLAG),
    GS_OPTION(gs_spectra_options, scale, GS_REAL),
    GS_OPTION(gs_spectra_options, real_offset, GS_REAL),
    GS_OPTION(gs_spectra_options, imaginary_offset, GS_REAL),
    GS_OPTION(gs_spectra_options, window, GS_TABLE),
    GS_OPTION(gs_spectra_options, partner_window, GS_TABLE),
    GS_CHOICE_OPTION(gs_spectra_options, detrend, detrends),
    GS_OPTION(gs_spectra_options, hop, GS_SIZE),
    GS_OPTION(gs_spectra_options, frame_count, GS_SIZE),
    GS_OPTION(gs_spectra_options, lead, GS_SIZE),
    GS_CHOICE_OPTION(gs_spectra_options, extension, extensions),
    GS_OPTION(gs_spectra_options, has_frames, GS_FLAG),
    GS_OPTION(gs_spectra_options, conjugates, GS_FLAG),
    GS_CHOICE_OPTION(gs_spectra_options, measure, measures),
    GS_CHOICE_OPTION(gs_spectra_options, average, averages),
    GS_OPTION(gs_spectra_options, average_factor, GS_REAL),
    GS_OPTION(gs_spectra_options, in_decibels, GS_FLAG),
    GS_CHOICE_OPTION(gs_spectra_options, synthesis, syntheses),
    GS_OPTION(gs_spectra_options, result_hop, GS_SIZE),
    GS_OPTION(gs_spectra_options, result_lead, GS_SIZE),
    GS_OPTION(gs_spectra_options, added_length, GS_SIZE),
    GS_OPTION(gs_spectra_options, weights, GS_TABLE),
    GS_OPTION(gs_spectra_options, gains, GS_TABLE),
    GS_OPTION(gs_spectra_options, phase_shift, GS_SIZE),
    GS_OPTION(gs_spectra_options, frequencies, GS_TABLE),
    GS_OPTION(gs_spectra_options, clock, GS_TABLE),
    {0},
};

const gs_operation gs_spectra_operation = {
    .name = "spectra",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .options = option_list,
    .options_bytes = sizeof(gs_spectra_options),
};
