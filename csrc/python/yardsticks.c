// The benchmarks' yardsticks: the link alone, the pipeline with nothing to compute, and plain CUB.
#include "csrc/python/binding.h"

#include "csrc/ops/link.h"
#include "csrc/ops/yardstick.h"

static PyObject *measure_link(PyObject *Py_UNUSED(module), PyObject *arguments) {
    size_t bytes = 0;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O&", gs_py_size, &bytes, gs_py_target, &call)) {
        return NULL;
    }
    gs_link_rates rates = {0};
    PyObject *phases =
        gs_py_call_end(&call, gs_measure_link(bytes, &rates, gs_py_call_begin(&call)));
    if (!phases) {
        return NULL;
    }
    Py_DECREF(phases);
    return Py_BuildValue("dd", rates.upload_bytes_per_second, rates.download_bytes_per_second);
}

static PyObject *round_trip(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyArrayObject *source = NULL;
    PyArrayObject *result = NULL;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O!O!O&", &PyArray_Type, &source, &PyArray_Type, &result,
                          gs_py_target, &call) ||
        !gs_py_check_result(source, result, (size_t)PyArray_ITEMSIZE(source))) {
        return NULL;
    }
    const gs_view from = gs_py_opaque_view(source);
    const gs_view to = gs_py_opaque_view(result);
    return gs_py_call_end(&call, gs_round_trip(&from, &to, gs_py_call_begin(&call)));
}

static PyObject *plain_cub_sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gs_device_array keys;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O&", gs_py_device_array, &keys, gs_py_target, &call)) {
        return NULL;
    }
    PyObject *owner = gs_py_add_result(&call, gs_view_bytes(&keys.view));
    if (!owner) {
        return NULL;
    }
    return gs_py_call_end_with(&call, gs_plain_cub_sort(&keys, gs_py_call_begin(&call)), owner);
}

static PyMethodDef functions[] = {
    {"measure_link", measure_link, METH_VARARGS, NULL},
    {"round_trip", round_trip, METH_VARARGS, NULL},
    {"plain_cub_sort", plain_cub_sort, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_yardsticks(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
