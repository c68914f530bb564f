// The one operation behind gpusort.fft and gpusort.signal. Its plan and its run take a Recipe from
// gpusort._spectra, the samples and the result. Each of those two is a NumPy array or a DeviceView.
#include "csrc/python/binding.h"

#include "csrc/ops/spectra/run.h"

// Which of the caller's dimensions mean what.
typedef struct {
    int axes[GS_MAX_RANK];
    bool has_pairs;
    bool has_frames;
} roles;

static bool read_part_type(PyArray_Descr *dtype, bool has_pairs, gs_front_end *front) {
    static const struct {
        char kind;
        int bytes;
        gs_part_type type;
    } types[] = {
        {'b', 1, GS_BOOL},    {'i', 1, GS_INT8},     {'u', 1, GS_UINT8},   {'i', 2, GS_INT16},
        {'u', 2, GS_UINT16},  {'f', 2, GS_FLOAT16},  {'f', 4, GS_FLOAT32}, {'c', 8, GS_FLOAT32},
        {'i', 4, GS_INT32},   {'u', 4, GS_UINT32},   {'i', 8, GS_INT64},   {'u', 8, GS_UINT64},
        {'f', 8, GS_FLOAT64}, {'c', 16, GS_FLOAT64},
    };
    front->is_complex = has_pairs || dtype->kind == 'c';
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].kind == dtype->kind && types[i].bytes == PyDataType_ELSIZE(dtype)) {
            front->type = types[i].type;
            return front->type == GS_BOOL || front->is_double == (front->type > GS_FLOAT32);
        }
    }
    return false;
}

static bool read_axes(PyObject *axes, PyObject *lengths, gs_spectra_request *request, roles *dims) {
    const Py_ssize_t rank = PyTuple_Size(axes);
    if (rank < 1 || rank > GS_MAX_RANK || PyTuple_Size(lengths) != rank) {
        return false;
    }
    request->rank = (int)rank;
    for (int axis = 0; axis < rank; axis++) {
        size_t dim = 0;
        if (!gs_py_size(PyTuple_GetItem(axes, axis), &dim) ||
            !gs_py_size(PyTuple_GetItem(lengths, axis), &request->lengths[axis]) ||
            dim >= GS_MAX_DIMS) {
            return false;
        }
        dims->axes[axis] = (int)dim;
    }
    return true;
}

static bool read_window(PyObject *object, gs_spectra_request *request) {
    if (object == Py_None) {
        return true;
    }
    PyArrayObject *window = (PyArrayObject *)object;
    if (!PyArray_Check(object) || !PyArray_IS_C_CONTIGUOUS(window)) {
        return false;
    }
    request->front.window = PyArray_DATA(window);
    return (size_t)PyArray_NBYTES(window) == gs_window_bytes(request);
}

static bool read_recipe(PyObject *recipe, PyArray_Descr *dtype, gs_spectra_request *request,
                        roles *dims) {
    gs_front_end *front = &request->front;
    PyObject *axes = NULL;
    PyObject *lengths = NULL;
    PyObject *window = NULL;
    int transform = 0, detrend = 0, measure = 0, average = 0;
    int is_double = 0, has_pairs = 0, has_frames = 0;
    if (!PyArg_ParseTuple(recipe, "iO!O!O&ppdddOiO&O&piid", &transform, &PyTuple_Type, &axes,
                          &PyTuple_Type, &lengths, gs_py_size, &request->frame_length, &is_double,
                          &has_pairs, &front->scale, &front->offsets[0], &front->offsets[1],
                          &window, &detrend, gs_py_size, &request->hop, gs_py_size,
                          &request->frame_count, &has_frames, &measure, &average,
                          &request->average_factor)) {
        return false;
    }
    request->transform = (gs_transform)transform;
    front->detrend = (gs_detrend)detrend;
    request->measure = (gs_measure)measure;
    request->average = (gs_average)average;
    front->is_double = is_double;
    dims->has_pairs = has_pairs;
    dims->has_frames = has_frames;
    return read_part_type(dtype, dims->has_pairs, front) &&
           read_axes(axes, lengths, request, dims) && read_window(window, request);
}

static bool add_dim(gs_view *view, size_t length, size_t stride) {
    if (view->ndim == GS_MAX_DIMS) {
        return false;
    }
    view->shape[view->ndim] = length;
    view->strides[view->ndim++] = (ptrdiff_t)stride;
    return true;
}

static bool arrange(gs_spectra_task *task, const roles *dims) {
    gs_spectra_request *request = &task->request;
    gs_view *samples = &request->samples;
    *samples = task->samples.view;
    request->result = task->result.view;
    request->result.element_bytes = gs_result_element_bytes(request);
    if (!dims->has_pairs) {
        const size_t part_count = gs_part_count(&request->front);
        samples->element_bytes /= part_count;
        (void)add_dim(samples, part_count, samples->element_bytes);
    }
    if (samples->ndim == 1) { // A scalar is a row of one.
        samples->shape[1] = samples->shape[0];
        samples->strides[1] = samples->strides[0];
        samples->shape[0] = 1;
        samples->ndim = 2;
        (void)add_dim(&request->result, 1, 0);
    }
    return (dims->has_frames || add_dim(&request->result, 1, 0)) &&
           gs_arrange_spectra(request, dims->axes);
}

static bool fail_to_match(void) {
    return gs_py_refuse("the recipe does not match the samples or the result");
}

// To plan, a result on the host need only have the right shape and order of axes.
static bool read_task(PyObject *recipe, PyObject *samples, PyObject *result,
                      gs_spectra_task *task) {
    gs_spectra_request *request = &task->request;
    *request = (gs_spectra_request){
        .are_samples_resident = !PyArray_Check(samples),
        .is_result_resident = !PyArray_Check(result),
        .tuning = *gs_py_spectra_tuning(),
    };
    PyArray_Descr *dtype = gs_py_any_array(samples, &task->samples);
    roles dims = {0};
    return (dtype && gs_py_any_array(result, &task->result) &&
            read_recipe(recipe, dtype, request, &dims) && arrange(task, &dims)) ||
           fail_to_match();
}

static PyObject *plan_spectra(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *recipe = NULL;
    PyObject *samples = NULL;
    PyObject *result = NULL;
    size_t budget_bytes = 0;
    gs_spectra_task task;
    if (!PyArg_ParseTuple(arguments, "OOOO&", &recipe, &samples, &result, gs_py_size,
                          &budget_bytes) ||
        !read_task(recipe, samples, result, &task)) {
        return NULL;
    }
    gs_spectra_plan plan;
    gs_plan_spectra(&plan, &task.request, budget_bytes);
    return gs_py_plan(gs_describe_spectra_plan(&plan));
}

static bool check_result(const gs_spectra_task *task, PyObject *object) {
    const gs_spectra_request *request = &task->request;
    const gs_view *result = &task->result.view;
    if (!request->is_result_resident) {
        PyArrayObject *array = (PyArrayObject *)object;
        return gs_py_check_result(array, array, request->result.element_bytes);
    }
    if (result->element_bytes != request->result.element_bytes ||
        (task->is_result_new && !(gs_is_resident(request) && gs_view_is_packed(result)))) {
        return fail_to_match();
    }
    if (gs_is_resident(request) && !task->is_result_new &&
        gs_views_may_overlap(result, &task->samples.view)) {
        return gs_py_refuse("out must not share memory with the samples");
    }
    return true;
}

static PyObject *run_spectra(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *recipe = NULL;
    PyObject *samples = NULL;
    PyObject *result = NULL;
    int is_new = 0;
    gs_py_call call;
    gs_spectra_task task;
    if (!PyArg_ParseTuple(arguments, "OOOpO&", &recipe, &samples, &result, &is_new, gs_py_target,
                          &call) ||
        !read_task(recipe, samples, result, &task)) {
        return NULL;
    }
    task.is_result_new = is_new;
    if (!check_result(&task, result)) {
        return NULL;
    }
    PyObject *owner = is_new && task.request.is_result_resident
                          ? gs_py_add_result(&call, gs_view_bytes(&task.result.view))
                          : gs_py_none();
    if (!owner) {
        return NULL;
    }
    const gs_status status = gs_spectra_run(&task, call.budget_bytes, gs_py_call_begin(&call));
    PyObject *outcome = gs_py_call_end_with(&call, status, owner);
    return outcome ? Py_BuildValue("NK", outcome, (unsigned long long)call.call.device_bytes)
                   : NULL;
}

static PyObject *load_cufft(PyObject *Py_UNUSED(module), PyObject *argument) {
    PyObject *path = NULL;
    if (!PyUnicode_FSConverter(argument, (void *)&path)) {
        return NULL;
    }
    const gs_status status = gs_cufft_load(PyBytes_AsString(path));
    Py_DECREF(path);
    return status == GS_OK ? gs_py_none() : gs_py_raise(status);
}

static PyMethodDef functions[] = {
    {"load_cufft", load_cufft, METH_O, NULL},
    {"plan_spectra", plan_spectra, METH_VARARGS, NULL},
    {"run_spectra", run_spectra, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_spectra(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
