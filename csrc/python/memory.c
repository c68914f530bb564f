// The two pools. Results take their memory through a NumPy data-memory handler, so they own it like
// any other array, and hand it back when they are freed.
#include "csrc/python/binding.h"

#include <string.h>

#include "csrc/runtime/device_pool.h"
#include "csrc/runtime/driver.h"
#include "csrc/runtime/pages.h"
#include "csrc/runtime/result_pool.h"

// malloc recycles smaller blocks well enough, and each of ours takes one of the process's mappings.
#define POOLED_MIN_BYTES GS_HUGE_PAGE_BYTES

static void *pool_malloc(void *Py_UNUSED(context), size_t bytes) {
    return gs_result_allocate(bytes, NULL);
}

static void *pool_calloc(void *Py_UNUSED(context), size_t count, size_t item_bytes) {
    bool is_zeroed = false;
    void *data = gs_result_allocate(count * item_bytes, &is_zeroed);
    if (data && !is_zeroed) {
        memset(data, 0, count * item_bytes);
    }
    return data;
}

static void *pool_realloc(void *Py_UNUSED(context), void *data, size_t bytes) {
    void *moved = gs_result_allocate(bytes, NULL);
    if (moved && data) {
        memcpy(moved, data, gs_min(bytes, gs_result_capacity_bytes(data)));
        gs_result_free(data);
    }
    return moved;
}

static void pool_free(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(bytes)) {
    gs_result_free(data);
}

static PyDataMem_Handler handler = {
    .name = "gpusort_result_pool",
    .version = 1,
    .allocator = {NULL, pool_malloc, pool_calloc, pool_realloc, pool_free},
};
static PyObject *handler_capsule;

// Puts `previous` back whether or not an exception is pending, and consumes it.
static void restore_handler(PyObject *previous) {
    PyObject *type = NULL;
    PyObject *value = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(PyDataMem_SetHandler(previous));
    Py_DECREF(previous);
    PyErr_Restore(type, value, traceback);
}

static PyObject *empty_like(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyArrayObject *model = NULL;
    PyArray_Descr *dtype = NULL;
    NPY_ORDER order = NPY_KEEPORDER;
    if (!PyArg_ParseTuple(arguments, "O!O!O&", &PyArray_Type, &model, &PyArrayDescr_Type, &dtype,
                          PyArray_OrderConverter, &order)) {
        return NULL;
    }
    PyObject *previous = NULL;
    if ((size_t)PyArray_SIZE(model) * (size_t)PyDataType_ELSIZE(dtype) >= POOLED_MIN_BYTES) {
        previous = PyDataMem_SetHandler(handler_capsule);
        if (!previous) {
            return NULL;
        }
    }
    Py_INCREF((PyObject *)dtype); // PyArray_NewLikeArray takes a reference.
    PyObject *array = PyArray_NewLikeArray(model, order, dtype, true);
    if (previous) {
        restore_handler(previous);
    }
    return array;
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

static int device_index(PyObject *object, void *index) {
    const long value = PyLong_AsLong(object);
    if (!PyErr_Occurred() && (value < 0 || value >= GS_MAX_DEVICES)) {
        PyErr_Format(PyExc_ValueError, "there is no cuda:%ld", value);
    }
    *(int *)index = (int)value;
    return !PyErr_Occurred();
}

static PyObject *pool_usage(PyObject *Py_UNUSED(module), PyObject *argument) {
    int device = 0;
    if (!device_index(argument, &device)) {
        return NULL;
    }
    const gs_pool_usage usage = gs_pool_usage_of(device);
    return Py_BuildValue(
        "KKKK", (unsigned long long)usage.in_use_bytes, (unsigned long long)usage.cached_bytes,
        (unsigned long long)usage.peak_bytes, (unsigned long long)usage.result_bytes);
}

static PyObject *pool_room(PyObject *Py_UNUSED(module), PyObject *argument) {
    int device = 0;
    if (!device_index(argument, &device)) {
        return NULL;
    }
    size_t bytes = 0;
    PyThreadState *thread = PyEval_SaveThread();
    const gs_status status = gs_pool_room(device, &bytes);
    PyEval_RestoreThread(thread);
    return status == GS_OK ? PyLong_FromSize_t(bytes) : gs_py_raise(status);
}

static PyObject *trim_pool(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int device = 0;
    size_t limit_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", device_index, &device, gs_py_size, &limit_bytes)) {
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
    {"empty_like", empty_like, METH_VARARGS, NULL},
    {"set_host_cache_limit", set_host_cache_limit, METH_O, NULL},
    {"host_cached_bytes", host_cached_bytes, METH_NOARGS, NULL},
    {"pool_usage", pool_usage, METH_O, NULL},
    {"pool_room", pool_room, METH_O, NULL},
    {"trim_pool", trim_pool, METH_VARARGS, NULL},
    {"empty_pools", empty_pools, METH_NOARGS, NULL},
    {0},
};

int gs_py_add_memory(PyObject *module) {
    if (PyModule_AddIntConstant(module, "RESERVED_BYTES", GS_RESERVED_BYTES) < 0) {
        return -1;
    }
    handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL);
    return handler_capsule ? PyModule_AddFunctions(module, functions) : -1;
}
