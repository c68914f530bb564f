// DLPack in both directions: through capsules, and through a type's table of C functions.
#include "csrc/python/binding.h"

#include <stdlib.h>

#include "csrc/python/dlpack_abi.h"

static bool is_empty(const dl_tensor *tensor) {
    bool has_zero = false;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        has_zero |= tensor->shape[dim] == 0;
    }
    return has_zero;
}

static bool is_readable(const dl_tensor *tensor) {
    if (tensor->device_type != DL_CUDA && tensor->device_type != DL_CUDA_MANAGED) {
        return PyErr_Format(PyExc_BufferError, "DLPack device type %d is not a CUDA GPU",
                            tensor->device_type);
    }
    if (tensor->type_lanes != 1 || tensor->type_bits % 8 != 0) {
        return PyErr_Format(PyExc_TypeError, "elements of %d x %d bits are not supported",
                            tensor->type_lanes, tensor->type_bits);
    }
    if (!tensor->data && !is_empty(tensor)) { // As a wrapper of other arrays may be.
        return PyErr_Format(PyExc_BufferError, "the array has no memory of its own");
    }
    return true;
}

// `dtypes` maps 256 times a type code, plus the width in bits, to a dtype that it keeps alive.
static PyArray_Descr *dtype_of(const dl_tensor *tensor, PyObject *dtypes) {
    PyObject *key = PyLong_FromLong(256L * tensor->type_code + tensor->type_bits);
    PyObject *dtype = key ? PyObject_GetItem(dtypes, key) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(dtype);
    if (!dtype && !PyErr_ExceptionMatches(PyExc_KeyError)) {
        return NULL;
    }
    if (!dtype || !PyArray_DescrCheck(dtype)) {
        PyErr_Format(PyExc_TypeError,
                     "DLPack type code %d, of %d bits, is not supported; convert the array first",
                     tensor->type_code, tensor->type_bits);
        return NULL;
    }
    return (PyArray_Descr *)dtype;
}

static bool read_layout(const dl_tensor *tensor, gs_view *view) {
    view->data = (char *)tensor->data + tensor->byte_offset;
    view->ndim = tensor->ndim;
    for (int dim = 0; dim < tensor->ndim && dim < NPY_MAXDIMS; dim++) {
        view->shape[dim] = (size_t)tensor->shape[dim];
        // CuPy divides negative strides as unsigned numbers, which an unsigned product undoes.
        view->strides[dim] =
            tensor->strides ? (ptrdiff_t)((size_t)tensor->strides[dim] * view->element_bytes) : 0;
    }
    if (!gs_py_check_size(view)) {
        return false;
    }
    if (!tensor->strides) {
        gs_view_set_packed_strides(view);
    }
    return true;
}

// The arguments of both readers start with these.
enum { OWNER, DTYPES, LIBRARY, TABLE };

static gs_py_view *view_of(const dl_tensor *tensor, PyObject *const *arguments, void *stream) {
    PyArray_Descr *dtype = is_readable(tensor) ? dtype_of(tensor, arguments[DTYPES]) : NULL;
    gs_py_view *view = dtype ? gs_py_new_view(dtype, arguments[LIBRARY], tensor->device) : NULL;
    if (view && !read_layout(tensor, &view->view)) {
        Py_CLEAR(view);
    }
    if (view) {
        view->owner = Py_NewRef(arguments[OWNER]);
        view->stream = stream;
    }
    return view;
}

// The capsule is not consumed, so it keeps the memory alive, and frees it by itself.
static PyObject *read_capsule(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count) {
    if (!gs_py_check_count(count, LIBRARY + 1)) {
        return NULL;
    }
    PyObject *capsule = arguments[OWNER];
    if (PyCapsule_IsValid(capsule, DL_LEGACY_CAPSULE)) {
        const dl_legacy *legacy = PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE);
        return (PyObject *)view_of(&legacy->tensor, arguments, NULL);
    }
    const dl_versioned *versioned = PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE);
    if (!versioned) {
        return NULL;
    }
    if (versioned->version.major != DL_MAJOR_VERSION) {
        return PyErr_Format(PyExc_BufferError, "DLPack version %u is not supported",
                            versioned->version.major);
    }
    gs_py_view *view = view_of(&versioned->tensor, arguments, NULL);
    if (view) {
        view->is_writable = !(versioned->flags & (DL_IS_READ_ONLY | DL_IS_COPIED));
    }
    return (PyObject *)view;
}

static PyObject *can_exchange(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const dl_exchange *table = PyCapsule_IsValid(capsule, DL_EXCHANGE_CAPSULE)
                                   ? PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE)
                                   : NULL;
    return PyBool_FromLong(table && table->version.major == DL_MAJOR_VERSION &&
                           table->export_borrowed);
}

static PyObject *read_through_table(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                    Py_ssize_t count) {
    const dl_exchange *table = gs_py_check_count(count, TABLE + 1)
                                   ? PyCapsule_GetPointer(arguments[TABLE], DL_EXCHANGE_CAPSULE)
                                   : NULL;
    dl_tensor tensor;
    void *stream = NULL;
    if (!table || table->export_borrowed(arguments[OWNER], &tensor) != 0 ||
        table->current_stream(tensor.device_type, tensor.device, &stream) != 0) {
        return NULL;
    }
    return (PyObject *)view_of(&tensor, arguments, stream);
}

// One of our arrays as another library holds it. Any thread may call its deleters.
typedef struct {
    dl_versioned versioned;
    dl_legacy legacy;
    gs_block *block;
    int64_t extents[]; // The shape, and then the strides.
} exported_array;

static void end_export(exported_array *ended) {
    gs_block_drop(ended->block);
    free(ended);
}

static void delete_versioned(dl_versioned *tensor) {
    end_export(tensor->context);
}

static void delete_legacy(dl_legacy *tensor) {
    end_export(tensor->context);
}

static exported_array *export_view(PyObject *object, PyObject *code) {
    const gs_py_view *source = gs_py_as_view(object);
    const uint8_t type_code = (uint8_t)gs_py_to_size(code);
    if (!source || !source->block || PyErr_Occurred()) {
        (void)gs_py_refuse("only a result can be shared");
        return NULL;
    }
    const gs_view *view = &source->view;
    gs_block *block = source->block;
    exported_array *shared =
        malloc(sizeof *shared + 2 * (size_t)view->ndim * sizeof *shared->extents);
    if (!shared) {
        PyErr_NoMemory();
        return NULL;
    }
    const dl_tensor tensor = {
        .data = view->data,
        .device_type = DL_CUDA,
        .device = block->device,
        .ndim = view->ndim,
        .type_code = type_code,
        .type_bits = (uint8_t)(8 * view->element_bytes),
        .type_lanes = 1,
        .shape = shared->extents,
        .strides = shared->extents + view->ndim,
    };
    for (int dim = 0; dim < view->ndim; dim++) {
        tensor.shape[dim] = (int64_t)view->shape[dim];
        tensor.strides[dim] = view->strides[dim] / (ptrdiff_t)view->element_bytes;
    }
    shared->versioned = (dl_versioned){{DL_MAJOR_VERSION, 0}, shared, delete_versioned, 0, tensor};
    shared->legacy = (dl_legacy){tensor, shared, delete_legacy};
    shared->block = block;
    block->references++;
    block->is_shared = true;
    return shared;
}

// A consumer renames the capsule when it takes the exported_array over.
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE)) {
        delete_versioned(PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE));
    } else if (PyCapsule_IsValid(capsule, DL_LEGACY_CAPSULE)) {
        delete_legacy(PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE));
    }
}

static PyObject *make_capsule(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *view = NULL;
    PyObject *type_code = NULL;
    int is_versioned = 0;
    int is_copy = 0;
    if (!PyArg_ParseTuple(arguments, "OOpp", &view, &type_code, &is_versioned, &is_copy)) {
        return NULL;
    }
    exported_array *shared = export_view(view, type_code);
    if (!shared) {
        return NULL;
    }
    shared->versioned.flags = is_copy ? DL_IS_COPIED : 0;
    PyObject *capsule =
        is_versioned ? PyCapsule_New(&shared->versioned, DL_VERSIONED_CAPSULE, destroy_capsule)
                     : PyCapsule_New(&shared->legacy, DL_LEGACY_CAPSULE, destroy_capsule);
    if (!capsule) {
        end_export(shared);
    }
    return capsule;
}

static PyObject *make_through_table(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                    Py_ssize_t count) {
    const dl_exchange *table = gs_py_check_count(count, 3)
                                   ? PyCapsule_GetPointer(arguments[2], DL_EXCHANGE_CAPSULE)
                                   : NULL;
    exported_array *shared = table ? export_view(arguments[0], arguments[1]) : NULL;
    void *made = NULL;
    return shared && table->import_owned(&shared->versioned, &made) == 0 ? made : NULL;
}

static PyMethodDef functions[] = {
    {"read_dlpack_capsule", GS_PY_FUNCTION(read_capsule), METH_FASTCALL, NULL},
    {"make_dlpack_capsule", make_capsule, METH_VARARGS, NULL},
    {"is_dlpack_table", can_exchange, METH_O, NULL},
    {"read_through_dlpack_table", GS_PY_FUNCTION(read_through_table), METH_FASTCALL, NULL},
    {"make_through_dlpack_table", GS_PY_FUNCTION(make_through_table), METH_FASTCALL, NULL},
    {0},
};

int gs_py_add_dlpack(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
