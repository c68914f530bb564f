// NumPy arrays, DeviceViews and new results, as the engine's operands.
#include "csrc/python/binding.h"

#include "kernels/move/copy.h"

_Static_assert(NPY_MAXDIMS < GS_MAX_DIMS, "an operand may add a dimension of words");

static bool is_named_bfloat16(PyObject *name) {
    return name && PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0;
}

// It is either the dtype of ml_dtypes, or the stand-in that gpusort/_core/types.py defines.
static bool is_bfloat16(PyArray_Descr *dtype) {
    if (PyDataType_ELSIZE(dtype) != 2 || PyDataType_ISBYTESWAPPED(dtype)) {
        return false;
    }
    if (PyTypeNum_ISUSERDEF(dtype->type_num)) {
        PyObject *name = PyType_GetName(dtype->typeobj);
        const bool is_named = is_named_bfloat16(name);
        Py_XDECREF(name);
        return is_named;
    }
    PyObject *names = PyDataType_NAMES(dtype);
    if (!names || PyTuple_Size(names) != 1 || !is_named_bfloat16(PyTuple_GetItem(names, 0))) {
        return false;
    }
    PyObject *field = PyDict_GetItem(PyDataType_FIELDS(dtype), PyTuple_GetItem(names, 0));
    PyArray_Descr *member = (PyArray_Descr *)PyTuple_GetItem(field, 0);
    return member->type_num == NPY_VOID && PyDataType_ELSIZE(member) == 2 &&
           !PyDataType_HASFIELDS(member) && !PyDataType_HASSUBARRAY(member);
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
        if (!is_bfloat16(dtype)) {
            return false;
        }
        kind = GS_KEY_BFLOAT16;
    }
    *codec = gs_make_codec(kind, (size_t)PyDataType_ELSIZE(dtype), descending);
    return true;
}

static bool is_borrowed(PyArrayObject *array) {
    PyObject *base = PyArray_BASE(array);
    while (base && PyArray_Check(base)) {
        base = PyArray_BASE((PyArrayObject *)base);
    }
    return base != NULL;
}

static PyArray_Descr *read_array(PyArrayObject *array, gs_operand *operand) {
    gs_view *view = &operand->view;
    operand->is_on_host = true;
    view->data = PyArray_BYTES(array);
    view->element_bytes = (size_t)PyArray_ITEMSIZE(array);
    view->may_be_file = is_borrowed(array);
    view->ndim = PyArray_NDIM(array);
    for (int dim = 0; dim < view->ndim; dim++) {
        view->shape[dim] = (size_t)PyArray_DIM(array, dim);
        view->strides[dim] = PyArray_STRIDE(array, dim);
    }
    return PyArray_DESCR(array);
}

static PyArray_Descr *read_view(const gs_py_view *view, gs_operand *operand) {
    operand->view = view->view;
    operand->stream = gs_py_stream_of(view);
    return view->dtype;
}

// `order` is None for C order, or else lists the dimensions from the slowest to the fastest.
static bool read_order(PyObject *order, gs_view *layout) {
    gs_view_set_packed_strides(layout);
    if (order == Py_None) {
        return true;
    }
    bool is_listed[NPY_MAXDIMS] = {false};
    bool is_valid = PySequence_Size(order) == layout->ndim;
    size_t stride = layout->element_bytes;
    for (int i = layout->ndim; is_valid && i-- > 0;) {
        const size_t dim = gs_py_to_size(PyTuple_GetItem(order, i));
        is_valid = !PyErr_Occurred() && dim < (size_t)layout->ndim && !is_listed[dim];
        if (is_valid) {
            is_listed[dim] = true;
            layout->strides[dim] = (ptrdiff_t)stride;
            stride *= gs_max(layout->shape[dim], 1);
        }
    }
    return is_valid || gs_py_refuse("the order of a new result does not match its shape");
}

bool gs_py_read_new(PyObject *object, gs_py_new *new) {
    PyObject *dtype = GS_PY_GET(object, dtype);
    PyObject *counted_axis = GS_PY_GET(object, counted_axis);
    new->library = GS_PY_GET(object, library);
    new->like = GS_PY_GET(object, like);
    new->counted_axis = counted_axis == Py_None ? -1 : (int)gs_py_to_size(counted_axis);
    if (!PyArray_DescrCheck(dtype) || (new->like != Py_None && !PyArray_Check(new->like))) {
        return gs_py_refuse("expected an array, or the description of a new one");
    }
    new->dtype = (PyArray_Descr *)dtype;
    new->layout.data = NULL;
    new->layout.swap_bytes = 0;
    new->layout.may_be_file = false;
    new->layout.element_bytes = (size_t)PyDataType_ELSIZE(new->dtype);
    return gs_py_shape(GS_PY_GET(object, shape), &new->layout) &&
           read_order(GS_PY_GET(object, order), &new->layout) &&
           (new->counted_axis < new->layout.ndim || gs_py_refuse("the counted axis is missing"));
}

static PyArray_Descr *read_new(PyObject *object, gs_operand *operand, gs_py_new *new) {
    if (!gs_py_read_new(object, new)) {
        return NULL;
    }
    operand->view = new->layout;
    operand->is_new = true;
    operand->is_on_host = new->library == Py_None;
    operand->is_counted = new->counted_axis >= 0;
    return new->dtype;
}

// Numbers reach the kernels in the machine's byte order. Any other item is a series of plain words.
static void describe_items(gs_operand *operand, PyArray_Descr *dtype) {
    gs_view *view = &operand->view;
    operand->is_given = true;
    operand->item_bytes = view->element_bytes;
    operand->has_codec = gs_py_find_codec(dtype, false, &operand->codec);
    if (!operand->has_codec) {
        view->element_bytes = gs_widest_word_bytes(operand->item_bytes);
        view->shape[view->ndim] = operand->item_bytes / view->element_bytes;
        view->strides[view->ndim++] = (ptrdiff_t)view->element_bytes;
    } else if (PyDataType_ISBYTESWAPPED(dtype)) {
        view->swap_bytes = view->element_bytes / (operand->codec.kind == GS_KEY_COMPLEX ? 2 : 1);
    }
}

bool gs_py_read_operand(PyObject *array, gs_operand *operand, gs_py_new *new) {
    const gs_py_view *view = gs_py_as_view(array);
    PyArray_Descr *dtype = NULL;
    if (view) {
        dtype = read_view(view, operand);
    } else if (PyArray_Check(array)) {
        const bool is_usable =
            !new || PyArray_FailUnlessWriteable((PyArrayObject *)array, "the result array") == 0;
        dtype = is_usable ? read_array((PyArrayObject *)array, operand) : NULL;
    } else if (new) {
        dtype = read_new(array, operand, new);
    }
    if (!dtype || PyDataType_REFCHK(dtype)) {
        return gs_py_refuse("an operand must be an array of plain values");
    }
    describe_items(operand, dtype);
    return true;
}
