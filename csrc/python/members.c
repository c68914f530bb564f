// Reads attributes and small values from Python objects.
#include "csrc/python/binding.h"

#include "csrc/runtime/driver.h"

// Far beyond any card, so that sums of a few sizes cannot overflow, however an array is broadcast.
#define MAX_ARRAY_BYTES ((size_t)1 << 56)

struct gs_py_names gs_py_names;

PyObject *gs_py_get(PyObject *object, PyObject *name) {
    PyObject *value = PyErr_Occurred() ? NULL : PyObject_GetAttr(object, name);
    Py_XDECREF(value);
    return value ? value : Py_None;
}

size_t gs_py_to_size(PyObject *object) {
    if (PyErr_Occurred()) {
        return 0;
    }
    const size_t size = PyLong_AsSize_t(object);
    return PyErr_Occurred() ? 0 : size;
}

bool gs_py_to_flag(PyObject *object) {
    return !PyErr_Occurred() && PyObject_IsTrue(object) > 0;
}

int gs_py_size(PyObject *object, void *size) {
    *(size_t *)size = gs_py_to_size(object);
    return !PyErr_Occurred();
}

int gs_py_device_index(PyObject *object, void *index) {
    const long value = PyLong_AsLong(object);
    if (!PyErr_Occurred() && (value < 0 || value >= GS_MAX_DEVICES)) {
        PyErr_Format(PyExc_ValueError, "there is no cuda:%ld", value);
    }
    *(int *)index = (int)value;
    return !PyErr_Occurred();
}

bool gs_py_check_count(Py_ssize_t argument_count, Py_ssize_t expected) {
    if (argument_count != expected) {
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, not %zd", expected, argument_count);
    }
    return argument_count == expected;
}

bool gs_py_check_size(const gs_view *view) {
    if (view->ndim < 0 || view->ndim > NPY_MAXDIMS) {
        PyErr_Format(PyExc_ValueError, "an array has at most %d dimensions, not %d", NPY_MAXDIMS,
                     view->ndim);
        return false;
    }
    size_t bytes = gs_max(view->element_bytes, 1);
    bool fits = true;
    for (int dim = 0; fits && dim < view->ndim; dim++) {
        fits = !__builtin_mul_overflow(bytes, gs_max(view->shape[dim], 1), &bytes);
    }
    return (fits && bytes <= MAX_ARRAY_BYTES) ||
           gs_py_refuse("an array of over 2^56 bytes is too big");
}

bool gs_py_shape(PyObject *shape, gs_view *view) {
    view->ndim = PyErr_Occurred() ? 0 : (int)PyTuple_Size(shape);
    for (int dim = 0; dim < view->ndim && dim < NPY_MAXDIMS; dim++) {
        view->shape[dim] = gs_py_to_size(PyTuple_GetItem(shape, dim));
    }
    return !PyErr_Occurred() && gs_py_check_size(view);
}

int gs_py_add_members(PyObject *Py_UNUSED(module)) {
#define INTERN(name) gs_py_names.name = PyUnicode_InternFromString(#name);
    GS_PY_MEMBERS(INTERN)
    return PyErr_Occurred() ? -1 : 0;
}
