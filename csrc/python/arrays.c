// NumPy arrays as views, and their dtypes as codecs.
#include "csrc/python/binding.h"

#include "kernels/move/launch.h"

_Static_assert(NPY_MAXDIMS < GS_MAX_DIMS, "an opaque view may add a dimension");

int gs_py_size(PyObject *object, void *size) {
    *(size_t *)size = PyLong_AsSize_t(object);
    return !PyErr_Occurred();
}

static bool is_borrowed(PyArrayObject *array) {
    PyObject *base = PyArray_BASE(array);
    while (base && PyArray_Check(base)) {
        base = PyArray_BASE((PyArrayObject *)base);
    }
    return base != NULL;
}

static gs_view view_of(PyArrayObject *array) {
    gs_view view = {
        .data = PyArray_BYTES(array),
        .element_bytes = (size_t)PyArray_ITEMSIZE(array),
        .may_be_file = is_borrowed(array),
        .ndim = PyArray_NDIM(array),
    };
    for (int dim = 0; dim < view.ndim; dim++) {
        view.shape[dim] = (size_t)PyArray_DIM(array, dim);
        view.strides[dim] = PyArray_STRIDE(array, dim);
    }
    return view;
}

gs_view gs_py_number_view(PyArrayObject *array) {
    gs_view view = view_of(array);
    if (PyArray_ISBYTESWAPPED(array)) {
        view.swap_bytes = PyArray_ISCOMPLEX(array) ? view.element_bytes / 2 : view.element_bytes;
    }
    return view;
}

gs_view gs_py_opaque_view(PyArrayObject *array) {
    gs_view view = view_of(array);
    const size_t word_bytes = gs_widest_word_bytes(view.element_bytes);
    view.shape[view.ndim] = view.element_bytes / word_bytes;
    view.strides[view.ndim] = (ptrdiff_t)word_bytes;
    view.ndim++;
    view.element_bytes = word_bytes;
    return view;
}

bool gs_py_check_result(PyArrayObject *source, PyArrayObject *result, size_t item_bytes) {
    if (!PyArray_SAMESHAPE(source, result) || (size_t)PyArray_ITEMSIZE(result) != item_bytes ||
        PyArray_NBYTES(result) == 0 || PyDataType_REFCHK(PyArray_DESCR(result))) {
        return gs_py_refuse("the result array does not match its source");
    }
    return PyArray_FailUnlessWriteable(result, "the result array") == 0;
}

bool gs_py_find_codec(PyArray_Descr *dtype, bool descending, gs_codec *codec) {
    const int type = dtype->type_num;
    gs_key_kind kind = GS_KEY_UNSIGNED;
    if (PyTypeNum_ISBOOL(type)) {
        kind = GS_KEY_BOOL;
    } else if (PyTypeNum_ISSIGNED(type)) {
        kind = GS_KEY_SIGNED;
    } else if (PyTypeNum_ISDATETIME(type)) {
        kind = GS_KEY_TIME;
    } else if (type == NPY_HALF || type == NPY_FLOAT || type == NPY_DOUBLE) {
        kind = GS_KEY_FLOAT;
    } else if (type == NPY_CFLOAT || type == NPY_CDOUBLE) {
        kind = GS_KEY_COMPLEX;
    } else if (!PyTypeNum_ISUNSIGNED(type)) {
        return false;
    }
    *codec = gs_make_codec(kind, (size_t)PyDataType_ELSIZE(dtype), descending);
    return true;
}

bool gs_py_codec(PyArray_Descr *dtype, bool descending, gs_codec *codec) {
    if (!gs_py_find_codec(dtype, descending, codec)) {
        PyErr_Format(PyExc_TypeError, "there is no kernel for %R", dtype);
        return false;
    }
    return true;
}
