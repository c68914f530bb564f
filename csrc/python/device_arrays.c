// Device arrays as views, the blocks that hold results, and transfers of whole arrays.
#include "csrc/python/binding.h"

#include "csrc/ops/transfer.h"
#include "csrc/runtime/driver.h"

#define BLOCK_CAPSULE "gpusort.block"

// Far beyond any card, so that sums of a few sizes cannot overflow, however an array is broadcast.
#define MAX_ARRAY_BYTES ((size_t)1 << 56)

// The fields of gpusort._device_view.DeviceView that the runtime reads.
enum { ADDRESS, SHAPE, STRIDES, DTYPE, STREAM, FIELD_COUNT };

bool gs_py_shape(PyObject *shape, gs_view *view) {
    const Py_ssize_t ndim = PyTuple_Size(shape);
    if (ndim < 0) {
        return false;
    }
    size_t bytes = gs_max(view->element_bytes, 1);
    bool fits = ndim <= NPY_MAXDIMS;
    for (view->ndim = 0; fits && view->ndim < ndim; view->ndim++) {
        size_t *length = &view->shape[view->ndim];
        if (!gs_py_size(PyTuple_GetItem(shape, view->ndim), length)) {
            return false;
        }
        fits = !__builtin_mul_overflow(bytes, gs_max(*length, 1), &bytes);
    }
    if (!fits || bytes > MAX_ARRAY_BYTES) {
        PyErr_Format(PyExc_ValueError, "an array of shape %R is too big", shape);
        return false;
    }
    return true;
}

static bool read_strides(PyObject *strides, gs_view *view) {
    if (strides == Py_None) {
        gs_view_set_packed_strides(view);
        return true;
    }
    for (int dim = 0; dim < view->ndim && !PyErr_Occurred(); dim++) {
        PyObject *stride = PyTuple_GetItem(strides, dim);
        view->strides[dim] = stride ? PyLong_AsSsize_t(stride) : 0;
    }
    return !PyErr_Occurred();
}

PyArray_Descr *gs_py_device_dtype(PyObject *object) {
    PyObject *dtype = PyTuple_Check(object) && PyTuple_Size(object) >= FIELD_COUNT
                          ? PyTuple_GetItem(object, DTYPE)
                          : NULL;
    if (!dtype || !PyArray_DescrCheck(dtype)) {
        PyErr_SetString(PyExc_TypeError, "expected a view of a device array");
        return NULL;
    }
    return (PyArray_Descr *)dtype;
}

int gs_py_device_array(PyObject *object, void *destination) {
    gs_device_array *array = destination;
    PyArray_Descr *dtype = gs_py_device_dtype(object);
    if (!dtype) {
        return false;
    }
    array->view.element_bytes = (size_t)PyDataType_ELSIZE(dtype);
    array->view.swap_bytes = 0;
    array->view.may_be_file = false;
    array->view.data = PyLong_AsVoidPtr(PyTuple_GetItem(object, ADDRESS));
    array->stream = PyErr_Occurred() ? NULL : PyLong_AsVoidPtr(PyTuple_GetItem(object, STREAM));
    if (!array->stream) {
        array->stream = cudaStreamLegacy;
    }
    return !PyErr_Occurred() && gs_py_shape(PyTuple_GetItem(object, SHAPE), &array->view) &&
           read_strides(PyTuple_GetItem(object, STRIDES), &array->view);
}

PyArray_Descr *gs_py_any_array(PyObject *object, gs_device_array *array) {
    if (!PyArray_Check(object)) {
        return gs_py_device_array(object, array) ? gs_py_device_dtype(object) : NULL;
    }
    *array = (gs_device_array){.view = gs_py_number_view((PyArrayObject *)object)};
    return PyArray_DESCR((PyArrayObject *)object);
}

gs_block *gs_py_block(PyObject *owner) {
    return PyCapsule_GetPointer(owner, BLOCK_CAPSULE);
}

static void drop_block(PyObject *owner) {
    gs_block *block = gs_py_block(owner);
    const int device = block->device;
    if (gs_block_drop(block)) {
        PyThreadState *thread = PyEval_SaveThread();
        gs_pool_shed(device);
        PyEval_RestoreThread(thread);
    }
}

PyObject *gs_py_new_block(int device, size_t bytes, gs_block **block) {
    *block = gs_block_create(device, bytes);
    if (!*block) {
        return PyErr_NoMemory();
    }
    PyObject *owner = PyCapsule_New(*block, BLOCK_CAPSULE, drop_block);
    if (!owner) {
        (void)gs_block_drop(*block);
    }
    return owner;
}

PyObject *gs_py_add_result(gs_py_call *call, size_t bytes) {
    call->call.results = &call->only_result;
    call->call.result_count = 1;
    return gs_py_new_block(call->call.device, bytes, &call->only_result);
}

PyObject *gs_py_call_end_with(gs_py_call *call, gs_status status, PyObject *owners) {
    PyObject *phases = gs_py_call_end(call, status);
    // Raised any later, a KeyboardInterrupt would keep the results alive in its traceback.
    if (!phases || PyErr_CheckSignals() < 0) {
        Py_XDECREF(phases);
        Py_DECREF(owners);
        return NULL;
    }
    return Py_BuildValue("NN", owners, phases);
}

static PyObject *block_address(PyObject *Py_UNUSED(module), PyObject *owner) {
    const gs_block *block = gs_py_block(owner);
    return block ? PyLong_FromVoidPtr(block->data) : NULL;
}

static PyObject *block_footprint(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t bytes = 0;
    return gs_py_size(argument, &bytes) ? PyLong_FromSize_t(gs_block_footprint(bytes)) : NULL;
}

static PyObject *device_holding(PyObject *Py_UNUSED(module), PyObject *argument) {
    const void *address = PyLong_AsVoidPtr(argument);
    if (PyErr_Occurred()) {
        return NULL;
    }
    int device = 0;
    PyThreadState *thread = PyEval_SaveThread();
    const gs_status status = gs_device_holding(address, &device);
    PyEval_RestoreThread(thread);
    return status == GS_OK ? PyLong_FromLong(device) : gs_py_raise(status);
}

static PyObject *upload(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyArrayObject *source = NULL;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyArray_Type, &source, gs_py_target, &call)) {
        return NULL;
    }
    const gs_view view = gs_py_opaque_view(source);
    PyObject *owner = gs_py_add_result(&call, gs_view_bytes(&view));
    if (!owner) {
        return NULL;
    }
    return gs_py_call_end_with(&call, gs_upload_run(&view, gs_py_call_begin(&call)), owner);
}

static PyObject *plan_download(PyObject *Py_UNUSED(module), PyObject *argument) {
    gs_device_array source;
    return gs_py_device_array(argument, &source) ? gs_py_plan(gs_download_plan(&source)) : NULL;
}

static PyObject *download(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gs_device_array source;
    PyArrayObject *result = NULL;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O!O&", gs_py_device_array, &source, &PyArray_Type, &result,
                          gs_py_target, &call) ||
        !gs_py_check_result(result, result, source.view.element_bytes)) {
        return NULL;
    }
    const gs_view view = gs_py_opaque_view(result);
    if (gs_view_bytes(&view) != gs_view_bytes(&source.view)) {
        PyErr_SetString(PyExc_ValueError, "the result array does not match its source");
        return NULL;
    }
    return gs_py_call_end(&call, gs_download_run(&source, &view, gs_py_call_begin(&call)));
}

static PyMethodDef functions[] = {
    {"block_address", block_address, METH_O, NULL},
    {"block_footprint", block_footprint, METH_O, NULL},
    {"device_holding", device_holding, METH_O, NULL},
    {"upload", upload, METH_VARARGS, NULL},
    {"plan_download", plan_download, METH_O, NULL},
    {"download", download, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_device_arrays(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
