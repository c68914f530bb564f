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

#include "csrc/engine/operation.h"

// Py_RETURN_NONE from Python 3.12's headers takes no reference, which would crash 3.11.
static inline PyObject *gs_py_none(void) {
    return Py_NewRef(Py_None);
}

// For a PyMethodDef whose function takes keywords, or an array of arguments.
#define GS_PY_FUNCTION(function) ((PyCFunction)(void (*)(void))(function))

// ISO C has no conversion from a function to void *, but POSIX and Python's slots need one.
#define GS_PY_SLOT(name, function) {name, __extension__(void *)(function)}

// Each returns -1 with an exception set on failure.
int gs_py_add_members(PyObject *module);
int gs_py_add_errors(PyObject *module);
int gs_py_add_devices(PyObject *module);
int gs_py_add_memory(PyObject *module);
int gs_py_add_device_view(PyObject *module);
int gs_py_add_dlpack(PyObject *module);
int gs_py_add_calls(PyObject *module);
int gs_py_add_kept_calls(PyObject *module);
int gs_py_add_contention(PyObject *module);
int gs_py_add_host_work(PyObject *module);
int gs_py_add_strings(PyObject *module);
int gs_py_add_tuning(PyObject *module);
int gs_py_add_detours(PyObject *module);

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

// members.c

// The attributes of the classes in gpusort/_core/request.py and buffers.py, which are read by name.
// clang-format off
#define GS_PY_MEMBERS(X)                                                                           \
    X(array) X(axes) X(budget) X(chunks) X(columns) X(counted_axis) X(deliveries) X(descending)    \
    X(device) X(dtype) X(excerpts) X(fields) X(handles_signals) X(index_bound) X(input)            \
    X(input_length) X(inputs) X(is_in_structure) X(is_sorted) X(kept_length) X(layout) X(length)   \
    X(library) X(like) X(limit) X(meter) X(neighbour) X(offset) X(operation) X(options) X(order)   \
    X(overwrites_input) X(patience) X(result_length) X(results) X(row_length) X(shape) X(slices)   \
    X(texts) X(wants_report)
// clang-format on

#define GS_PY_DECLARE(name) PyObject *name;
extern struct gs_py_names {
    GS_PY_MEMBERS(GS_PY_DECLARE)
} gs_py_names;

// Once an exception is set, these three do nothing but return None, 0 or false. So a series of them
// needs only one check. `object` must store the attribute, since the reference is borrowed.
PyObject *gs_py_get(PyObject *object, PyObject *name);
size_t gs_py_to_size(PyObject *object);
bool gs_py_to_flag(PyObject *object);

#define GS_PY_GET(object, name) gs_py_get(object, gs_py_names.name)
#define GS_PY_SIZE(object, name) gs_py_to_size(GS_PY_GET(object, name))
#define GS_PY_FLAG(object, name) gs_py_to_flag(GS_PY_GET(object, name))

// A converter for PyArg_ParseTuple's "O&": a non-negative int into a size_t.
int gs_py_size(PyObject *object, void *size);
// Likewise, a device's index into an int.
int gs_py_device_index(PyObject *object, void *index);

// Both raise if they return false.
bool gs_py_check_count(Py_ssize_t argument_count, Py_ssize_t expected);
bool gs_py_check_size(const gs_view *view);

// Reads a tuple into the shape of a view whose `element_bytes` is set; raises if it is too big.
bool gs_py_shape(PyObject *shape, gs_view *view);

// device_view.c

typedef struct {
    PyObject ob_base;
    PyArray_Descr *dtype;
    PyObject *library;
    // One of these two keeps the memory alive, unless the view is a model.
    gs_block *block;
    PyObject *owner;
    // In a model, the position of the operand that it stands for. Otherwise -1. A model's `data`
    // is an offset from that operand's.
    Py_ssize_t model_of;
    int device;
    bool is_writable;
    cudaStream_t stream; // For another library's memory.
    gs_view view;
} gs_py_view;

// NULL, with no exception, for an object of any other type.
gs_py_view *gs_py_as_view(PyObject *object);

// A writable view with no dimensions and no memory, for the caller to fill in.
gs_py_view *gs_py_new_view(PyArray_Descr *dtype, PyObject *library, int device);

// Where work on the view may still be queued, or NULL if there can be none.
cudaStream_t gs_py_stream_of(const gs_py_view *view);

// operands.c

// A new result, as a gpusort._core.request.New describes it. The objects are borrowed.
typedef struct {
    PyArray_Descr *dtype; // NULL if the result is not new.
    PyObject *library;    // None for a result on the host.
    PyObject *like;
    int counted_axis; // Or -1.
    gs_view layout;
} gs_py_new;

bool gs_py_read_new(PyObject *object, gs_py_new *new);

// The one reader of operands: NumPy arrays, DeviceViews and, unless `new` is NULL, new results.
bool gs_py_read_operand(PyObject *array, gs_operand *operand, gs_py_new *new);

// Returns false, with no exception, if there is no kernel for keys of `dtype`.
bool gs_py_find_codec(PyArray_Descr *dtype, bool descending, gs_codec *codec);

// columns.c

// Reads a gpusort._core.buffers.Buffers into a zeroed column and its GS_COLUMN_INPUTS operands.
// Free the column after a failure too.
bool gs_py_read_column(PyObject *object, gs_table_column *column, gs_operand *inputs);

// results.c

// The one wrapper of results. A host array is made with its memory, and a DeviceView takes over the
// reference to `block`, even on failure. `count` is for a counted result.
PyObject *gs_py_make_array(const gs_py_new *new, size_t count);
// Returns whether the data of such an array is a buffer of the result pool.
bool gs_py_is_pooled(PyObject *array);
PyObject *gs_py_make_view(const gs_py_new *new, size_t count, gs_block *block);

// requests.c

typedef struct {
    gs_py_new new;
    PyObject *array; // A reference to the result, once there is one.
} gs_py_result;

typedef struct {
    gs_request request;
    gs_py_result *results;
    Py_ssize_t *models; // For each input, the `model_of` its view, or -1.
} gs_py_request;

// Reads a gpusort._core.request.Request. Free it after a failure too.
bool gs_py_read_request(PyObject *object, gs_py_request *whole);
void gs_py_free_request(const gs_py_request *whole);

// options.c

// Fills `options`, which start zeroed, from a dict.
bool gs_py_read_options(PyObject *dict, const gs_operation *operation, void *options);

// calls.c

// A request with its target. It is also the context of the engine's callbacks, which must take the
// GIL back through `thread`.
typedef struct {
    gs_py_request request;
    gs_target target;
    const gs_py_view *neighbour; // NULL, or the operand whose library lends memory. Borrowed.
    PyThreadState *thread;
} gs_py_call;

// For a callback, around its use of Python.
void gs_py_take_gil(gs_py_call *call);
void gs_py_release_gil(gs_py_call *call);

// Free the call's request after a failure too.
bool gs_py_read_call(PyObject *request, PyObject *target, gs_py_call *call);

// Returns a list of the results. The call must have no models left.
PyObject *gs_py_run(gs_py_call *call, gs_outcome *outcome);

// lender.c

// Its context is a gs_py_call.
extern const gs_lender gs_py_lender;
