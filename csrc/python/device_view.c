// DeviceView: an array on a GPU, whichever library it belongs to. It is a C type so that a small
// call can read its operands, and find the request that is kept for them, without building tuples.
#include "csrc/python/binding.h"

#include <structmember.h>

static PyTypeObject *view_type;

gs_py_view *gs_py_as_view(PyObject *object) {
    return Py_TYPE(object) == view_type ? (gs_py_view *)object : NULL;
}

gs_py_view *gs_py_new_view(PyArray_Descr *dtype, PyObject *library, int device) {
    gs_py_view *view = (gs_py_view *)PyType_GenericAlloc(view_type, 0);
    if (view) {
        view->dtype = (PyArray_Descr *)Py_NewRef((PyObject *)dtype);
        view->library = Py_NewRef(library);
        view->model_of = -1;
        view->device = device;
        view->is_writable = true;
        view->view.element_bytes = (size_t)PyDataType_ELSIZE(dtype);
    }
    return view;
}

// Every call has finished when it returns, so only another library can have work queued on a
// result.
cudaStream_t gs_py_stream_of(const gs_py_view *view) {
    if (view->block && !view->block->is_shared) {
        return NULL;
    }
    return view->stream ? view->stream : cudaStreamLegacy;
}

// A view cannot change, so like a tuple it leaves the breaking of a cycle to the other objects.
static int traverse(PyObject *object, visitproc visit, void *arg) {
    const gs_py_view *view = (gs_py_view *)object;
    Py_VISIT(view_type);
    Py_VISIT(view->library);
    Py_VISIT(view->owner);
    return 0;
}

static void destroy(PyObject *object) {
    gs_py_view *view = (gs_py_view *)object;
    PyObject_GC_UnTrack(object);
    const gs_cleanup cleanup = view->block ? gs_block_release(view->block) : (gs_cleanup){0};
    if (cleanup.is_due) {
        PyThreadState *thread = PyEval_SaveThread();
        gs_pool_clean_up(cleanup);
        PyEval_RestoreThread(thread);
    }
    Py_XDECREF(view->owner);
    Py_DECREF(view->library);
    Py_DECREF((PyObject *)view->dtype);
    PyObject_GC_Del(view);
    Py_DECREF((PyObject *)view_type);
}

// None means C order.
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

static int read_pointer(PyObject *object, void *pointer) {
    *(void **)pointer = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

static PyObject *create(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"owner", "library", "address", "shape", "strides",
                            "dtype", "device",  "stream",  NULL};
    PyObject *owner = NULL;
    PyObject *library = NULL;
    PyObject *shape = NULL;
    PyObject *strides = NULL;
    PyArray_Descr *dtype = NULL;
    void *address = NULL;
    void *stream = NULL;
    int device = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO&OOO!iO&", names, &owner, &library,
                                     read_pointer, &address, &shape, &strides, &PyArrayDescr_Type,
                                     &dtype, &device, read_pointer, &stream)) {
        return NULL;
    }
    gs_py_view *view = gs_py_new_view(dtype, library, device);
    if (view) {
        view->owner = Py_NewRef(owner);
        view->stream = stream;
        view->view.data = address;
        if (!gs_py_shape(shape, &view->view) || !read_strides(strides, &view->view)) {
            Py_CLEAR(view);
        }
    }
    return (PyObject *)view;
}

// A view with the same layout, and no memory.
static gs_py_view *copy_layout(const gs_py_view *source, PyArray_Descr *dtype, PyObject *library) {
    gs_py_view *view = gs_py_new_view(dtype, library, source->device);
    if (view) {
        view->view = source->view;
        view->view.element_bytes = (size_t)PyDataType_ELSIZE(dtype);
        view->is_writable = source->is_writable;
    }
    return view;
}

static PyObject *replace(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"offset", "shape", "strides", "is_writable", "library", "dtype", NULL};
    const gs_py_view *source = (gs_py_view *)object;
    Py_ssize_t offset = 0;
    PyObject *shape = NULL;
    PyObject *strides = NULL;
    PyObject *library = source->library;
    PyArray_Descr *dtype = source->dtype;
    int is_writable = source->is_writable;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$nOOpOO!", names, &offset, &shape,
                                     &strides, &is_writable, &library, &PyArrayDescr_Type,
                                     &dtype)) {
        return NULL;
    }
    gs_py_view *view = copy_layout(source, dtype, library);
    if (!view) {
        return NULL;
    }
    view->block = source->block;
    if (view->block) {
        view->block->references++;
    }
    view->owner = Py_XNewRef(source->owner);
    view->model_of = source->model_of;
    view->stream = source->stream;
    view->is_writable = is_writable;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a model's address starts as NULL.
    view->view.data = (char *)((intptr_t)source->view.data + offset);
    if ((shape && !gs_py_shape(shape, &view->view)) ||
        (strides && !read_strides(strides, &view->view))) {
        Py_CLEAR(view);
    }
    return (PyObject *)view;
}

static PyObject *model(PyObject *object, PyObject *position) {
    const gs_py_view *source = (gs_py_view *)object;
    const size_t model_of = gs_py_to_size(position);
    gs_py_view *view =
        PyErr_Occurred() ? NULL : copy_layout(source, source->dtype, source->library);
    if (view) {
        view->model_of = (Py_ssize_t)model_of;
        view->view.data = NULL;
    }
    return (PyObject *)view;
}

static PyObject *tuple_of(const ptrdiff_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromSsize_t(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

static PyObject *get_shape(PyObject *object, void *Py_UNUSED(closure)) {
    const gs_view *view = &((gs_py_view *)object)->view;
    return tuple_of((const ptrdiff_t *)view->shape, view->ndim);
}

static PyObject *get_strides(PyObject *object, void *Py_UNUSED(closure)) {
    const gs_view *view = &((gs_py_view *)object)->view;
    return tuple_of(view->strides, view->ndim);
}

static PyObject *get_nbytes(PyObject *object, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(gs_view_bytes(&((gs_py_view *)object)->view));
}

static PyObject *share(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    const gs_py_view *view = (gs_py_view *)object;
    if (view->block) {
        view->block->is_shared = true;
    }
    return PyLong_FromVoidPtr(view->view.data);
}

static PyObject *may_overlap(PyObject *object, PyObject *argument) {
    const gs_view *view = &((gs_py_view *)object)->view;
    const gs_py_view *other = gs_py_as_view(argument);
    if (!other) {
        (void)gs_py_refuse("only a DeviceView can overlap one");
        return NULL;
    }
    return PyBool_FromLong(gs_view_bytes(view) > 0 && gs_view_bytes(&other->view) > 0 &&
                           gs_views_may_overlap(view, &other->view));
}

static PyMemberDef members[] = {
    {"dtype", T_OBJECT_EX, offsetof(gs_py_view, dtype), READONLY, NULL},
    {"library", T_OBJECT_EX, offsetof(gs_py_view, library), READONLY, NULL},
    {"device", T_INT, offsetof(gs_py_view, device), READONLY, NULL},
    {"is_writable", T_BOOL, offsetof(gs_py_view, is_writable), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "shape", .get = get_shape},
    {.name = "strides", .get = get_strides},
    {.name = "nbytes", .get = get_nbytes},
    {0},
};

static PyMethodDef methods[] = {
    {"replace", GS_PY_FUNCTION(replace), METH_VARARGS | METH_KEYWORDS, NULL},
    {"model", model, METH_O, NULL},
    {"may_overlap", may_overlap, METH_O, NULL},
    {"share", share, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    GS_PY_SLOT(Py_tp_new, create),
    GS_PY_SLOT(Py_tp_dealloc, destroy),
    GS_PY_SLOT(Py_tp_traverse, traverse),
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

int gs_py_add_device_view(PyObject *module) {
    view_type = (PyTypeObject *)PyType_FromSpec(
        &(PyType_Spec){"gpusort._native.DeviceView", sizeof(gs_py_view), 0,
                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC, slots});
    return PyModule_AddObjectRef(module, "DeviceView", (PyObject *)view_type);
}
