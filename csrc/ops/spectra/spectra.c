// The one operation behind gpusort.fft and gpusort.signal. This file reads the request into a
// problem, and tells the engine of the plan's batches.
#include <stdlib.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/spectra/steps.h"

// So many of the largest batches take some milliseconds, which repay a gap between them.
#define BATCHES_IN_FLIGHT 8

_Static_assert(GS_MAX_SIZES == GS_MAX_RANK, "the options have room for each axis, and no more");

enum { SAMPLES, RESULT, FREQUENCIES, TIMES, MAX_OPERANDS };

typedef struct {
    gs_spectra_problem problem;
    gs_spectra_plan plan;
    gs_spectra_batch batches[2]; // By the parity of their numbers.
} spectra_state;

// Returns false for a type that is not transformed in this precision.
static bool read_part_type(const gs_operand *samples, bool has_pairs, gs_front_end *front) {
    static const struct {
        gs_key_kind kind;
        unsigned bytes;
        gs_part_type type;
    } types[] = {
        {GS_KEY_BOOL, 1, GS_BOOL},         {GS_KEY_SIGNED, 1, GS_INT8},
        {GS_KEY_UNSIGNED, 1, GS_UINT8},    {GS_KEY_SIGNED, 2, GS_INT16},
        {GS_KEY_UNSIGNED, 2, GS_UINT16},   {GS_KEY_FLOAT, 2, GS_FLOAT16},
        {GS_KEY_FLOAT, 4, GS_FLOAT32},     {GS_KEY_COMPLEX, 8, GS_FLOAT32},
        {GS_KEY_SIGNED, 4, GS_INT32},      {GS_KEY_UNSIGNED, 4, GS_UINT32},
        {GS_KEY_SIGNED, 8, GS_INT64},      {GS_KEY_UNSIGNED, 8, GS_UINT64},
        {GS_KEY_FLOAT, 8, GS_FLOAT64},     {GS_KEY_COMPLEX, 16, GS_FLOAT64},
        {GS_KEY_BFLOAT16, 2, GS_BFLOAT16},
    };
    front->is_complex = has_pairs || samples->codec.kind == GS_KEY_COMPLEX;
    for (size_t i = 0; samples->has_codec && i < sizeof types / sizeof *types; i++) {
        if (types[i].kind == samples->codec.kind && types[i].bytes == samples->item_bytes) {
            front->type = types[i].type;
            return front->type == GS_BOOL || front->is_double == (front->type > GS_FLOAT32);
        }
    }
    return false;
}

static bool add_dim(gs_view *view, size_t length, size_t stride) {
    if (view->ndim == GS_MAX_DIMS) {
        return false;
    }
    view->shape[view->ndim] = length;
    view->strides[view->ndim++] = (ptrdiff_t)stride;
    return true;
}

// Gives the samples a dimension for their parts, and the result one for its frames.
static bool arrange(gs_spectra_problem *problem, const gs_spectra_options *options) {
    gs_view *samples = &problem->samples;
    if (!options->has_pairs) {
        const size_t part_count = gs_part_count(&problem->front);
        samples->element_bytes /= part_count;
        (void)add_dim(samples, part_count, samples->element_bytes);
    }
    if (samples->ndim == 1) { // A scalar is a row of one.
        samples->shape[1] = samples->shape[0];
        samples->strides[1] = samples->strides[0];
        samples->shape[0] = 1;
        samples->ndim = 2;
        (void)add_dim(&problem->result, 1, 0);
    }
    int axes[GS_MAX_RANK] = {0};
    for (int axis = 0; axis < problem->rank; axis++) {
        axes[axis] = (int)gs_min(options->axes.values[axis], GS_MAX_DIMS);
        problem->lengths[axis] = options->lengths.values[axis];
    }
    return (options->has_frames || add_dim(&problem->result, 1, 0)) &&
           gs_arrange_spectra(problem, axes);
}

static bool read_problem(gs_spectra_problem *problem, const gs_request *request) {
    const gs_spectra_options *options = request->options;
    const gs_operand *operands = request->operands;
    *problem = (gs_spectra_problem){
        .samples = operands[SAMPLES].view,
        .result = operands[RESULT].view,
        .rank = (int)options->axes.count,
        .frame_length = options->frame_length,
        .hop = options->hop,
        .frame_count = options->frame_count,
        .front = {.is_double = options->is_double,
                  .detrend = options->detrend,
                  .offsets = {options->real_offset, options->imaginary_offset},
                  .scale = options->scale,
                  .window = options->window.data},
        .transform = options->transform,
        .conjugates = options->conjugates,
        .measure = options->measure,
        .average = options->average,
        .average_factor = options->average_factor,
        .device = request->device,
        .are_samples_resident = !operands[SAMPLES].is_on_host,
        .is_result_resident = !operands[RESULT].is_on_host,
    };
    return read_part_type(&operands[SAMPLES], options->has_pairs, &problem->front) &&
           options->lengths.count == options->axes.count &&
           options->window.bytes == gs_window_bytes(problem) &&
           problem->result.element_bytes == gs_result_element_bytes(problem) &&
           arrange(problem, options);
}

static gs_status prepare(gs_request *request, void **state) {
    spectra_state *spectra = *state = malloc(sizeof *spectra);
    if (!spectra) {
        return gs_fail_to_allocate();
    }
    if (request->input_count != 1 || request->result_count == 0 ||
        RESULT + request->result_count > MAX_OPERANDS ||
        !read_problem(&spectra->problem, request)) {
        return gs_fail(GS_INVALID, "the recipe does not match the samples or the result");
    }
    const gs_operand *operands = request->operands;
    if (gs_is_resident(&spectra->problem) && !operands[RESULT].is_new &&
        gs_views_may_overlap(&operands[RESULT].view, &operands[SAMPLES].view)) {
        return gs_fail(GS_INVALID, "out must not share memory with the samples");
    }
    return GS_OK;
}

static gs_plan summary_of(gs_spectra_plan *plan) {
    const char *transform = plan->is_fused ? "fused FFT" : "cuFFT";
    if (plan->uses_cufft) {
        plan->cufft_plan = gs_cufft_plan(&plan->cufft, plan->problem->device);
    }
    return (gs_plan){
        .algorithm = plan->problem->transform == GS_NO_TRANSFORM ? "conversion" : transform,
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
static void stage(const gs_batch *batch, size_t operand, gs_view *view, gs_buffer *buffers) {
    const spectra_state *spectra = batch->state;
    gs_part *part = &batch->parts[operand];
    if (batch->request->operands[operand].is_on_host) {
        gs_use_buffer(batch, part, view, &buffers[batch->number % spectra->plan.depth],
                      view->element_bytes);
        *view = part->staged;
    }
}

static void find(gs_batch *batch) {
    spectra_state *spectra = batch->state;
    // A new result had no memory yet when the problem was arranged.
    spectra->problem.result.data = batch->request->operands[RESULT].view.data;
    gs_spectra_batch *next = &spectra->batches[batch->number % 2];
    *next = gs_spectra_batch_at(&spectra->plan, batch->number);
    stage(batch, SAMPLES, &next->samples, spectra->plan.sample_buffers);
    stage(batch, RESULT, &next->result, spectra->plan.result_buffers);
    batch->parts[RESULT].is_used &= gs_writes_result(&spectra->plan, next);
}

static gs_status send_coordinates(const gs_batch *batch) {
    const gs_request *request = batch->request;
    const gs_spectra_options *options = request->options;
    for (size_t i = FREQUENCIES; i < RESULT + request->result_count; i++) {
        const gs_operand *result = &request->operands[i];
        const gs_table *values = i == FREQUENCIES ? &options->frequencies : &options->times;
        if (!gs_is_new_on_device(result) || gs_view_bytes(&result->view) != values->bytes) {
            return gs_fail(GS_INVALID, "the coordinates do not match their result");
        }
        GS_TRY(gs_batch_send(batch, result->view.data, values->data, values->bytes));
    }
    return GS_OK;
}

static gs_status launch(gs_batch *batch) {
    const spectra_state *spectra = batch->state;
    const gs_spectra_steps steps = {&spectra->plan, batch->workspace, batch->stream};
    GS_TRY(batch->number == 0 ? gs_begin_spectra(&steps) : GS_OK);
    GS_TRY(gs_launch_spectra(&steps, &spectra->batches[batch->number % 2]));
    const bool is_last = batch->number + 1 == gs_spectra_batch_count(&spectra->plan);
    return is_last ? send_coordinates(batch) : GS_OK;
}

static const char *const transforms[] = {
    [GS_NO_TRANSFORM] = "none",         [GS_FORWARD] = "forward",
    [GS_FORWARD_REAL] = "forward_real", [GS_INVERSE] = "inverse",
    [GS_INVERSE_REAL] = "inverse_real", NULL,
};
static const char *const detrends[] = {
    [GS_KEEP_TREND] = "none", [GS_REMOVE_MEAN] = "constant", [GS_REMOVE_LINE] = "linear", NULL};
static const char *const measures[] = {
    [GS_COMPLEX] = "complex", [GS_POWER] = "power", [GS_MAGNITUDE] = "magnitude",
    [GS_ANGLE] = "angle",     [GS_PHASE] = "phase", NULL,
};
static const char *const averages[] = {
    [GS_NO_AVERAGE] = "none", [GS_MEAN] = "mean", [GS_MEDIAN] = "median", NULL};

static const gs_option option_list[] = {
    GS_CHOICE_OPTION(gs_spectra_options, transform, transforms),
    GS_OPTION(gs_spectra_options, axes, GS_SIZES),
    GS_OPTION(gs_spectra_options, lengths, GS_SIZES),
    GS_OPTION(gs_spectra_options, frame_length, GS_SIZE),
    GS_OPTION(gs_spectra_options, is_double, GS_FLAG),
    GS_OPTION(gs_spectra_options, has_pairs, GS_FLAG),
    GS_OPTION(gs_spectra_options, conjugates, GS_FLAG),
    GS_OPTION(gs_spectra_options, scale, GS_REAL),
    GS_OPTION(gs_spectra_options, real_offset, GS_REAL),
    GS_OPTION(gs_spectra_options, imaginary_offset, GS_REAL),
    GS_OPTION(gs_spectra_options, window, GS_TABLE),
    GS_CHOICE_OPTION(gs_spectra_options, detrend, detrends),
    GS_OPTION(gs_spectra_options, hop, GS_SIZE),
    GS_OPTION(gs_spectra_options, frame_count, GS_SIZE),
    GS_OPTION(gs_spectra_options, has_frames, GS_FLAG),
    GS_CHOICE_OPTION(gs_spectra_options, measure, measures),
    GS_CHOICE_OPTION(gs_spectra_options, average, averages),
    GS_OPTION(gs_spectra_options, average_factor, GS_REAL),
    GS_OPTION(gs_spectra_options, frequencies, GS_TABLE),
    GS_OPTION(gs_spectra_options, times, GS_TABLE),
    {0},
};

const gs_operation gs_spectra_operation = {
    .name = "spectra",
    .schedule = &(const gs_schedule){prepare, plan, shrink, find, launch},
    .options = option_list,
    .options_bytes = sizeof(gs_spectra_options),
};
