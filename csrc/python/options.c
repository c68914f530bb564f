// Fills any operation's options from a dict, by the operation's own list of them.
#include "csrc/python/binding.h"

#include <string.h>

static bool read_choice(PyObject *value, const gs_option *option, void *member) {
    const char *name = PyUnicode_AsUTF8AndSize(value, NULL);
    for (int number = 0; name && option->choices[number]; number++) {
        if (strcmp(name, option->choices[number]) == 0) {
            memcpy(member, &number, sizeof number);
            return true;
        }
    }
    PyErr_Format(PyExc_ValueError, "%R is no choice for %s", value, option->name);
    return false;
}

static bool read_sizes(PyObject *value, gs_sizes *sizes) {
    sizes->count = (size_t)PyTuple_Size(value);
    if (sizes->count > GS_MAX_SIZES) {
        return gs_py_refuse("an option has too many sizes");
    }
    for (size_t i = 0; i < sizes->count; i++) {
        sizes->values[i] = gs_py_to_size(PyTuple_GetItem(value, (Py_ssize_t)i));
    }
    return true;
}

static bool read_table(PyObject *value, gs_table *table) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (value == Py_None) {
        return true;
    }
    if (!PyArray_Check(value) || !PyArray_ISCARRAY_RO(array)) {
        return gs_py_refuse("a table must be a packed array in native byte order");
    }
    *table = (gs_table){PyArray_DATA(array), (size_t)PyArray_NBYTES(array)};
    return true;
}

static bool read_value(PyObject *value, const gs_option *option, void *member) {
    switch (option->type) {
    case GS_FLAG:
        *(bool *)member = gs_py_to_flag(value);
        return true;
    case GS_SIZE:
        *(size_t *)member = gs_py_to_size(value);
        return true;
    case GS_REAL:
        *(double *)member = PyFloat_AsDouble(value);
        return true;
    case GS_CHOICE:
        return read_choice(value, option, member);
    case GS_SIZES:
        return read_sizes(value, member);
    default:
        return read_table(value, member);
    }
}

// Options usually come in the order of the list, so the search starts at `guess`.
static const gs_option *find(const gs_option *list, const gs_option *guess, const char *name) {
    if (guess && guess->name && strcmp(guess->name, name) == 0) {
        return guess;
    }
    for (; list && list->name; list++) {
        if (strcmp(list->name, name) == 0) {
            return list;
        }
    }
    PyErr_Format(PyExc_ValueError, "there is no option named %s", name);
    return NULL;
}

bool gs_py_read_options(PyObject *dict, const gs_operation *operation, void *options) {
    if (!PyDict_Check(dict)) {
        return gs_py_refuse("options must be a dict");
    }
    const gs_option *option = operation->options;
    PyObject *key = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t i = 0; PyDict_Next(dict, &i, &key, &value); option++) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        option = name ? find(operation->options, option, name) : NULL;
        if (!option || !read_value(value, option, (char *)options + option->offset) ||
            PyErr_Occurred()) {
            return false;
        }
    }
    return true;
}
