// The sorts' thresholds, which tests lower to reach every path with small arrays.
#include "csrc/python/binding.h"

#include <stddef.h>

static gs_sort_tuning tuning; // Guarded by the GIL.

#define FIELD(name) {#name, offsetof(gs_sort_tuning, name)}

static const struct {
    const char *name;
    size_t offset;
} fields[] = {
    FIELD(enumeration_max_keys),
    FIELD(network_max_length),
    FIELD(counting_min_length),
    FIELD(partition_min_length),
    FIELD(partition_min_keys),
    FIELD(radix_min_length),
    FIELD(wide_index_min_length),
    FIELD(split_min_bytes),
    FIELD(pack_min_bytes),
    FIELD(min_batch_bytes),
    FIELD(max_batch_bytes),
    FIELD(min_run_bytes),
    FIELD(as_turing),
};

const gs_sort_tuning *gs_py_sort_tuning(void) {
    return &tuning;
}

static size_t *field_named(gs_sort_tuning *wanted, PyObject *name) {
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (PyUnicode_CompareWithASCIIString(name, fields[i].name) == 0) {
            return (size_t *)((char *)wanted + fields[i].offset);
        }
    }
    PyErr_Format(PyExc_TypeError, "there is no threshold named %R", name);
    return NULL;
}

static PyObject *tune_sort(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    if (!PyArg_ParseTuple(arguments, "")) {
        return NULL;
    }
    gs_sort_tuning wanted = gs_default_sort_tuning;
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t i = 0; keywords && PyDict_Next(keywords, &i, &name, &value);) {
        size_t *field = field_named(&wanted, name);
        if (!field || !gs_py_size(value, field)) {
            return NULL;
        }
    }
    tuning = wanted;
    return gs_py_none();
}

static PyMethodDef functions[] = {
    {"tune_sort", (PyCFunction)(void (*)(void))tune_sort, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

int gs_py_add_tuning(PyObject *module) {
    tuning = gs_default_sort_tuning;
    return PyModule_AddFunctions(module, functions);
}
