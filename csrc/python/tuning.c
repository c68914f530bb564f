// The operations' thresholds, which tests lower to reach every path with small arrays.
#include "csrc/python/binding.h"

#include "csrc/engine/rows.h"
#include "csrc/ops/gemm/problem.h"
#include "csrc/ops/sort/sorter.h"
#include "csrc/ops/spectra/problem.h"
#include "csrc/runtime/pinning.h"

typedef struct {
    const char *name;
    size_t *value;
    size_t default_value;
} threshold;

#define THRESHOLD(tuning, name) {#name, &(tuning).name, 0}

static threshold sort_thresholds[] = {
    THRESHOLD(gs_sort_tuning, enumeration_max_keys),
    THRESHOLD(gs_sort_tuning, network_max_length),
    THRESHOLD(gs_sort_tuning, counting_min_length),
    THRESHOLD(gs_sort_tuning, counting_min_keys),
    THRESHOLD(gs_sort_tuning, partition_min_length),
    THRESHOLD(gs_sort_tuning, partition_min_keys),
    THRESHOLD(gs_sort_tuning, radix_min_length),
    THRESHOLD(gs_sort_tuning, complex_min_length),
    THRESHOLD(gs_sort_tuning, carry_min_bytes),
    THRESHOLD(gs_sort_tuning, split_min_bytes),
    THRESHOLD(gs_sort_tuning, select_min_length),
    THRESHOLD(gs_sort_tuning, select_min_narrow_keys),
    THRESHOLD(gs_sort_tuning, select_min_keys_per_block),
    THRESHOLD(gs_sort_tuning, index_min_queries),
    THRESHOLD(gs_sort_tuning, bucket_min_length),
    THRESHOLD(gs_sort_tuning, max_few_groups),
    THRESHOLD(gs_sort_tuning, max_rolling_keys),
    THRESHOLD(gs_row_tuning, wide_index_min_length),
    THRESHOLD(gs_row_tuning, pack_min_bytes),
    THRESHOLD(gs_row_tuning, min_batch_bytes),
    THRESHOLD(gs_row_tuning, max_batch_bytes),
    THRESHOLD(gs_row_tuning, min_stretch_bytes),
    {0},
};

static threshold spectra_thresholds[] = {
    THRESHOLD(gs_spectra_tuning, min_batch_bytes),
    THRESHOLD(gs_spectra_tuning, max_batch_bytes),
    THRESHOLD(gs_spectra_tuning, min_stretch_bytes),
    THRESHOLD(gs_spectra_tuning, max_workspace_bytes),
    THRESHOLD(gs_spectra_tuning, max_batch_frames),
    THRESHOLD(gs_spectra_tuning, max_frames_per_sum),
    THRESHOLD(gs_spectra_tuning, fuses),
    {0},
};

static threshold gemm_thresholds[] = {
    THRESHOLD(gs_gemm_tuning, min_panel_bytes),
    THRESHOLD(gs_gemm_tuning, max_panel_bytes),
    THRESHOLD(gs_gemm_tuning, max_panel_terms),
    THRESHOLD(gs_gemm_tuning, max_panel_side),
    THRESHOLD(gs_gemm_tuning, max_panel_depth),
    THRESHOLD(gs_gemm_tuning, max_panel_count),
    THRESHOLD(gs_gemm_tuning, kernel),
    THRESHOLD(gs_gemm_tuning, slice_count),
    {0},
};

static threshold pin_thresholds[] = {
    THRESHOLD(gs_pin_tuning, max_thread_count),
    THRESHOLD(gs_pin_tuning, min_bytes),
    THRESHOLD(gs_pin_tuning, max_pin_grains),
    THRESHOLD(gs_pin_tuning, slack_grains),
    THRESHOLD(gs_pin_tuning, min_speedup),
    THRESHOLD(gs_pin_tuning, grains_per_thread),
    {0},
};

static void note_defaults(threshold *thresholds) {
    for (; thresholds->name; thresholds++) {
        thresholds->default_value = *thresholds->value;
    }
}

// Sets the thresholds that the keywords name, and the others to their defaults.
static PyObject *tune(const threshold *thresholds, PyObject *keywords) {
    Py_ssize_t unknown_count = keywords ? PyDict_Size(keywords) : 0;
    for (; thresholds->name; thresholds++) {
        PyObject *given = keywords ? PyDict_GetItemString(keywords, thresholds->name) : NULL;
        *thresholds->value = given ? gs_py_to_size(given) : thresholds->default_value;
        unknown_count -= given != NULL;
    }
    if (unknown_count > 0) {
        return PyErr_Format(PyExc_TypeError, "not all of %R are thresholds", keywords);
    }
    return PyErr_Occurred() ? NULL : gs_py_none();
}

static PyObject *tune_sort(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                           PyObject *keywords) {
    return tune(sort_thresholds, keywords);
}

static PyObject *tune_spectra(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                              PyObject *keywords) {
    return tune(spectra_thresholds, keywords);
}

static PyObject *tune_gemm(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                           PyObject *keywords) {
    return tune(gemm_thresholds, keywords);
}

static PyObject *tune_pins(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments),
                           PyObject *keywords) {
    return tune(pin_thresholds, keywords);
}

static PyMethodDef functions[] = {
    {"tune_sort", GS_PY_FUNCTION(tune_sort), METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_spectra", GS_PY_FUNCTION(tune_spectra), METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_gemm", GS_PY_FUNCTION(tune_gemm), METH_VARARGS | METH_KEYWORDS, NULL},
    {"tune_pins", GS_PY_FUNCTION(tune_pins), METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

int gs_py_add_tuning(PyObject *module) {
    note_defaults(sort_thresholds);
    note_defaults(spectra_thresholds);
    note_defaults(gemm_thresholds);
    note_defaults(pin_thresholds);
    return PyModule_AddFunctions(module, functions);
}
