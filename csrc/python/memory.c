// The two pools: of device memory, and of buffers for results on the host.
#include "csrc/python/binding.h"

#include "csrc/runtime/card.h"
#include "csrc/runtime/driver.h"
#include "csrc/runtime/result_pool.h"

static PyObject *empty(PyObject *Py_UNUSED(module), PyObject *argument) {
    gs_py_new new;
    return gs_py_read_new(argument, &new) ? gs_py_make_array(&new, 0) : NULL;
}

static PyObject *block_footprint(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t bytes = 0;
    return gs_py_size(argument, &bytes) ? PyLong_FromSize_t(gs_block_footprint(bytes)) : NULL;
}

static PyObject *set_host_cache_limit(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t bytes = 0;
    if (!gs_py_size(argument, &bytes)) {
        return NULL;
    }
    gs_results_set_cache_limit(bytes);
    return gs_py_none();
}

static PyObject *host_cached_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyLong_FromSize_t(gs_results_cached_bytes());
}

static PyObject *pool_usage(PyObject *Py_UNUSED(module), PyObject *argument) {
    int device = 0;
    if (!gs_py_device_index(argument, &device)) {
        return NULL;
    }
    const gs_pool_usage usage = gs_pool_usage_of(device);
    return Py_BuildValue("{sKsKsKsKsK}", "in_use", (unsigned long long)usage.in_use_bytes, "cached",
                         (unsigned long long)usage.cached_bytes, "peak",
                         (unsigned long long)usage.peak_bytes, "results",
                         (unsigned long long)usage.result_bytes, "overdue",
                         (unsigned long long)usage.overdue_bytes);
}

static PyObject *free_bytes(PyObject *Py_UNUSED(module), PyObject *argument) {
    int device = 0;
    if (!gs_py_device_index(argument, &device)) {
        return NULL;
    }
    size_t bytes = 0;
    PyThreadState *thread = PyEval_SaveThread();
    gs_saved_context saved = NULL;
    gs_status status = gs_device_enter(device, &saved);
    if (status == GS_OK) {
        status = gs_card_measure(&bytes, &(size_t){0});
        gs_device_leave(saved);
    }
    PyEval_RestoreThread(thread);
    return status == GS_OK ? PyLong_FromSize_t(bytes) : gs_py_raise(status);
}

static PyObject *trim_pool(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int device = 0;
    size_t limit_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", gs_py_device_index, &device, gs_py_size,
                          &limit_bytes)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    gs_pool_trim(device, limit_bytes);
    PyEval_RestoreThread(thread);
    return gs_py_none();
}

static PyObject *empty_pools(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyThreadState *thread = PyEval_SaveThread();
    gs_pool_empty_all();
    gs_results_empty_cache();
    PyEval_RestoreThread(thread);
    return gs_py_none();
}

static PyMethodDef functions[] = {
    {"empty", empty, METH_O, NULL},
    {"block_footprint", block_footprint, METH_O, NULL},
    {"set_host_cache_limit", set_host_cache_limit, METH_O, NULL},
    {"host_cached_bytes", host_cached_bytes, METH_NOARGS, NULL},
    {"pool_usage", pool_usage, METH_O, NULL},
    {"free_bytes", free_bytes, METH_O, NULL},
    {"trim_pool", trim_pool, METH_VARARGS, NULL},
    {"empty_pools", empty_pools, METH_NOARGS, NULL},
    {0},
};

int gs_py_add_memory(PyObject *module) {
    if (PyModule_AddIntConstant(module, "RESERVED_BYTES", GS_RESERVED_BYTES) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
