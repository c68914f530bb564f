#include "csrc/ops/spectra/reading.h"

#include "csrc/engine/device_copy.h"
#include "csrc/ops/operations.h"
#include "csrc/runtime/base.h"

_Static_assert(GS_MAX_SIZES == GS_MAX_RANK, "the options have room for each axis, and no more");

// The caller's dimensions, in the order that the problem wants them.
typedef struct {
    int rows[GS_MAX_DIMS];
    int row_count;
    int axes[GS_MAX_RANK];
    int axis_count;
    int extra; // The one after the caller's: the samples' parts, or the result's frames.
} dimensions;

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
            return front->is_double || front->type <= GS_FLOAT32;
        }
    }
    return false;
}

static bool insert_dim(gs_view *view, int dim, size_t length, size_t stride) {
    if (view->ndim == GS_MAX_DIMS || dim > view->ndim) {
        return false;
    }
    gs_view_insert(view, dim, length, (ptrdiff_t)stride);
    return true;
}

static bool holds_samples(gs_spectra_role role) {
    return role != GS_SUMS && role != GS_OUTPUT;
}

static bool gives_samples(const gs_spectra_problem *problem) {
    return problem->transform == GS_NO_TRANSFORM || problem->synthesis != GS_NO_SYNTHESIS;
}

// Gives an array the caller's dimensions of the samples, and the extra one.
static bool complete_dims(gs_spectra_problem *problem, gs_spectra_role role,
                          const gs_spectra_options *options) {
    gs_view *view = &problem->arrays[role].view;
    const gs_front_end *front = &problem->fronts[role == GS_PARTNER ? GS_PARTNER : GS_SAMPLES];
    const bool is_response = role == GS_PARTNER && problem->synthesis == GS_FILTER;
    bool is_complete = true;
    if (holds_samples(role) && (is_response || !options->has_pairs)) {
        view->element_bytes /= gs_part_count(front);
        is_complete = insert_dim(view, view->ndim, gs_part_count(front), view->element_bytes);
    } else if (!holds_samples(role) && !options->has_frames) {
        is_complete = insert_dim(view, view->ndim, 1, 0);
    }
    if (role == GS_OUTPUT && problem->synthesis == GS_OVERLAP_ADD) {
        is_complete &= insert_dim(view, (int)gs_min(options->axes.values[1], GS_MAX_DIMS), 1, 0);
    }
    if (view->ndim == 1) { // A scalar is a row of one.
        is_complete &= insert_dim(view, 0, 1, 0);
    }
    return is_complete && view->ndim == problem->arrays[GS_SAMPLES].view.ndim &&
           gs_view_size(view) > 0 &&
           (!holds_samples(role) || (view->shape[view->ndim - 1] == gs_part_count(front) &&
                                     view->element_bytes == gs_raw_part_bytes(front)));
}

static bool is_among(int dim, const int *dims, int count) {
    bool is_found = false;
    for (int i = 0; i < count; i++) {
        is_found |= dims[i] == dim;
    }
    return is_found;
}

// Rows go in the samples' memory order. A stream's keep the caller's, in which its sums are packed.
static bool find_dims(const gs_spectra_problem *problem, const gs_sizes *axes, dimensions *dims) {
    gs_view model = problem->arrays[GS_SAMPLES].view;
    *dims = (dimensions){.axis_count = (int)axes->count, .extra = model.ndim - 1};
    for (int axis = 0; axis < dims->axis_count; axis++) {
        dims->axes[axis] = (int)gs_min(axes->values[axis], GS_MAX_DIMS);
        if (dims->axes[axis] >= dims->extra || is_among(dims->axes[axis], dims->axes, axis)) {
            return false;
        }
    }
    if (problem->arrays[GS_SUMS].is_given) {
        gs_view_set_packed_strides(&model);
    }
    int order[GS_MAX_DIMS];
    const int long_dims = gs_view_memory_order(&model, order);
    for (int i = 0; i < long_dims; i++) {
        if (order[i] != dims->extra && !is_among(order[i], dims->axes, dims->axis_count)) {
            dims->rows[dims->row_count++] = order[i];
        }
    }
    return true;
}

// Puts a view in the form that gs_spectra_role shows, with at least one dimension of rows.
static bool arrange(gs_spectra_problem *problem, gs_spectra_role role, const dimensions *dims) {
    int order[GS_MAX_DIMS];
    int ndim = 0;
    for (int i = 0; i < dims->row_count; i++) {
        order[ndim++] = dims->rows[i];
    }
    if (!holds_samples(role)) {
        order[ndim++] = gives_samples(problem) ? dims->axes[0] : dims->extra;
    }
    const bool has_axes = holds_samples(role) || !gives_samples(problem);
    for (int axis = 0; has_axes && axis < dims->axis_count; axis++) {
        order[ndim++] = dims->axes[axis];
    }
    if (holds_samples(role) || gives_samples(problem)) {
        order[ndim++] = dims->extra;
    }
    gs_view *view = &problem->arrays[role].view;
    const size_t size = gs_view_size(view);
    *view = gs_view_transposed(view, order, ndim);
    bool is_right =
        gs_view_size(view) == size && (dims->row_count > 0 || insert_dim(view, 0, 1, 0));
    for (int dim = 0; dim < dims->row_count; dim++) {
        is_right &= view->shape[dim] == problem->arrays[GS_SAMPLES].view.shape[dim];
    }
    return is_right;
}

static void shorten(gs_view *view, int dim, size_t length) {
    view->shape[dim] = gs_min(view->shape[dim], length);
}

// It also leaves out the samples that no frame takes.
static void cut_source(gs_spectra_problem *problem, gs_spectra_array *source,
                       const gs_spectra_options *options) {
    const int dim = problem->row_ndim;
    gs_view *view = &source->view;
    if (problem->rank > 1) {
        for (int axis = 0; axis < problem->rank; axis++) {
            shorten(view, dim + axis,
                    axis + 1 < problem->rank ? gs_length_along(problem, axis)
                                             : problem->frame_length);
        }
        source->cut.length = view->shape[dim];
        return;
    }
    source->cut =
        (gs_cut){.hop = options->hop, .length = options->frame_length, .lead = options->lead};
    if (problem->synthesis == GS_OVERLAP_ADD) {
        const size_t length = gs_last_length(problem);
        shorten(view, dim + 1, problem->transform == GS_INVERSE_REAL ? length / 2 + 1 : length);
        problem->frame_length = view->shape[dim + 1];
        return;
    }
    if (problem->arrays[GS_SUMS].is_given) {
        source->cut.lead = gs_cut_length(problem, GS_HEAD);
        const size_t length = source->cut.lead + view->shape[dim];
        const size_t after_first = length - gs_min(length, options->frame_length);
        problem->frame_count = after_first / options->hop + 1;
        const size_t remainder = after_first % options->hop;
        const bool has_tail = options->frame_length + remainder > options->hop;
        source->cut.remainder = has_tail ? remainder : 0;
        return;
    }
    if (options->extension != GS_ZEROS) {
        source->cut.mirrored = options->lead + 1;
    } else {
        shorten(view, dim, gs_span_of_frames(&source->cut, problem->frame_count) - options->lead);
    }
}

static void cut_arrays(gs_spectra_problem *problem, const gs_spectra_options *options) {
    for (gs_spectra_role role = 0; role < GS_ARRAY_COUNT; role++) {
        problem->arrays[role].cut = (gs_cut){.length = gs_cut_length(problem, role)};
    }
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        cut_source(problem, &problem->arrays[source], options);
    }
    if (problem->average == GS_NO_AVERAGE) {
        problem->arrays[GS_OUTPUT].cut = (gs_cut){.hop = options->result_hop,
                                                  .length = options->result_hop,
                                                  .lead = options->result_lead};
    }
}

static bool result_matches(const gs_spectra_problem *problem) {
    const gs_spectra_array *result = &problem->arrays[GS_OUTPUT];
    const size_t *shape = result->view.shape + problem->row_ndim;
    bool is_right = result->view.element_bytes == gs_result_element_bytes(problem);
    if (problem->average == GS_NO_AVERAGE) {
        is_right &=
            gs_ceil_div(result->cut.lead + shape[0], result->cut.hop) == problem->frame_count;
    } else {
        is_right &= shape[0] == 1;
    }
    for (int axis = 0; axis < problem->rank; axis++) {
        const size_t length = gs_length_along(problem, axis);
        const bool is_halved = problem->transform == GS_FORWARD_REAL && axis == problem->rank - 1;
        const size_t bin_count = is_halved ? length / 2 + 1 : length;
        is_right &= shape[1 + axis] == (gives_samples(problem) ? 1 : bin_count);
    }
    return is_right;
}

static bool sources_match(const gs_spectra_problem *problem) {
    const size_t length = gs_last_length(problem);
    bool is_right =
        problem->frame_length <= (problem->transform == GS_INVERSE_REAL ? length / 2 + 1 : length);
    for (gs_spectra_role source = 0; source < gs_framed_source_count(problem); source++) {
        const gs_front_end *front = &problem->fronts[source];
        const size_t bytes = problem->frame_length * gs_part_count(front) * gs_real_bytes(front);
        const gs_cut *cut = &problem->arrays[source].cut;
        is_right &= problem->tables[source].bytes == (front->window ? bytes : 0) &&
                    cut->mirrored <= gs_cut_length(problem, source);
    }
    return is_right;
}

static bool synthesis_matches(const gs_spectra_problem *problem) {
    const size_t length = gs_last_length(problem);
    const size_t hop = problem->arrays[GS_OUTPUT].cut.hop;
    const size_t sample_bytes = gs_result_element_bytes(problem);
    const gs_spectra_array *response = &problem->arrays[GS_PARTNER];
    const size_t depth = problem->arrays[GS_SAMPLES].cut.length;
    switch (problem->synthesis) {
    case GS_OVERLAP_ADD:
        return problem->added_length <= length &&
               gs_ceil_div(problem->added_length, hop) == depth &&
               problem->tables[GS_WEIGHTS].bytes == length * sample_bytes &&
               problem->tables[GS_GAINS].bytes ==
                   (gs_min(gs_cut_length(problem, GS_SAMPLES), depth) + depth - 1) * hop *
                       sample_bytes;
    case GS_FILTER:
        return response->is_resident && problem->fronts[GS_PARTNER].is_complex &&
               gs_raw_part_bytes(&problem->fronts[GS_PARTNER]) == gs_real_bytes(problem->fronts) &&
               length % 4 == 0 && hop % 2 == 0 && hop <= length &&
               response->cut.length == (gs_is_result_complex(problem) ? length : length / 2 + 1);
    case GS_RESAMPLE:
        return problem->tables[GS_WEIGHTS].bytes >= hop * gs_real_bytes(problem->fronts);
    default:
        return true;
    }
}

static bool stream_matches(const gs_spectra_problem *problem) {
    const gs_spectra_array *arrays = problem->arrays;
    if (!arrays[GS_SUMS].is_given) {
        return !arrays[GS_HEAD].is_given && !arrays[GS_TAIL].is_given;
    }
    const gs_cut *cut = &arrays[GS_SAMPLES].cut;
    return problem->average == GS_MEAN && arrays[GS_SUMS].is_resident &&
           arrays[GS_TAIL].is_resident && arrays[GS_HEAD].is_resident == arrays[GS_HEAD].is_given &&
           gs_is_plain_array(&arrays[GS_SUMS].view, sizeof(double)) &&
           gs_view_bytes(&arrays[GS_SUMS].view) == gs_view_bytes(&arrays[GS_OUTPUT].view) &&
           cut->lead < cut->length && gs_cut_length(problem, GS_TAIL) == cut->length &&
           !gs_has_edges(problem, GS_SAMPLES);
}

static bool read_arrays(gs_spectra_problem *problem, const gs_request *request) {
    const gs_spectra_options *options = request->options;
    bool is_read = true;
    for (gs_spectra_role role = 0; is_read && role < GS_ARRAY_COUNT; role++) {
        const gs_operand *operand = &request->operands[role];
        gs_spectra_array *array = &problem->arrays[role];
        array->is_given = operand->is_given;
        array->is_resident = operand->is_given && !operand->is_on_host;
        if (array->is_given) {
            array->view = operand->view;
            const bool has_pairs =
                options->has_pairs && (role == GS_SAMPLES || gs_is_cross(problem));
            is_read = (role >= GS_SOURCE_COUNT ||
                       read_part_type(operand, has_pairs, &problem->fronts[role])) &&
                      complete_dims(problem, role, options);
        }
    }
    dimensions dims;
    is_read = is_read && find_dims(problem, &options->axes, &dims);
    for (gs_spectra_role role = 0; is_read && role < GS_ARRAY_COUNT; role++) {
        is_read = !problem->arrays[role].is_given || arrange(problem, role, &dims);
        problem->row_ndim = dims.row_count > 0 ? dims.row_count : 1;
    }
    return is_read;
}

static bool are_options_whole(const gs_spectra_problem *problem, const gs_request *request) {
    const gs_spectra_options *options = request->options;
    const gs_operand *operands = request->operands;
    return request->input_count == GS_OUTPUT &&
           request->input_count + request->result_count >= GS_ARRAY_COUNT &&
           operands[GS_SAMPLES].is_given && operands[GS_OUTPUT].is_given &&
           operands[GS_PARTNER].is_given ==
               (gs_is_cross(problem) || problem->synthesis == GS_FILTER) &&
           problem->rank > 0 &&
           options->axes.count == options->lengths.count + (problem->synthesis == GS_OVERLAP_ADD) &&
           options->frame_count > 0 && options->frame_length > options->lead && options->hop > 0 &&
           options->result_hop > options->result_lead;
}

bool gs_read_spectra(gs_spectra_problem *problem, const gs_request *request) {
    const gs_spectra_options *options = request->options;
    *problem = (gs_spectra_problem){
        .tables = {options->window, options->partner_window, options->weights, options->gains},
        .transform = options->transform,
        .rank = (int)options->lengths.count,
        .frame_length = options->frame_length,
        .frame_count = options->frame_count,
        .conjugates = options->conjugates,
        .measure = options->measure,
        .average = options->average,
        .average_factor = options->average_factor,
        .in_decibels = options->in_decibels,
        .synthesis = options->synthesis,
        .added_length = options->added_length,
        .phase_shift = options->phase_shift,
        .device = request->device,
    };
    for (int axis = 0; axis < problem->rank; axis++) {
        problem->lengths[axis] = options->lengths.values[axis];
    }
    for (gs_spectra_role source = 0; source < GS_SOURCE_COUNT; source++) {
        problem->fronts[source] = (gs_front_end){
            .is_double = options->is_double,
            .detrend = options->detrend,
            .offsets = {options->real_offset, options->imaginary_offset},
            .scale = options->scale,
            .window = problem->tables[source].data,
            .extension = options->extension,
            .extension_length = options->lead,
        };
    }
    if (!are_options_whole(problem, request) || !read_arrays(problem, request)) {
        return false;
    }
    cut_arrays(problem, options);
    return result_matches(problem) && sources_match(problem) && synthesis_matches(problem) &&
           stream_matches(problem);
}
