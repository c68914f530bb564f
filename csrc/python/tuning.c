// The operations' thresholds, which tests lower to reach every path with small arrays.
#include "csrc/python/binding.h"

#include <stddef.h>

// Guarded by the GIL.
static gs_sort_tuning sort_tuning;
static gs_spectra_tuning spectra_tuning;

typedef struct {
    const char *name;
    size_t offset;
} field;

#define FIELD(type, name) {#name, offsetof(type, name)}

static const field sort_fields[] = {
    FIELD(gs_sort_tuning, enumeration_max_keys),
    FIELD(gs_sort_tuning, network_max_length),
    FIELD(gs_sort_tuning, counting_min_length),
    FIELD(gs_sort_tuning, partition_min_length),
    FIELD(gs_sort_tuning, partition_min_keys),
    FIELD(gs_sort_tuning, radix_min_length),
    FIELD(gs_sort_tuning, wide_index_min_length),
    FIELD(gs_sort_tuning, split_min_bytes),
    FIELD(gs_sort_tuning, pack_min_bytes),
    FIELD(gs_sort_tuning, min_batch_bytes),
    FIELD(gs_sort_tuning, max_batch_bytes),
    FIELD(gs_sort_tuning, min_run_bytes),
    FIELD(gs_sort_tuning, as_turing),
    {0},
};

static const field spectra_fields[] = {
    FIELD(gs_spectra_tuning, min_batch_bytes),
    FIELD(gs_spectra_tuning, max_batch_bytes),
    FIELD(gs_spectra_tuning, min_run_bytes),
    FIELD(gs_spectra_tuning, max_workspace_bytes),
    FIELD(gs_spectra_tuning, max_batch_frames),
    FIELD(gs_spectra_tuning, max_run_length),
    FIELD(gs_spectra_tuning, fuses),
    {0},
};

const gs_sort_tuning *gs_py_sort_tuning(void) {
    return &sort_tuning;
}

const gs_spectra_tuning *gs_py_spectra_tuning(void) {
    return &spectra_tuning;
}

static size_t *field_named(void *tuning, const field *fields, PyObject *name) {
    for (; fields->name; fields++) {
        if (PyUnicode_CompareWithASCIIString(name, fields->name) == 0) {
            return (size_t *)((char *)tuning + fields->offset);
        }
    }
    PyErr_Format(PyExc_TypeError, "there is no threshold named %R", name);
    return NULL;
}

static bool override(void *tuning, const field *fields, PyObject *arguments, PyObject *keywords) {
    if (!PyArg_ParseTuple(arguments, "")) {
        return false;
    }
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t i = 0; keywords && PyDict_Next(keywords, &i, &name, &value);) {
        size_t *threshold = field_named(tuning, fields, name);
        if (!threshold || !gs_py_size(value, threshold)) {
            return false;
        }
    }
    return true;
}

static PyObject *tune_sort(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    gs_sort_tuning wanted = gs_default_sort_tuning;
    if (!override(&wanted, sort_fields, arguments, keywords)) {
        return NULL;
    }
    sort_tuning = wanted;
    return gs_py_none();
}

static PyObject *tune_spectra(PyObject *Py_UNUSED(module), PyObject *arguments,
                              PyObject *keywords) {
    gs_spectra_tuning wanted = gs_default_spectra_tuning;
    if (!override(&wanted, spectra_fields, arguments, keywords)) {
        return NULL;
    }
    spectra_tuning = wanted;
    return gs_py_none();
}

static PyMethodDef functions[] = {
    {"tune_sort", (PyCFunction)(void (*)(void))tune_sort, METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_spectra", (PyCFunction)(void (*)(void))tune_spectra, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

int gs_py_add_tuning(PyObject *module) {
    sort_tuning = gs_default_sort_tuning;
    spectra_tuning = gs_default_spectra_tuning;
    return PyModule_AddFunctions(module, functions);
}
