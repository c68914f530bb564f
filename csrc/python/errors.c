// The exceptions that statuses become.
#include "csrc/python/binding.h"

#include <string.h>

static PyObject *error_class;
static PyObject *unavailable_class;
static PyObject *allocation_class;
static PyObject *busy_class;

static int add_class(PyObject *module, PyObject **class, const char *dotted_name, PyObject *base,
                     const char *doc) {
    *class = PyErr_NewExceptionWithDoc(dotted_name, doc, base, NULL);
    return PyModule_AddObjectRef(module, strrchr(dotted_name, '.') + 1, *class);
}

int gs_py_add_errors(PyObject *module) {
    if (add_class(module, &error_class, "gpusort.Error", PyExc_Exception,
                  "The base of gpusort's exceptions, and itself a failure of CUDA.") < 0 ||
        add_class(module, &unavailable_class, "gpusort.DeviceUnavailableError", error_class,
                  "The GPU that was asked for cannot be used. The message says why.") < 0 ||
        add_class(module, &busy_class, "gpusort._native.BusyError", error_class,
                  "A request ran out of patience before its turn, and has done nothing.") < 0) {
        return -1;
    }
    return add_class(module, &allocation_class, "gpusort._native.AllocationError", error_class,
                     "A request was refused its device memory, and has written nothing.");
}

PyObject *gs_py_raise(gs_status status) {
    if (PyErr_Occurred()) { // A signal handler's exception, which caused the interruption.
        return NULL;
    }
    PyObject *class = error_class;
    if (status == GS_UNAVAILABLE) {
        class = unavailable_class;
    } else if (status == GS_NO_DEVICE_MEMORY) {
        class = allocation_class;
    } else if (status == GS_BUSY) {
        class = busy_class;
    } else if (status == GS_INVALID) {
        class = PyExc_ValueError;
    }
    PyErr_SetString(class, gs_message());
    return NULL;
}
