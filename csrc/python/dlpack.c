// DLPack in both directions: through capsules, and through a type's table of C functions.
#include "csrc/python/binding.h"

#include <stdlib.h>

#include "csrc/python/dlpack_abi.h"

// Multiplies without a sign: CuPy divides negative strides as unsigned numbers, which this undoes.
static PyObject *scaled_tuple(const int64_t *values, int count, uint64_t scale) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong((int64_t)((uint64_t)values[i] * scale));
        if (!value || PyTuple_SetItem(tuple, i, value) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

static bool is_empty(const dl_tensor *tensor) {
    bool has_zero = false;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        has_zero |= tensor->shape[dim] == 0;
    }
    return has_zero;
}

static PyObject *describe(const dl_tensor *tensor, bool is_writable, void *stream) {
    if (tensor->device_type != DL_CUDA && tensor->device_type != DL_CUDA_MANAGED) {
        return PyErr_Format(PyExc_BufferError, "DLPack device type %d is not a CUDA GPU",
                            tensor->device_type);
    }
    if (tensor->type_lanes != 1 || tensor->type_bits % 8 != 0) {
        return PyErr_Format(PyExc_TypeError, "elements of %d x %d bits are not supported",
                            tensor->type_lanes, tensor->type_bits);
    }
    const uint64_t address = (uintptr_t)tensor->data + tensor->byte_offset;
    if (!tensor->data && !is_empty(tensor)) { // As a wrapper of other arrays may be.
        return PyErr_Format(PyExc_BufferError, "the array has no memory of its own");
    }
    PyObject *strides = tensor->strides
                            ? scaled_tuple(tensor->strides, tensor->ndim, tensor->type_bits / 8U)
                            : gs_py_none();
    return Py_BuildValue("KNN(ii)KiO", (unsigned long long)address,
                         scaled_tuple(tensor->shape, tensor->ndim, 1), strides, tensor->type_code,
                         tensor->type_bits, (unsigned long long)(uintptr_t)stream, tensor->device,
                         is_writable ? Py_True : Py_False);
}

// The capsule is not consumed, so it keeps the memory alive, and frees it by itself.
static PyObject *read_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, DL_LEGACY_CAPSULE)) {
        const dl_legacy *legacy = PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE);
        return describe(&legacy->tensor, true, cudaStreamLegacy);
    }
    const dl_versioned *versioned = PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE);
    if (!versioned) {
        return NULL;
    }
    if (versioned->version.major != DL_MAJOR_VERSION) {
        return PyErr_Format(PyExc_BufferError, "DLPack version %u is not supported",
                            versioned->version.major);
    }
    const bool is_writable = !(versioned->flags & (DL_IS_READ_ONLY | DL_IS_COPIED));
    return describe(&versioned->tensor, is_writable, cudaStreamLegacy);
}

static PyObject *can_exchange(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const dl_exchange *table = PyCapsule_IsValid(capsule, DL_EXCHANGE_CAPSULE)
                                   ? PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE)
                                   : NULL;
    return PyBool_FromLong(table && table->version.major == DL_MAJOR_VERSION &&
                           table->export_borrowed);
}

static int exchange_table(PyObject *capsule, void *table) {
    *(void **)table = PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE);
    return !PyErr_Occurred();
}

static PyObject *read_through_table(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const dl_exchange *table = NULL;
    PyObject *array = NULL;
    dl_tensor tensor;
    void *stream = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O", exchange_table, &table, &array) ||
        table->export_borrowed(array, &tensor) != 0 ||
        table->current_stream(tensor.device_type, tensor.device, &stream) != 0) {
        return NULL;
    }
    return describe(&tensor, true, stream);
}

// One of our arrays on loan. Its deleters touch nothing of Python's, so any thread may call them.
typedef struct {
    dl_versioned versioned;
    dl_legacy legacy;
    gs_block *block;
    int64_t extents[]; // The shape, and then the strides.
} loan;

static void end_loan(loan *ended) {
    const int device = ended->block->device;
    if (gs_block_drop(ended->block)) {
        gs_pool_shed(device);
    }
    free(ended);
}

static void delete_versioned(dl_versioned *tensor) {
    end_loan(tensor->context);
}

static void delete_legacy(dl_legacy *tensor) {
    end_loan(tensor->context);
}

static loan *lend(const gs_view *view, PyObject *owner, uint8_t type_code) {
    gs_block *block = gs_py_block(owner);
    if (!block) {
        return NULL;
    }
    loan *lent = malloc(sizeof *lent + 2 * (size_t)view->ndim * sizeof *lent->extents);
    if (!lent) {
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
        .shape = lent->extents,
        .strides = lent->extents + view->ndim,
    };
    for (int dim = 0; dim < view->ndim; dim++) {
        tensor.shape[dim] = (int64_t)view->shape[dim];
        tensor.strides[dim] = view->strides[dim] / (ptrdiff_t)view->element_bytes;
    }
    lent->versioned = (dl_versioned){{DL_MAJOR_VERSION, 0}, lent, delete_versioned, 0, tensor};
    lent->legacy = (dl_legacy){tensor, lent, delete_legacy};
    lent->block = block;
    block->references++;
    return lent;
}

// A consumer renames the capsule when it takes the loan over.
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE)) {
        delete_versioned(PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE));
    } else if (PyCapsule_IsValid(capsule, DL_LEGACY_CAPSULE)) {
        delete_legacy(PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE));
    }
}

static PyObject *make_capsule(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gs_device_array array;
    PyObject *owner = NULL;
    uint8_t type_code = 0;
    int is_versioned = 0;
    int is_copy = 0;
    if (!PyArg_ParseTuple(arguments, "O&Obpp", gs_py_device_array, &array, &owner, &type_code,
                          &is_versioned, &is_copy)) {
        return NULL;
    }
    loan *lent = lend(&array.view, owner, type_code);
    if (!lent) {
        return NULL;
    }
    lent->versioned.flags = is_copy ? DL_IS_COPIED : 0;
    PyObject *capsule = is_versioned
                            ? PyCapsule_New(&lent->versioned, DL_VERSIONED_CAPSULE, destroy_capsule)
                            : PyCapsule_New(&lent->legacy, DL_LEGACY_CAPSULE, destroy_capsule);
    if (!capsule) {
        end_loan(lent);
    }
    return capsule;
}

static PyObject *make_through_table(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const dl_exchange *table = NULL;
    gs_device_array array;
    PyObject *owner = NULL;
    uint8_t type_code = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&Ob", exchange_table, &table, gs_py_device_array, &array,
                          &owner, &type_code)) {
        return NULL;
    }
    loan *lent = lend(&array.view, owner, type_code);
    void *made = NULL;
    return lent && table->import_owned(&lent->versioned, &made) == 0 ? made : NULL;
}

static PyMethodDef functions[] = {
    {"read_dlpack_capsule", read_capsule, METH_O, NULL},
    {"make_dlpack_capsule", make_capsule, METH_VARARGS, NULL},
    {"is_dlpack_table", can_exchange, METH_O, NULL},
    {"read_through_dlpack_table", read_through_table, METH_VARARGS, NULL},
    {"make_through_dlpack_table", make_through_table, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_dlpack(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
