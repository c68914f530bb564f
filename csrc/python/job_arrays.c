// A job's arrays, each with its dimensions put in the job's order.
#include "csrc/python/binding.h"

#include <string.h>

static bool fail_to_match(void) {
    return gs_py_refuse("the arrays of a job do not match");
}

// Returns how many dimensions are the array's own: a host array's items may add one of words.
static int read_array(PyObject *object, gs_job_array *array) {
    gs_device_array source;
    PyArray_Descr *dtype = gs_py_any_array(object, &source);
    if (!dtype) {
        return -1;
    }
    *array = (gs_job_array){
        .view = source.view,
        .stream = source.stream,
        .is_given = true,
        .is_on_host = PyArray_Check(object),
        .item_bytes = source.view.element_bytes,
    };
    array->has_codec = gs_py_find_codec(dtype, false, &array->codec);
    if (array->is_on_host && !array->has_codec) {
        array->view = gs_py_opaque_view((PyArrayObject *)object);
    }
    return PyDataType_REFCHK(dtype) ? -1 : source.view.ndim;
}

// The dimensions that are not among `row_axes` come first. Returns how many those are, or -1.
static int put_rows_last(gs_view *view, int own_ndim, PyObject *row_axes) {
    const Py_ssize_t row_ndim = PyTuple_Size(row_axes);
    if (row_ndim < 0 || row_ndim > own_ndim) {
        return -1;
    }
    const int batch_ndim = own_ndim - (int)row_ndim;
    int order[GS_MAX_DIMS];
    bool is_in_row[GS_MAX_DIMS] = {false};
    for (int i = 0; i < row_ndim; i++) {
        const long axis = PyLong_AsLong(PyTuple_GetItem(row_axes, i));
        if (axis < 0 || axis >= own_ndim || is_in_row[axis]) {
            return -1;
        }
        is_in_row[axis] = true;
        order[batch_ndim + i] = (int)axis;
    }
    for (int axis = 0, count = 0; axis < view->ndim; axis++) {
        if (!is_in_row[axis]) {
            order[axis < own_ndim ? count++ : axis] = axis;
        }
    }
    *view = gs_view_transposed(view, order, view->ndim);
    return batch_ndim;
}

// Reads a gpusort._jobs._task.Rows, or None.
static bool read_rows(PyObject *object, gs_job *job, gs_job_array *array) {
    PyObject *source = NULL;
    PyObject *row_axes = NULL;
    size_t index_bound = 0;
    int is_sorted = 0;
    if (object == Py_None) {
        return array != job->inputs;
    }
    if (!PyArg_ParseTuple(object, "OOO&p", &source, &row_axes, gs_py_size, &index_bound,
                          &is_sorted)) {
        return false;
    }
    const int ndim = read_array(source, array);
    if (ndim < 0) {
        return false;
    }
    array->is_sorted = is_sorted && array->has_codec && array->codec.kind != GS_KEY_COMPLEX;
    array->is_widened =
        array->is_on_host && index_bound > 0 && gs_job_index_bytes(job, index_bound) == 4;
    array->item_bytes /= array->is_widened ? 2 : 1;
    array->is_shared = row_axes == Py_None;
    if (array->is_shared) {
        return array != job->inputs;
    }
    const int batch_ndim = put_rows_last(&array->view, ndim, row_axes);
    job->batch_ndim = array == job->inputs ? batch_ndim : job->batch_ndim;
    return batch_ndim >= 0 && batch_ndim == job->batch_ndim &&
           memcmp(array->view.shape, job->inputs->view.shape,
                  (size_t)batch_ndim * sizeof(size_t)) == 0;
}

// Batches follow the first input's memory order, and dimensions of length 1 are dropped from it.
static void order_batches(gs_job *job) {
    gs_view model = job->inputs->view;
    model.ndim = job->batch_ndim;
    int order[GS_MAX_DIMS];
    const int batch_ndim = gs_view_memory_order(&model, order);
    for (size_t i = 0; i < job->input_count + job->result_count; i++) {
        gs_job_array *array = &job->inputs[i];
        if (array->is_given && !array->is_shared) {
            int ndim = batch_ndim;
            for (int dim = job->batch_ndim; dim < array->view.ndim; dim++) {
                order[ndim++] = dim;
            }
            array->view = gs_view_transposed(&array->view, order, ndim);
        }
    }
    job->batch_ndim = batch_ndim;
}

bool gs_py_job_arrays(PyObject *inputs, PyObject *results, gs_job *job) {
    job->input_count = (size_t)PyTuple_Size(inputs);
    job->result_count = (size_t)PyTuple_Size(results);
    job->inputs = PyMem_Calloc(job->input_count + job->result_count, sizeof *job->inputs);
    if (!job->inputs) {
        PyErr_NoMemory();
        return false;
    }
    job->results = job->inputs + job->input_count;
    bool matches = job->input_count > 0;
    for (size_t i = 0; matches && i < job->input_count; i++) {
        matches = read_rows(PyTuple_GetItem(inputs, (Py_ssize_t)i), job, &job->inputs[i]);
    }
    for (size_t i = 0; matches && i < job->result_count; i++) {
        matches = read_rows(PyTuple_GetItem(results, (Py_ssize_t)i), job, &job->results[i]);
    }
    if (!matches) {
        return fail_to_match();
    }
    order_batches(job);
    return true;
}

// A packed table of int64, with one row for each window.
static bool is_table(PyArrayObject *table, int ndim, size_t window_count, size_t entry_bytes) {
    return PyArray_ISCARRAY_RO(table) && PyArray_TYPE(table) == NPY_INT64 &&
           PyArray_NDIM(table) == ndim && (size_t)PyArray_DIM(table, 0) == window_count &&
           (size_t)PyArray_DIM(table, ndim - 1) * sizeof(int64_t) == entry_bytes &&
           PyArray_SIZE(table) > 0;
}

bool gs_py_job_windows(PyObject *object, gs_job *job, gs_windows *windows) {
    PyArrayObject *slices = NULL;
    PyArrayObject *deliveries = NULL;
    if (!PyArg_ParseTuple(object, "O!O!O&O&O&", &PyArray_Type, &slices, &PyArray_Type, &deliveries,
                          gs_py_size, &windows->kept_length, gs_py_size, &windows->input_length,
                          gs_py_size, &windows->result_length)) {
        return false;
    }
    windows->count = (size_t)PyArray_SIZE(deliveries) * sizeof(int64_t) / sizeof(gs_delivery);
    if (!is_table(slices, 3, windows->count, sizeof(gs_slice)) ||
        !is_table(deliveries, 2, windows->count, sizeof(gs_delivery))) {
        return fail_to_match();
    }
    windows->slice_count = (size_t)PyArray_DIM(slices, 1);
    windows->slices = PyArray_DATA(slices);
    windows->deliveries = PyArray_DATA(deliveries);
    windows->arrays = PyMem_Calloc(job->input_count + job->result_count, sizeof(gs_view));
    if (!windows->arrays) {
        PyErr_NoMemory();
        return false;
    }
    if (!gs_windows_suit(windows, job)) {
        return fail_to_match();
    }
    gs_open_windows(windows, job);
    return true;
}
