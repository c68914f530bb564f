// The operations' thresholds, which tests lower to reach every path with small arrays.
#include "csrc/python/binding.h"

#include <stddef.h>
#include <string.h>

// Guarded by the GIL.
static gs_sort_tuning sort_tuning;
static gs_spectra_tuning spectra_tuning;
static gs_gemm_tuning gemm_tuning;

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
    FIELD(gs_sort_tuning, select_min_length),
    FIELD(gs_sort_tuning, select_min_keys_per_block),
    FIELD(gs_sort_tuning, index_min_queries),
    FIELD(gs_sort_tuning, bucket_min_length),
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

static const field gemm_fields[] = {
    FIELD(gs_gemm_tuning, min_panel_bytes),
    FIELD(gs_gemm_tuning, max_panel_bytes),
    FIELD(gs_gemm_tuning, max_panel_terms),
    FIELD(gs_gemm_tuning, max_panel_side),
    FIELD(gs_gemm_tuning, max_panel_depth),
    FIELD(gs_gemm_tuning, max_panel_count),
    FIELD(gs_gemm_tuning, kernel),
    FIELD(gs_gemm_tuning, slice_count),
    {0},
};

const gs_gemm_tuning *gs_py_gemm_tuning(void) {
    return &gemm_tuning;
}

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

// Sets `tuning`, of `bytes`, to `defaults` but for the fields that the keywords name.
static PyObject *tune(void *tuning, const void *defaults, size_t bytes, const field *fields,
                      PyObject *keywords) {
    memcpy(tuning, defaults, bytes);
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t i = 0; keywords && PyDict_Next(keywords, &i, &name, &value);) {
        size_t *threshold = field_named(tuning, fields, name);
        if (!threshold || !gs_py_size(value, threshold)) {
            memcpy(tuning, defaults, bytes);
            return NULL;
        }
    }
    return gs_py_none();
}

static PyObject *tune_sort(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                           PyObject *keywords) {
    return tune(&sort_tuning, &gs_default_sort_tuning, sizeof sort_tuning, sort_fields, keywords);
}

static PyObject *tune_spectra(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                              PyObject *keywords) {
    return tune(&spectra_tuning, &gs_default_spectra_tuning, sizeof spectra_tuning, spectra_fields,
                keywords);
}

static PyObject *tune_gemm(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                           PyObject *keywords) {
    return tune(&gemm_tuning, &gs_default_gemm_tuning, sizeof gemm_tuning, gemm_fields, keywords);
}

static PyMethodDef functions[] = {
    {"tune_sort", (PyCFunction)(void (*)(void))tune_sort, METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_spectra", (PyCFunction)(void (*)(void))tune_spectra, METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_gemm", (PyCFunction)(void (*)(void))tune_gemm, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

int gs_py_add_tuning(PyObject *module) {
    sort_tuning = gs_default_sort_tuning;
    spectra_tuning = gs_default_spectra_tuning;
    gemm_tuning = gs_default_gemm_tuning;
    return PyModule_AddFunctions(module, functions);
}
