// Steps on the host that NumPy cannot do as the GPU does them.
#include "csrc/python/binding.h"

#include "csrc/ops/groups/outputs.h"
#include "csrc/runtime/signals.h"

// NumPy does not look for Ctrl-C while it copies, and here no other signal cuts the copy short.
static PyObject *write_whole(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyArrayObject *to = NULL;
    PyArrayObject *from = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyArray_Type, &to, &PyArray_Type, &from)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    gs_hold_signals();
    PyEval_RestoreThread(thread);
    const int status = PyObject_SetItem((PyObject *)to, Py_Ellipsis, (PyObject *)from);
    gs_release_signals();
    return status < 0 ? NULL : gs_py_none();
}

static PyObject *read_quantiles(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *dict = NULL;
    PyArrayObject *rows = NULL;
    PyArrayObject *table = NULL;
    PyArrayObject *sums = NULL;
    gs_quantile_options options = {.fraction_bytes = 0};
    gs_operand sorted = {0};
    gs_operand result = {0};
    if (!PyArg_ParseTuple(arguments, "OO!O!|O!", &dict, &PyArray_Type, &rows, &PyArray_Type, &table,
                          &PyArray_Type, &sums) ||
        !gs_py_read_options(dict, &gs_quantile_operation.base, &options) ||
        !gs_py_read_operand((PyObject *)rows, &sorted, NULL) ||
        !gs_py_read_operand((PyObject *)table, &result, NULL)) {
        return NULL;
    }
    const size_t count = options.fractions.bytes / sizeof(double);
    if (!sorted.has_codec || !PyArray_ISCARRAY_RO(rows) || PyArray_NDIM(rows) != 2 ||
        PyArray_SIZE(rows) == 0 || !PyArray_ISCARRAY(table) ||
        (size_t)PyArray_SIZE(table) != sorted.view.shape[0] * count ||
        (sums && (!PyArray_ISCARRAY_RO(sums) || PyArray_TYPE(sums) != NPY_DOUBLE ||
                  PyArray_SIZE(sums) != PyArray_SIZE(rows)))) {
        PyErr_SetString(PyExc_ValueError, "the arrays of the quantiles are not packed and native");
        return NULL;
    }
    return PyLong_FromUnsignedLongLong(
        gs_read_quantiles_on_host(&options, &sorted, sums ? PyArray_DATA(sums) : NULL, &result));
}

static bool is_list_of_windows(PyArrayObject *windows) {
    return PyArray_ISCARRAY_RO(windows) && PyArray_TYPE(windows) == NPY_INT64 &&
           PyArray_NDIM(windows) == 2 && PyArray_DIM(windows, 1) == 2;
}

static PyObject *cut_runs(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *object = NULL;
    size_t pivot = 0;
    PyArrayObject *windows = NULL;
    if (!PyArg_ParseTuple(arguments, "OO&O!", &object, gs_py_size, &pivot, &PyArray_Type,
                          &windows)) {
        return NULL;
    }
    gs_py_request request;
    PyObject *cuts = NULL;
    if (gs_py_read_request(object, &request) &&
        (is_list_of_windows(windows) || gs_py_refuse("windows are pairs of int64"))) {
        cuts = PyArray_SimpleNew(1, PyArray_DIMS(windows), NPY_INT64);
    }
    if (cuts) {
        const gs_status status =
            gs_cut_runs(&request.request, pivot, PyArray_DATA(windows),
                        (size_t)PyArray_DIM(windows, 0), PyArray_DATA((PyArrayObject *)cuts));
        if (status != GS_OK) {
            Py_DECREF(cuts);
            cuts = gs_py_raise(status);
        }
    }
    gs_py_free_request(&request);
    return cuts;
}

static bool is_packed(PyArrayObject *array, size_t count, size_t item_bytes) {
    return PyArray_ISCARRAY_RO(array) && (size_t)PyArray_NBYTES(array) == count * item_bytes;
}

static PyObject *join_summaries(PyObject *Py_UNUSED(module), PyObject *arguments) {
    enum { RULE, SUMMARIES, GROUPS, FIRST_ROWS, RESULTS, ARRAY_COUNT };
    PyArrayObject *arrays[ARRAY_COUNT];
    PyArray_Descr *dtype = NULL;
    PyTypeObject *type = &PyArray_Type;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O!O!O!", type, &arrays[RULE], &PyArrayDescr_Type,
                          &dtype, type, &arrays[SUMMARIES], type, &arrays[GROUPS], type,
                          &arrays[FIRST_ROWS], type, &arrays[RESULTS])) {
        return NULL;
    }
    gs_codec codec = {0};
    const bool has_codec = gs_py_find_codec(dtype, false, &codec);
    const gs_host_join params = {
        .output = PyArray_DATA(arrays[RULE]),
        .value_kind = codec.kind,
        .count = (size_t)PyArray_SIZE(arrays[GROUPS]),
        .summaries = PyArray_DATA(arrays[SUMMARIES]),
        .groups = PyArray_DATA(arrays[GROUPS]),
        .first_rows = PyArray_DATA(arrays[FIRST_ROWS]),
        .group_count = (size_t)PyArray_SIZE(arrays[RESULTS]),
        .results = {PyArray_DATA(arrays[RESULTS]), (size_t)PyArray_ITEMSIZE(arrays[RESULTS])},
    };
    if (!has_codec || !is_packed(arrays[RULE], 1, sizeof(gs_output)) ||
        gs_sorts_values(params.output) ||
        !is_packed(arrays[SUMMARIES], params.count, sizeof(gs_summary)) ||
        !is_packed(arrays[GROUPS], params.count, sizeof(size_t)) ||
        !is_packed(arrays[FIRST_ROWS], params.count, sizeof(size_t)) ||
        !PyArray_ISCARRAY(arrays[RESULTS]) || params.results.index_bytes < sizeof(uint32_t)) {
        PyErr_SetString(PyExc_ValueError, "the arrays of the summaries do not match");
        return NULL;
    }
    bool overflows = false;
    PyThreadState *thread = PyEval_SaveThread();
    const gs_status status = gs_join_on_host(&params, &overflows);
    PyEval_RestoreThread(thread);
    return status == GS_OK ? PyBool_FromLong(overflows) : gs_py_raise(status);
}

static PyMethodDef functions[] = {
    {"write_whole", write_whole, METH_VARARGS, NULL},
    {"read_quantiles", read_quantiles, METH_VARARGS, NULL},
    {"cut_runs", cut_runs, METH_VARARGS, NULL},
    {"join_summaries", join_summaries, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_host_work(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
