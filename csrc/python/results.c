// New results. Those on the host take their memory through a NumPy data-memory handler, so they own
// it like any other array, and hand it back to the pool of result buffers when they are freed.
#include "csrc/python/binding.h"

#include <string.h>

#include "csrc/runtime/pages.h"
#include "csrc/runtime/result_pool.h"

// malloc recycles smaller blocks well enough, and each of ours takes one of the process's mappings.
#define POOLED_MIN_BYTES GS_HUGE_PAGE_BYTES

static void *pool_malloc(void *Py_UNUSED(context), size_t bytes) {
    return gs_result_allocate(bytes, NULL);
}

static void *pool_calloc(void *Py_UNUSED(context), size_t count, size_t item_bytes) {
    bool is_zeroed = false;
    void *data = gs_result_allocate(count * item_bytes, &is_zeroed);
    if (data && !is_zeroed) {
        memset(data, 0, count * item_bytes);
    }
    return data;
}

static void *pool_realloc(void *Py_UNUSED(context), void *data, size_t bytes) {
    void *moved = gs_result_allocate(bytes, NULL);
    if (moved && data) {
        memcpy(moved, data, gs_min(bytes, gs_result_capacity_bytes(data)));
        gs_result_free(data);
    }
    return moved;
}

static void pool_free(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(bytes)) {
    gs_result_free(data);
}

static PyDataMem_Handler handler = {
    .name = "gpusort_result_pool",
    .version = 1,
    .allocator = {NULL, pool_malloc, pool_calloc, pool_realloc, pool_free},
};

static PyObject *capsule; // Of the handler.

bool gs_py_is_pooled(PyObject *array) {
    return capsule && PyArray_HANDLER((PyArrayObject *)array) == capsule;
}

// Returns the handler that was in force, or NULL with an exception set.
static PyObject *install_handler(void) {
    capsule = capsule ? capsule : PyCapsule_New(&handler, "mem_handler", NULL);
    return capsule ? PyDataMem_SetHandler(capsule) : NULL;
}

// Puts `previous` back whether or not an exception is pending, and consumes it.
static void restore_handler(PyObject *previous) {
    PyObject *type = NULL;
    PyObject *value = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(PyDataMem_SetHandler(previous));
    Py_DECREF(previous);
    PyErr_Restore(type, value, traceback);
}

static gs_view layout_of(const gs_py_new *new, size_t count) {
    gs_view layout = new->layout;
    if (new->counted_axis >= 0) {
        layout.shape[new->counted_axis] = count;
        gs_view_set_packed_strides(&layout);
    }
    return layout;
}

PyObject *gs_py_make_array(const gs_py_new *new, size_t count) {
    const gs_view layout = layout_of(new, count);
    npy_intp shape[NPY_MAXDIMS];
    for (int dim = 0; dim < layout.ndim; dim++) {
        shape[dim] = (npy_intp)layout.shape[dim];
    }
    PyObject *previous = NULL;
    if (gs_view_bytes(&layout) >= POOLED_MIN_BYTES) {
        previous = install_handler();
        if (!previous) {
            return NULL;
        }
    }
    PyObject *like = new->like == Py_None ? NULL : new->like;
    Py_INCREF((PyObject *)new->dtype); // PyArray_NewFromDescr takes a reference.
    // NumPy widens a string of no characters to one, which no operation will write.
    const npy_intp *strides = layout.element_bytes > 0 ? layout.strides : NULL;
    PyObject *array = PyArray_NewFromDescr(like ? Py_TYPE(like) : &PyArray_Type, new->dtype,
                                           layout.ndim, shape, strides, NULL, 0, like);
    if (previous) {
        restore_handler(previous);
    }
    if (array && layout.element_bytes == 0) {
        memset(PyArray_DATA((PyArrayObject *)array), 0,
               (size_t)PyArray_NBYTES((PyArrayObject *)array));
    }
    return array;
}

PyObject *gs_py_make_view(const gs_py_new *new, size_t count, gs_block *block) {
    gs_py_view *view = gs_py_new_view(new->dtype, new->library, block->device);
    if (!view) {
        gs_block_drop(block);
        return NULL;
    }
    view->view = layout_of(new, count);
    view->view.data = block->data;
    view->block = block;
    return (PyObject *)view;
}
