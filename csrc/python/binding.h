// What the files of the binding share. Each adds one family of functions to gpusort._native, whose
// signatures are in gpusort/_native.pyi. The package checks users' arguments; the checks here only
// keep a mistake in it from corrupting memory.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

// The limited API leaves PyTypeObject incomplete, and NumPy's `&PyArray_Type` is `&*pointer`, which
// GCC 8 takes only of a complete type. Nothing reads this member.
struct _typeobject { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    char opaque;
};

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gs_numpy_api
#ifndef GS_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "csrc/ops/device_array.h"
#include "csrc/ops/gemm/request.h"
#include "csrc/ops/jobs/windows.h"
#include "csrc/ops/plan.h"
#include "csrc/ops/sorter.h"
#include "csrc/ops/spectra/request.h"
#include "csrc/runtime/call.h"

// Py_RETURN_NONE from Python 3.12's headers takes no reference, which would crash 3.11.
static inline PyObject *gs_py_none(void) {
    return Py_NewRef(Py_None);
}

// Each returns -1 with an exception set on failure.
int gs_py_add_errors(PyObject *module);
int gs_py_add_devices(PyObject *module);
int gs_py_add_memory(PyObject *module);
int gs_py_add_device_arrays(PyObject *module);
int gs_py_add_dlpack(PyObject *module);
int gs_py_add_sort(PyObject *module);
int gs_py_add_resident_sort(PyObject *module);
int gs_py_add_jobs(PyObject *module);
int gs_py_add_spectra(PyObject *module);
int gs_py_add_calls(PyObject *module);
int gs_py_add_gemm(PyObject *module);
int gs_py_add_tuning(PyObject *module);
int gs_py_add_yardsticks(PyObject *module);

// errors.c

// Raises the exception for a failed status, and returns NULL.
PyObject *gs_py_raise(gs_status status);

// Raises ValueError, unless an exception is set already, and returns false.
static inline bool gs_py_refuse(const char *message) {
    if (!PyErr_Occurred()) {
        PyErr_SetString(PyExc_ValueError, message);
    }
    return false;
}

// arrays.c

// A converter for PyArg_ParseTuple's "O&": a non-negative int into a size_t.
int gs_py_size(PyObject *object, void *size);

// An array of numbers, which arrive on the device in its byte order.
gs_view gs_py_number_view(PyArrayObject *array);

// An array of any fixed-size dtype, as plain bytes.
gs_view gs_py_opaque_view(PyArrayObject *array);

// Whether `result` can be filled from `source`; raises if not. Its item size is `item_bytes`.
bool gs_py_check_result(PyArrayObject *source, PyArrayObject *result, size_t item_bytes);

// Both fail if there is no kernel for keys of `dtype`, and the second raises.
bool gs_py_find_codec(PyArray_Descr *dtype, bool descending, gs_codec *codec);
bool gs_py_codec(PyArray_Descr *dtype, bool descending, gs_codec *codec);

// calls.c

// A call on a device, during which the GIL is released.
typedef struct {
    gs_call call;
    size_t budget_bytes;
    bool handles_signals;
    PyThreadState *thread;
    gs_block *only_result;
} gs_py_call;

// A converter for "O&": a gpusort._dispatch.Target into a gs_py_call.
int gs_py_target(PyObject *object, void *call);

gs_call *gs_py_call_begin(gs_py_call *call);

// Returns the seconds of each phase as a tuple, or raises.
PyObject *gs_py_call_end(gs_py_call *call, gs_status status);

PyObject *gs_py_plan(gs_plan plan);

// device_arrays.c

// A converter for "O&": a gpusort._device_view.DeviceView into a gs_device_array.
int gs_py_device_array(PyObject *object, void *destination);

// A DeviceView's dtype, borrowed, or NULL with an exception set.
PyArray_Descr *gs_py_device_dtype(PyObject *object);

// Reads a tuple into the shape of a view whose `element_bytes` is set; raises if it is too big.
bool gs_py_shape(PyObject *shape, gs_view *view);

// Reads a DeviceView, or a NumPy array of numbers. Returns its dtype in the same way.
PyArray_Descr *gs_py_any_array(PyObject *object, gs_device_array *array);

// Creates a block for a call's result, and returns the object that owns it.
PyObject *gs_py_new_block(int device, size_t bytes, gs_block **block);

// The same, for a call that has just this one.
PyObject *gs_py_add_result(gs_py_call *call, size_t bytes);

// The block that `owner` owns, or NULL with an exception set.
gs_block *gs_py_block(PyObject *owner);

// As gs_py_call_end, but returns `owners`, which it consumes, and the phases.
PyObject *gs_py_call_end_with(gs_py_call *call, gs_status status, PyObject *owners);

// job_arrays.c

// Reads two tuples into a job whose tuning is set. The caller frees its `inputs`, even on failure.
bool gs_py_job_arrays(PyObject *inputs, PyObject *results, gs_job *job);

// Gives a job that has its arrays the `windows` of its task. The caller frees their `arrays`.
bool gs_py_job_windows(PyObject *object, gs_job *job, gs_windows *windows);

// tuning.c

const gs_sort_tuning *gs_py_sort_tuning(void);
const gs_spectra_tuning *gs_py_spectra_tuning(void);
const gs_gemm_tuning *gs_py_gemm_tuning(void);
