// Packs NumPy's StringDType into offsets and text. Its own layout is private to NumPy, and spreads
// the strings over the heap, so this is the one kind of column that is copied on the host.
#include "csrc/python/binding.h"

#include <string.h>

// The allocator's lock must be held. A null that stands for a string is that string.
static bool load(PyArrayObject *array, npy_string_allocator *allocator, npy_intp i,
                 npy_static_string *string, bool *is_null) {
    const PyArray_StringDTypeObject *dtype = (const void *)PyArray_DESCR(array);
    const int status = NpyString_load(allocator, PyArray_GETPTR1(array, i), string);
    *is_null = status == 1 && dtype->na_object && !dtype->has_string_na;
    if (status == 1) {
        *string = *is_null ? (npy_static_string){0} : dtype->default_string;
    }
    return status >= 0;
}

// With no `text`, it writes the offsets and the nulls. Otherwise it writes the text, and fails if
// another thread has changed a length since.
static bool walk(PyArrayObject *array, int64_t *offsets, bool *nulls, char *text) {
    PyThreadState *thread = PyEval_SaveThread();
    npy_string_allocator *allocator = NpyString_acquire_allocator((void *)PyArray_DESCR(array));
    bool is_read = true;
    offsets[0] = 0;
    for (npy_intp i = 0; is_read && i < PyArray_DIM(array, 0); i++) {
        npy_static_string string = {0};
        is_read = load(array, allocator, i, &string, &nulls[i]);
        const int64_t end = offsets[i] + (int64_t)string.size;
        if (!text) {
            offsets[i + 1] = end;
        } else if (end != offsets[i + 1]) {
            is_read = false;
        } else if (string.size > 0) {
            memcpy(text + offsets[i], string.buf, string.size);
        }
    }
    NpyString_release_allocator(allocator);
    PyEval_RestoreThread(thread);
    return is_read || gs_py_refuse("the strings could not be read, or changed while they were");
}

static PyArrayObject *make_array(int type, size_t length) {
    gs_py_new new = {.dtype = PyArray_DescrFromType(type), .like = Py_None, .counted_axis = -1};
    new.layout = (gs_view){
        .element_bytes = (size_t)PyDataType_ELSIZE(new.dtype), .ndim = 1, .shape = {length}};
    gs_view_set_packed_strides(&new.layout);
    PyObject *array = gs_py_make_array(&new, 0);
    Py_DECREF((PyObject *)new.dtype);
    return (PyArrayObject *)array;
}

static PyObject *pack_strings(PyObject *Py_UNUSED(module), PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || PyArray_TYPE(array) != NPY_VSTRING || PyArray_NDIM(array) != 1) {
        PyErr_SetString(PyExc_TypeError, "expected StringDType in one dimension");
        return NULL;
    }
    const size_t length = (size_t)PyArray_DIM(array, 0);
    PyArrayObject *offsets = make_array(NPY_INT64, length + 1);
    PyArrayObject *nulls = offsets ? make_array(NPY_BOOL, length) : NULL;
    PyArrayObject *text = NULL;
    PyObject *packed = NULL;
    if (nulls && walk(array, PyArray_DATA(offsets), PyArray_DATA(nulls), NULL)) {
        text = make_array(NPY_UINT8, (size_t)((int64_t *)PyArray_DATA(offsets))[length]);
    }
    if (text && walk(array, PyArray_DATA(offsets), PyArray_DATA(nulls), PyArray_DATA(text))) {
        packed = PyTuple_Pack(3, offsets, text, nulls);
    }
    Py_XDECREF((PyObject *)offsets);
    Py_XDECREF((PyObject *)nulls);
    Py_XDECREF((PyObject *)text);
    return packed;
}

static PyMethodDef functions[] = {
    {"pack_strings", pack_strings, METH_O, NULL},
    {0},
};

int gs_py_add_strings(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
